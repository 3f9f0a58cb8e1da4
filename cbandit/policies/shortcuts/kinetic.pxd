from libc.string cimport memset

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.structures.tournament cimport Duel, Span, Tournament
from cbandit.policies.bases.index cimport IndexPolicy


# Finds the best index with a kinetic tournament. A subclass sets tournament.duel, which compares
# two arms as their indices would.
cdef class KineticPolicy(IndexPolicy):
    cdef Tournament tournament
    cdef bint scans  # The tournament is not used: each round looks at every arm.

    # The number that duels depend on, when these arms (NULL: all the visible ones) are available.
    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
    cdef void rate(self, Py_ssize_t arm) noexcept nogil  # Cache what duels need of this arm.


cdef inline void mark_best(
    KineticPolicy policy, Duel duel, double clock, const Py_ssize_t* arms, Py_ssize_t n, double* out
) noexcept nogil:
    """Write 1 for the best arms and 0 for the rest. A `duel` that is named, and not read from
    the tournament, is compiled into the loop."""
    cdef Py_ssize_t i, best = 0
    cdef Span span = Span(clock, clock)
    cdef int verdict
    out[0] = 1.0
    for i in range(1, n):
        verdict = duel(<void*>policy, arms[i], arms[best], clock, &span)
        out[i] = verdict >= 0
        if unlikely(verdict > 0):
            best = i
    memset(out, 0, best * sizeof(double))
