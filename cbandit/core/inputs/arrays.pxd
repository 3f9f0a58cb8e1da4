cpdef object column(str name, object values)
cpdef object float_column(str name, object values, Py_ssize_t length=*)
cpdef bint is_bare(object values) except -1
cdef bint is_plain(object values, object dtype) noexcept
cdef object contiguous(object array, object dtype)  # It may be `array` itself.
cdef void* data_of(object array) except? NULL
cdef object new_array(Py_ssize_t n, bint zeroed)
cdef object copy_to_array(const double* cells, Py_ssize_t n)
