# Checking and copying a column of doubles.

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
