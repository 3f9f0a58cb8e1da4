"""Summing, checking and copying columns.

A column that is all zeros, as those of pending selections mostly are, takes no memory until it
is written to. Comparing is much cheaper than that first write, so `fill` and `overwrite` do it.
"""

from libc.float cimport DBL_MAX
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy, memmove


cdef double sum_of(const double* cells, Py_ssize_t n) noexcept nogil:
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]  # few enough lanes to stay in registers
    cdef double total = 0.0
    cdef Py_ssize_t i, lane, whole = n - n % 8
    for i in range(0, whole, 8):
        for lane in range(8):
            sums[lane] += cells[i + lane]
    for lane in range(8 if whole else 0):
        total += sums[lane]
    for i in range(whole, n):
        total += cells[i]
    return total


cdef bint all_finite(const double* cells, Py_ssize_t n, double least=-DBL_MAX) noexcept nogil:
    """And none below `least`."""
    cdef uint64_t bits = 0, faults = 0
    cdef double fault
    cdef Py_ssize_t i
    for i in range(n):
        fault = 0.0 if (least <= cells[i]) & (cells[i] <= DBL_MAX) else 1.0
        memcpy(&bits, &fault, sizeof(double))
        faults |= bits
    return faults == 0


cdef bint all_alike(const double* cells, Py_ssize_t n) noexcept nogil:
    return memcmp(cells, cells + 1, (n - 1) * sizeof(double)) == 0


cdef void fill(double* cells, Py_ssize_t n, double value) noexcept nogil:
    cdef Py_ssize_t i
    if memcmp(cells, &value, sizeof(double)) or not all_alike(cells, n):
        for i in range(n):
            cells[i] = value


cdef void overwrite(double* cells, const double* source, Py_ssize_t n) noexcept nogil:
    """The two may overlap."""
    if n <= LANES or memcmp(cells, source, n * sizeof(double)):
        memmove(cells, source, n * sizeof(double))
