# A kinetic tournament: the best of n arms whose scores all move with one number, the clock.
#
# Each match remembers its winner, how many arms tie with it, and the span of clock values over
# which that is certain to hold. Only matches whose span has run out, or that involve a changed
# arm, are played again, so a round costs O(log n) duels. An arm that keeps winning is made
# champion and held outside the tree, where it needs one duel a round.

from libc.stdint cimport int32_t

from cbandit.core.random.rng cimport Rng


ctypedef struct Span:
    double low, high

# Positive if arm a beats arm b at this clock, negative if it loses, 0 on a tie. It narrows
# `span` to clock values at which the answer would be the same.
ctypedef int (*Duel)(
    void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
) noexcept nogil

ctypedef struct Match:
    Span span
    int32_t winner  # the leftmost of the tied arms
    int32_t ties  # 0 if no arm takes part

ctypedef struct Tournament:
    Match* matches  # matches[1] is the final; arm i is matches[n + i]
    Py_ssize_t n
    Duel duel
    void* judge
    const double* keys[2]  # columns that duels read, to fetch ahead of them
    Py_ssize_t changed  # an arm whose matches are out of date but not marked so, or -1
    Py_ssize_t champion  # or -1
    Py_ssize_t last_winner, streak

cdef int tournament_start(Tournament* tournament, Py_ssize_t n, const char* absent) except -1 nogil
cdef void tournament_changed(Tournament* tournament, Py_ssize_t arm, bint present) noexcept nogil
# The best arm, uniformly among ties, and the probability that this is `arm`.
cdef Py_ssize_t tournament_draw(Tournament* tournament, double clock, Rng* rng) noexcept nogil
cdef double tournament_chance(Tournament* tournament, double clock, Py_ssize_t arm) noexcept nogil
cdef void tournament_free(Tournament* tournament) noexcept nogil


cdef inline void narrow(Span* span, double low, double high) noexcept nogil:
    span.low = max(span.low, low)
    span.high = min(span.high, high)


cdef inline Py_ssize_t tournament_rival(Tournament* tournament) noexcept nogil:
    """The best arm besides the champion, right after a draw that returned the champion."""
    return tournament.matches[1].winner


cdef inline Span tournament_span(Tournament* tournament) noexcept nogil:
    """The clock values over which tournament_rival remains the best besides the champion."""
    return tournament.matches[1].span


cdef inline bint tournament_is_settled(Tournament* tournament) noexcept nogil:
    """There is a champion, and it alone has changed since the last draw."""
    return tournament.champion >= 0 and tournament.changed < 0
