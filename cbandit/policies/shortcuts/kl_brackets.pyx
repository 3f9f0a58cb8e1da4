"""KL-UCB without solving for every index.

Indices are compared as s = -ln(1 - q). Each arm keeps a bracket on s, which is tightened only while
two brackets overlap. Since s is increasing and concave in ln t, a bracket found earlier still gives
bounds: its floor stays a floor, and its ceiling rises along the ray from ln t = 0.
"""

from libc.math cimport INFINITY, expm1, fabs

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_rounds, open_lease
from cbandit.core.state.decay cimport elapsed, is_discounted, pulls_exposed
from cbandit.core.state.schema cimport CACHE, Schema
from cbandit.core.state.stats cimport ArmStats, exposure
from cbandit.core.structures.tournament cimport (
    Span,
    narrow,
    tournament_draw,
    tournament_rival,
    tournament_span,
)
from cbandit.policies.numerics.divergence cimport capped_mean, log_one_plus
from cbandit.policies.numerics.kl_bound cimport MOST_STEPS, Bracket, first_bracket, tighten_rise

cdef double CERTAIN = 1e300  # s for a mean of 1.


cdef class KLBrackets(KineticPolicy):
    def __cinit__(self):
        self.tournament.duel = duel

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.since, "since", CACHE)
        schema.column(&self.origin, "origin", CACHE)
        schema.column(&self.floor, "floor", CACHE)
        schema.column(&self.ceiling, "ceiling", CACHE)
        return schema.column(&self.climb, "climb", CACHE)

    cdef double level(self, double log_t, double pulls) noexcept nogil:
        return log_t

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        self.since[arm] = INFINITY

    cdef int refresh(self) except -1 nogil:
        self.scans = is_discounted(&self.stats)
        return KineticPolicy.refresh(self)

    cdef Py_ssize_t pick(self) except -1 nogil:
        if self.scans:
            return KineticPolicy.pick(self)
        cdef double clock = self.common_term(NULL, 0)
        cdef Py_ssize_t arm = tournament_draw(&self.tournament, clock, &self.rng)
        if arm == self.tournament.champion and self.stats.n_arms > 1:
            lease_champion(self, arm, clock)
        return arm


cdef inline void keep_bracket(
    KLBrackets self, Py_ssize_t arm, double clock, double level, Bracket rise
) noexcept nogil:
    self.since[arm] = clock
    self.floor[arm] = self.origin[arm] + rise.low
    self.ceiling[arm] = self.origin[arm] + rise.high
    self.climb[arm] = rise.high / level if level > 0 else CERTAIN


cdef void locate(KLBrackets self, Py_ssize_t arm, double clock) noexcept nogil:
    """Give the arm its first bracket at this clock, which takes no iteration."""
    cdef double mean = capped_mean(&self.stats, arm), pulls = pulls_exposed(&self.stats, arm)
    cdef double level = self.level(clock, pulls)
    if mean >= 1:
        self.origin[arm] = CERTAIN
        keep_bracket(self, arm, clock, 1.0, Bracket(0.0, 0.0))
        return
    cdef Bracket rise = first_bracket(mean, max(level, 0.0) / pulls)
    self.origin[arm] = log_one_plus(mean / (1.0 - mean)) if mean >= 1e-300 else 0.0
    keep_bracket(self, arm, clock, level, rise)


cdef void tighten(KLBrackets self, Py_ssize_t arm, double clock) noexcept nogil:
    cdef double mean = capped_mean(&self.stats, arm), pulls = pulls_exposed(&self.stats, arm)
    cdef double level = self.level(clock, pulls)
    cdef Bracket rise = Bracket(self.floor[arm] - self.origin[arm], self.climb[arm] * level)
    if mean < 1e-300 or level <= 0 or clock - self.since[arm] > 0.25 * level:
        locate(self, arm, clock)
    else:
        tighten_rise(mean, level / pulls, &rise)
        keep_bracket(self, arm, clock, level, rise)


cdef void lease_champion(KLBrackets self, Py_ssize_t arm, double clock) noexcept nogil:
    """Lease the champion for as many rounds as let the best rival's index rise, to q, by at most a
    quarter of the lead, and let its own pulls cost another quarter. Its mean may use up the rest.

    The index is concave in the mean and in the budget. So as they fall, it keeps its ratio to the
    mean, and what it adds to the mean shrinks no faster than the budget.
    """
    cdef Py_ssize_t rival = tournament_rival(&self.tournament)
    if not (self.since[arm] <= clock and self.since[rival] <= clock):
        return
    cdef double top = ceiling_at(self, rival, clock), pulls = pulls_exposed(&self.stats, arm)
    cdef double lead = self.floor[arm] - top, t = elapsed(&self.stats)
    cdef double wait = min(
        0.25 * lead / self.climb[rival], tournament_span(&self.tournament).high - clock
    )
    cdef double rounds = min(  # ln(t + j) <= ln t + j / t
        wait * t, 0.25 * pulls * lead / (self.floor[arm] - self.origin[arm] + lead)
    )
    cdef double mean = capped_mean(&self.stats, arm), level = self.level(clock, pulls)
    if not (rounds >= 2 and mean > 0 and level > 0):
        return
    top += rounds / t * self.climb[rival]
    cdef double q = -expm1(-top), left = self.floor[arm] - top
    cdef double index = q + (1.0 - q) * left / (1.0 + left)  # This is at most the champion's index.
    cdef double kept = max(self.level(clock, pulls + rounds), 0.0) * pulls
    kept /= level * (pulls + rounds)
    cdef double lowest = q / (1.0 + kept * (index / mean - 1.0))
    cdef Lease lease = open_lease(&self.stats, arm)
    if lowest <= mean:
        limit_mean(&lease, &self.stats, lowest, 0.0)
        limit_rounds(&lease, &self.stats, rounds)
        grant_lease(self, lease)


cdef inline double ceiling_at(KLBrackets self, Py_ssize_t arm, double clock) noexcept nogil:
    return self.ceiling[arm] + self.climb[arm] * (clock - self.since[arm])


cdef inline int settle_duel(
    KLBrackets self, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
) noexcept nogil:
    cdef double top_a, top_b
    cdef Py_ssize_t winner, loser
    if not self.since[a] <= clock:
        locate(self, a, clock)
    if not self.since[b] <= clock:
        locate(self, b, clock)
    for _ in range(2 * MOST_STEPS):
        top_a, top_b = ceiling_at(self, a, clock), ceiling_at(self, b, clock)
        if (self.floor[a] > top_b) | (self.floor[b] > top_a):
            winner = a if self.floor[a] > top_b else b
            loser = a + b - winner
            narrow(
                span,
                max(self.since[a], self.since[b]),
                clock + 0.999 * (self.floor[winner] - min(top_a, top_b)) / self.climb[loser],
            )
            return 2 * (winner == a) - 1
        if top_a == self.floor[a] and top_b == self.floor[b]:
            break
        tighten(self, a if top_a - self.floor[a] > top_b - self.floor[b] else b, clock)
    narrow(span, clock, clock)
    return 0


cdef int duel(void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span) noexcept nogil:
    """With equal pulls the mean decides, at any clock. Brackets could not tell means that differ by
    rounding alone, and their verdict would depend on when they were found."""
    cdef const ArmStats* stats = &(<KLBrackets>judge).stats
    cdef double mean_a = capped_mean(stats, a), mean_b = capped_mean(stats, b)
    if fabs(mean_a - mean_b) < 1e-9:
        if mean_a == mean_b and (mean_a >= 1 or exposure(stats, a) == exposure(stats, b)):
            return 0
        if exposure(stats, a) == exposure(stats, b):
            return 1 if mean_a > mean_b else -1
    return settle_duel(<KLBrackets>judge, a, b, clock, span)
