"""The base of the epsilon family."""

from cbandit.core.native.doubles cimport mark_largest


cdef class EpsilonPolicy(BuiltInPolicy):
    def __cinit__(self):
        self.ranking = &self.stats.mean  # With no reward it is -inf, which ranks below all others.

    cdef double exploration(self) noexcept nogil:
        return self.epsilon

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double share = self.exploration()
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.ranking[0][arms[i]]
        cdef double explored = share / n, exploited = (1.0 - share) / mark_largest(out, n)
        for i in range(n):
            out[i] = explored + exploited * out[i]
        return 0
