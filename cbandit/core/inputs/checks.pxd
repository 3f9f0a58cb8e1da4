from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact


cpdef double real(str name, object value) except? -1
cpdef double real_between(str name, object value, double low, double high) except? -1
cpdef double positive(str name, object value, double high=*) except? -1
cpdef long long whole(str name, object value, long long low, long long high) except? -1
cpdef bint flag(str name, object value) except -1
cpdef tuple pair(str name, object value)


cdef inline double as_double(str name, object value) except? -1:
    return PyFloat_AS_DOUBLE(value) if PyFloat_CheckExact(value) else real(name, value)
