"""Checking and copying columns.

A column that is all zeros, as those of pending selections mostly are, takes no memory until it
is written to. Comparing is much cheaper than that first write, so `fill` and `overwrite` write
only if the cells differ.
"""

from libc.float cimport DBL_MAX
from libc.string cimport memcmp, memmove


cdef bint all_finite(const double* cells, Py_ssize_t n, double least=-DBL_MAX) noexcept nogil:
    """Whether every cell is finite and at least `least`."""
    cdef uint64_t faults = 0
    cdef Py_ssize_t i
    for i in range(n):
        faults |= bits_of(cells[i] - cells[i] if cells[i] >= least else 1.0)  # inf - inf is NaN
    return faults == 0


cdef bint all_alike(const double* cells, Py_ssize_t n) noexcept nogil:
    return memcmp(cells, cells + 1, (n - 1) * sizeof(double)) == 0


cdef void fill(double* cells, Py_ssize_t n, double value) noexcept nogil:
    cdef Py_ssize_t i
    if n and (memcmp(cells, &value, sizeof(double)) or not all_alike(cells, n)):
        for i in range(n):
            cells[i] = value


cdef void overwrite(double* cells, const double* source, Py_ssize_t n) noexcept nogil:
    """Copy n doubles from `source` to `cells`, which may overlap."""
    if n <= 32 or memcmp(cells, source, n * sizeof(double)):
        memmove(cells, source, n * sizeof(double))
