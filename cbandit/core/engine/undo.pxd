# Undoing a call that failed or was interrupted half-way. The caller holds the policy's lock.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.inputs.labels cimport Labels
from cbandit.core.random.rng cimport Rng


cdef class Snapshot:
    cdef Learner policy
    cdef Py_ssize_t first, rows, n_arms, latest
    cdef bint latest_is_pending
    cdef Rng rng
    cdef double* cells
    cdef Labels labels  # These two are None unless the snapshot is of the whole policy.
    cdef dict attributes

    cdef int restore(self) except -1
    cdef int handle_signals(self) except -1 nogil


# Of the scalars and these arms, at a cost that does not grow with the rest of the policy. Restoring
# it also takes back arms that have been added since.
cdef Snapshot snapshot_rows(Learner policy, Py_ssize_t first, Py_ssize_t rows)
cdef Snapshot snapshot_all(Learner policy)
