"""Snapshots of a policy's state, to go back to."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.internals cimport engine_of, labels_of, table_of
from cbandit.core.engine.storage cimport copy_attributes
from cbandit.core.native.memory cimport free_block, resize_block


@cython.final
@cython.freelist(4)
cdef class Snapshot:
    def __dealloc__(self):
        free_block(self.cells)

    cdef int restore(self) except -1:
        cdef Learner policy = self.policy
        if self.labels is not None:
            policy.labels = self.labels
        while labels_of(policy).n > self.n_arms:
            labels_of(policy).pop()
        if self.attributes is not None:
            policy.__dict__ = self.attributes
        table_of(policy).pack(self.first, self.rows, self.cells, True)
        policy.stats.n_arms, engine_of(policy).latest = self.n_arms, self.latest
        engine_of(policy).latest_is_pending = self.latest_is_pending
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
    resize_block(&snapshot.cells, table_of(policy).pack(first, rows, NULL, False))
    table_of(policy).pack(first, rows, snapshot.cells, False)
    snapshot.policy, snapshot.first, snapshot.rows, snapshot.rng = policy, first, rows, policy.rng
    snapshot.n_arms, snapshot.latest = policy.stats.n_arms, engine_of(policy).latest
    snapshot.latest_is_pending = engine_of(policy).latest_is_pending
    return snapshot


cdef Snapshot snapshot_all(Learner policy):
    cdef Snapshot snapshot = snapshot_rows(policy, 0, policy.stats.n_arms)
    snapshot.labels, snapshot.attributes = labels_of(policy).copy(), copy_attributes(policy, policy)
    return snapshot
