# Passes over a column of doubles, written so that compilers vectorise them.

cdef enum:
    # A compiler may not reorder a sum or a minimum. So row i goes to the partial result i % LANES,
    # and the source fixes the order whatever the width of a register.
    LANES = 32

cdef double sum_of(const double* cells, Py_ssize_t n) noexcept nogil
cdef bint all_finite(const double* cells, Py_ssize_t n, double least=*) noexcept nogil
cdef bint all_alike(const double* cells, Py_ssize_t n) noexcept nogil
cdef void fill(double* cells, Py_ssize_t n, double value) noexcept nogil
cdef void overwrite(double* cells, const double* source, Py_ssize_t n) noexcept nogil


cdef inline Py_ssize_t lanes_for(Py_ssize_t rows) noexcept nogil:
    return min(rows, <Py_ssize_t>LANES)
