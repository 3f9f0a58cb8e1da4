from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact


cpdef double real(str name, object value) except? -1
cpdef double real_between(str name, object value, double low, double high) except? -1
cpdef double positive(str name, object value, double high=*) except? -1
cpdef long long whole(str name, object value, long long low, long long high) except? -1
cpdef bint flag(str name, object value) except -1
cpdef tuple pair(str name, object value)
cpdef object column(str name, object values)
cpdef object float_column(str name, object values, Py_ssize_t length=*)
cpdef bint is_bare(object values) except -1
cdef bint is_plain(object values, object dtype) noexcept
cdef object contiguous(object array, object dtype)  # it may be `array` itself
cdef void* data_of(object array) except? NULL


cdef inline double as_double(str name, object value) except? -1:
    return PyFloat_AS_DOUBLE(value) if PyFloat_CheckExact(value) else real(name, value)
