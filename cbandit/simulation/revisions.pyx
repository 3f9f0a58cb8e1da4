"""A heap of revisions, in which each is due no later than the two below it."""

from cbandit.core.native.memory cimport resize_block


cdef int push_revision(Revisions* revisions, Revision revision) except -1 nogil:
    cdef Py_ssize_t place = revisions.n
    if place == revisions.capacity:
        resize_block(&revisions.heap, (2 * place + 64) * sizeof(Revision))
        revisions.capacity = 2 * place + 64
    while place > 0 and revisions.heap[(place - 1) // 2].due > revision.due:
        revisions.heap[place] = revisions.heap[(place - 1) // 2]
        place = (place - 1) // 2
    revisions.heap[place] = revision
    revisions.n += 1
    return 0


cdef Revision pop_revision(Revisions* revisions) noexcept nogil:
    cdef Revision* heap = revisions.heap
    revisions.n -= 1
    cdef Revision first = heap[0], last = heap[revisions.n]
    cdef Py_ssize_t place = 0, child = 1
    while child < revisions.n:
        child += child + 1 < revisions.n and heap[child + 1].due < heap[child].due
        if heap[child].due >= last.due:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = last
    return first
