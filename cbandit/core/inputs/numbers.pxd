# A column of numbers read as doubles, a block at a time. Converting a long column whole would
# cost more, in fresh memory, than learning from it does.

cdef enum:
    BLOCK = 1024

ctypedef struct Numbers:
    const void* data  # NULL for a column that was not given
    char kind  # as in the struct module


# Returns the array that `numbers` points into, for the caller to keep.
cdef object open_numbers(Numbers* numbers, str name, object values, Py_ssize_t length)
# At most BLOCK rows, in place or else in `buffer`.
cdef const double* read_numbers(
    const Numbers* numbers, Py_ssize_t start, Py_ssize_t n, double* buffer
) noexcept nogil
