# The features that a policy was told of, and reading users' contexts by them.
#
# A *coded row* has one double for each feature: a number as it is, a category as its index in the
# declaration, and NaN for a value that is missing or a category that was not declared.

cdef enum:
    MAX_FEATURES = 2_000
    MAX_CATEGORIES = 1_000_000  # Of one feature.


cdef class Features:
    cdef readonly Py_ssize_t n
    cdef readonly tuple names  # It is None for plain vectors, whose features have only positions.
    cdef readonly bint all_numbers
    cdef str name  # Of the argument, for messages.
    cdef list codes  # For each feature, a dict from category to index; or None for a number.
    cdef Py_ssize_t* levels  # How many categories each has, which is 0 for a number.

    # Code one context; or check a coded one. Errors name `row`, unless it is negative. Both return
    # whether any value is missing.
    cdef int read(self, object context, double* out, Py_ssize_t row) except -1
    cdef int check(self, const double* coded, Py_ssize_t row) except -1 nogil
    cdef double code(self, Py_ssize_t feature, object value, Py_ssize_t row) except? -1
    cdef str where(self, Py_ssize_t feature, Py_ssize_t row)
