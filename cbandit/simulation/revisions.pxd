# The revisions that a simulated run still owes its policy: a binary heap, the earliest first.

ctypedef struct Revision:
    double due, selected  # In seconds.
    double reward, propensity
    Py_ssize_t arm

ctypedef struct Revisions:
    Revision* heap
    Py_ssize_t n, capacity


cdef int push_revision(Revisions* revisions, Revision revision) except -1 nogil
cdef Revision pop_revision(Revisions* revisions) noexcept nogil


cdef inline bint revision_is_due(const Revisions* revisions, double now) noexcept nogil:
    return revisions.n > 0 and revisions.heap[0].due <= now
