# Checking, summing and copying a column of doubles.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef bint all_finite(const double* cells, Py_ssize_t n, double least=*) noexcept nogil
cdef bint all_alike(const double* cells, Py_ssize_t n) noexcept nogil
cdef void fill(double* cells, Py_ssize_t n, double value) noexcept nogil
cdef void overwrite(double* cells, const double* source, Py_ssize_t n) noexcept nogil


cdef inline uint64_t bits_of(double value) noexcept nogil:
    """To learn whether any of many doubles is not 0, OR their bits: such a loop vectorises."""
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(double))
    return bits


cdef inline double sum_of(const double* cells, Py_ssize_t n) noexcept nogil:
    """Sixteen partial sums run side by side, which is few enough to stay in registers."""
    cdef double[16] sums
    cdef double total = 0.0
    cdef Py_ssize_t i, lane, whole = n - n % 16
    for lane in range(16):
        sums[lane] = 0.0
    for i in range(0, whole, 16):
        for lane in range(16):
            sums[lane] += cells[i + lane]
    if whole:
        for lane in range(16):
            total += sums[lane]
    for i in range(whole, n):
        total += cells[i]
    return total


cdef inline Py_ssize_t mark_largest(double* cells, Py_ssize_t n) noexcept nogil:
    """Replace the largest cells by 1 and the rest by 0. Returns how many tie."""
    cdef double largest = cells[0]
    cdef Py_ssize_t i, ties = 0
    for i in range(n):
        largest = max(largest, cells[i])
    for i in range(n):
        ties += cells[i] == largest
        cells[i] = cells[i] == largest
    return ties
