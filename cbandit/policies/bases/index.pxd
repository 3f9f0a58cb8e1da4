from cbandit.policies.bases.builtin cimport BuiltInPolicy


# Plays the arm with the largest index, uniformly among ties.
cdef class IndexPolicy(BuiltInPolicy):
    # The one number that every index depends on, such as ln t, when these arms are available.
    cdef double common_term(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
    cdef double index(self, Py_ssize_t arm, double common_term) noexcept nogil
    cdef object index_array(self)
