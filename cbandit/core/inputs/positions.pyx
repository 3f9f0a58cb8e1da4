"""Arrays of arms' positions, which is what a column of labels becomes."""

cimport cython
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.native.memory cimport free_block, resize_block

import numpy as np


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Positions:
    """A C array of positions that Python's reference counting frees."""

    def __dealloc__(self):
        if self.lender is None:
            free_block(self.items)


cdef Positions make_positions(Py_ssize_t n):
    cdef Positions positions = Positions.__new__(Positions)
    resize_block(&positions.items, n * sizeof(Py_ssize_t))
    positions.n = n
    return positions


cdef bint all_below(Positions positions, size_t limit) noexcept:
    """One outside the range has its sign bit set, or that of its distance to the last position."""
    cdef size_t bits = 0
    cdef Py_ssize_t row
    for row in range(positions.n):
        bits |= <size_t>positions.items[row] | (limit - 1 - <size_t>positions.items[row])
    return <Py_ssize_t>bits >= 0


cdef int compare_positions(const void* a, const void* b) noexcept nogil:
    cdef Py_ssize_t first = (<Py_ssize_t*>a)[0], second = (<Py_ssize_t*>b)[0]
    return (first > second) - (first < second)


cdef int sort_positions(Positions positions) except -1:
    cdef size_t size = positions.n * sizeof(Py_ssize_t)
    if positions.n < 64:
        qsort(positions.items, positions.n, sizeof(Py_ssize_t), compare_positions)
        return 0
    array = np.empty(positions.n, np.intp)
    memcpy(data_of(array), positions.items, size)
    array.sort()
    memcpy(positions.items, data_of(array), size)
    return 0
