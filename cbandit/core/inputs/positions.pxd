cdef class Positions:
    cdef Py_ssize_t* items
    cdef Py_ssize_t n
    cdef object lender  # the array that `items` points into, if it does not own them

cdef Positions make_positions(Py_ssize_t n)
cdef bint all_below(Positions positions, size_t limit) noexcept
cdef int sort_positions(Positions positions) except -1
