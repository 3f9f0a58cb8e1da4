"""Snapshots of a policy's state, to go back to."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from cbandit.core.engine.contract cimport invalidate
from cbandit.core.lifecycle cimport copy_attributes
from cbandit.core.native.memory cimport free_block, resize_block


@cython.final
@cython.freelist(4)
cdef class Snapshot:
    def __dealloc__(self):
        free_block(self.cells)

    cdef int restore(self) except -1:
        cdef Learner policy = self.policy
        cdef Py_ssize_t arm
        if self.labels is not None:
            for arm in range(self.rows, policy.stats.n_arms):  # Spare rows must be blank.
                policy.schema.remove_rows(<void*>policy, arm + 1, &arm, 1)
            policy.labels, policy.stats.n_arms = self.labels, self.rows
        if self.attributes is not None:
            policy.__dict__ = self.attributes
        policy.schema.transfer_rows(<void*>policy, self.first, self.rows, self.cells, True)
        policy.driver.latest, policy.driver.latest_is_pending = self.latest, self.latest_is_pending
        policy.rng = self.rng
        invalidate(policy)
        return 0

    cdef int handle_signals(self) except -1 nogil:
        """A handler may read or save the policy, so it is shown the state before the call."""
        with gil:
            return show_to_handlers(self)


cdef int show_to_handlers(Snapshot before) except -1:
    cdef Snapshot now = snapshot_rows(before.policy, before.first, before.rows)
    before.restore()
    PyErr_CheckSignals()
    return now.restore()


cdef Snapshot snapshot_rows(Learner policy, Py_ssize_t first, Py_ssize_t rows):
    cdef Snapshot snapshot = Snapshot.__new__(Snapshot)
    cdef Py_ssize_t size = policy.schema.n_columns * rows + policy.schema.n_scalars
    resize_block(&snapshot.cells, size * sizeof(double))
    policy.schema.transfer_rows(<void*>policy, first, rows, snapshot.cells, False)
    snapshot.policy, snapshot.first, snapshot.rows, snapshot.rng = policy, first, rows, policy.rng
    snapshot.latest = policy.driver.latest
    snapshot.latest_is_pending = policy.driver.latest_is_pending
    return snapshot


cdef Snapshot snapshot_all(Learner policy):
    cdef Snapshot snapshot = snapshot_rows(policy, 0, policy.stats.n_arms)
    snapshot.labels, snapshot.attributes = policy.labels.copy(), copy_attributes(policy, policy)
    return snapshot
