# cython: cdivision=True
# A symmetric matrix in about half the room, laid out so that loops over it need no remainder.
#
# Rows are stored one after another. Each stops at the end of its block of four on the diagonal, so
# rows 0 to 3 have 4 cells, rows 4 to 7 have 8, and so on. Cells past the last column are 0, and a
# vector that goes with the matrix is padded with zeros in the same way.

cdef enum:
    LANES = 4


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + LANES - 1) & -LANES


cdef inline Py_ssize_t row_start(Py_ssize_t row) noexcept nogil:
    """For the row after the last, it is the size of the triangle."""
    cdef Py_ssize_t block = <size_t>row // LANES
    return LANES * (block + 1) * (row - LANES // 2 * block)
