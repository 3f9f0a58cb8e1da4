from libc.string cimport memset

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.policy cimport Policy
from cbandit.core.structures.tournament cimport Duel, Span, Tournament


# Plays the arm with the best index. A subclass sets tournament.duel, which compares two arms.
cdef class IndexPolicy(Policy):
    cdef Tournament tournament
    cdef bint scans  # more than the clock changes each round, so no comparison can be kept

    # The one number that all indices move with, when these arms (NULL: all) are available.
    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
    cdef void rate(self, Py_ssize_t arm) noexcept nogil  # cache what duels need of this arm
    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil
    cdef object index_array(self, double untried)


cdef inline Py_ssize_t mark_best(
    IndexPolicy policy, Duel duel, double clock, const Py_ssize_t* arms, Py_ssize_t n, double* out
) noexcept nogil:
    """Write 1 for the best arms and 0 for the rest, and count them. A `duel` that is named, and not
    read from the tournament, is compiled into the loop."""
    cdef Py_ssize_t i, best = 0, ties = 1
    cdef Span span = Span(clock, clock)
    cdef int verdict
    out[0] = 1.0
    for i in range(1, n):
        verdict = duel(<void*>policy, arms[i], arms[best], clock, &span)
        out[i] = verdict >= 0
        ties += verdict >= 0
        if unlikely(verdict > 0):
            best, ties = i, 1
    memset(out, 0, best * sizeof(double))
    return ties
