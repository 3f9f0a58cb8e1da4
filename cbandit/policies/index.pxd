from cbandit.core.policy cimport Policy
from cbandit.core.tournament cimport Tournament


# Plays the arm with the best index. A subclass sets tournament.duel, which compares two arms.
cdef class IndexPolicy(Policy):
    cdef Tournament tournament
    cdef bint scans  # more than the clock changes each round, so no comparison can be kept

    # The one number that all indices move with, when these arms (NULL: all) are available.
    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
    cdef void rate(self, Py_ssize_t arm) noexcept nogil  # cache what duels need of this arm
    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil
    cdef object index_array(self, double untried)
