"""KL-UCB: the largest q with n kl(mean, q) <= ln t.

Indices are compared as s = -ln(1 - q), which stays distinct where q rounds to 1. Each arm keeps
a bracket on s, found without iteration, which Newton's method tightens only while two brackets
overlap. Since s is increasing and concave in ln t, a bracket found earlier still gives bounds:
its floor stays a floor, and its ceiling rises along the ray from ln t = 0.
"""

from libc.math cimport INFINITY, expm1, fabs, log, sqrt

from cbandit.core.engine.contract cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_rounds, open_lease
from cbandit.core.inputs.checks cimport flag
from cbandit.core.state.stats cimport ArmStats, capped_mean, elapsed, exposure, pulls_exposed
from cbandit.core.state.table cimport CACHE, Schema
from cbandit.core.structures.tournament cimport (
    Span,
    narrow,
    tournament_draw,
    tournament_rival,
    tournament_span,
)
from cbandit.policies.bases.builtin cimport LEAST_PULLS, set_up_bounded
from cbandit.policies.bases.index cimport IndexPolicy
from cbandit.policies.numerics.divergence cimport log_one_plus, x_log_x

cdef double CERTAIN = 1e300  # s for a mean of 1
cdef enum:
    MOST_STEPS = 100  # Newton's method needs far fewer


cdef inline bint bracket_rise(double mean, double budget, Span* rise) noexcept nogil:
    """Bounds on u = ln((1 - mean) / (1 - q)), where kl(mean, q) = budget. False if too loose.

    kl is the integral of (x - mean) / V(x) up to q, with V(x) = x (1 - x). As 1 / V is convex,
    Jensen's inequality bounds that from below, and the chord of 1 / V from above.
    """
    cdef double variance = mean * (1.0 - mean)
    cdef double square = 1.0 + budget * (8.0 / 9.0)
    cdef double linear = budget * (2.0 / 3.0) * (1.0 - 2.0 * mean)
    cdef double most = (linear + sqrt(linear * linear + 2.0 * budget * variance * square)) / square
    cdef double per_room = 1.0 / (1.0 - mean), share = most * per_room
    if not (share < 0.75 and variance > 0):
        return False
    cdef double far_variance = (mean + most) * (1.0 - mean - most)
    cdef double least = (
        6.0 * budget * variance * far_variance * per_room / (most * (far_variance + 2 * variance))
    )
    rise.low = least * (1.0 + least * (0.5 + least * (1.0 / 3.0))) * (1 - 1e-12)
    rise.high = share * (1.0 + 0.5 * share / (1.0 - share)) * (1 + 1e-12)
    return True


cdef inline void tighten_rise(double mean, double budget, Span* rise) noexcept nogil:
    """One step of Newton's method from the upper bound, which on a convex function gives another.

    The slope at u is (q - mean) / q. Its least value over the bracket gives a lower bound too.
    """
    cdef double start = rise.high
    cdef double gain = -(1.0 - mean) * expm1(-start)  # q - mean, which is concave in u
    cdef double excess = (1.0 - mean) * start - mean * log_one_plus(gain / mean) - budget
    cdef double step = excess * (mean + gain) / gain
    rise.high = start - max(step, 0.0)
    if not step > 1e-8 * start:
        rise.low = rise.high
        return
    rise.low = max(rise.low, start * budget / (budget + excess))  # the chord from u = 0
    for _ in range(2):
        rise.low = max(rise.low, start - excess * (1.0 + mean * start / (gain * rise.low)))


cdef class KLUCB(IndexPolicy):
    """Plays the largest q with n kl(mean, q) <= ln t; with plus=True, <= ln(t / n)."""

    cdef bint plus
    cdef double* since  # the clock when the bracket was found; inf if the arm has changed
    cdef double* origin  # s at q = mean
    cdef double* floor
    cdef double* ceiling
    cdef double* climb  # how fast the ceiling rises with the clock

    def __init__(self, arms, plus=False, *, seed=None, min_probability=0.0,
                 reward_range=(0.0, 1.0), discount=1.0):
        cdef bint is_plus = flag("plus", plus)
        set_up_bounded(self, arms, seed, min_probability, reward_range, discount)
        self.plus = is_plus
        self.tournament.duel = duel
        self.scans = self.stats.growth > 1
        self.traits.trial_pulls, self.traits.heeds_pending = 1, True

    def indices(self):
        """Each arm's upper confidence bound, with rewards scaled to [0, 1]; inf if untried."""
        return self.index_array(INFINITY)

    cdef dict parameters(self):
        return {"plus": self.plus}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.since, "since", CACHE)
        schema.column(&self.origin, "origin", CACHE)
        schema.column(&self.floor, "floor", CACHE)
        schema.column(&self.ceiling, "ceiling", CACHE)
        return schema.column(&self.climb, "climb", CACHE)

    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return log(max(elapsed(&self.stats), 1.0))

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        self.since[arm] = INFINITY

    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil:
        locate(self, arm, clock)
        for _ in range(MOST_STEPS):
            if self.floor[arm] < self.ceiling[arm]:
                tighten(self, arm, clock)
        return -expm1(-self.ceiling[arm])

    cdef Py_ssize_t pick(self) except -1 nogil:
        if self.scans:
            return IndexPolicy.pick(self)
        cdef double clock = KLUCB.clock(self, NULL, 0)
        cdef Py_ssize_t arm = tournament_draw(&self.tournament, clock, &self.rng)
        if arm == self.tournament.champion and self.stats.n_arms > 1:
            lease_champion(self, arm, clock)
        return arm


cdef inline double pulls_of(KLUCB self, Py_ssize_t arm) noexcept nogil:
    return max(pulls_exposed(&self.stats, arm), LEAST_PULLS)


cdef inline double level_of(KLUCB self, double pulls, double clock) noexcept nogil:
    return clock - log(pulls) if self.plus else clock


cdef inline void keep_bracket(
    KLUCB self, Py_ssize_t arm, double clock, double level, Span rise
) noexcept nogil:
    self.since[arm] = clock
    self.floor[arm] = self.origin[arm] + rise.low
    self.ceiling[arm] = self.origin[arm] + rise.high
    self.climb[arm] = rise.high / level if level > 0 else CERTAIN


cdef void locate(KLUCB self, Py_ssize_t arm, double clock) noexcept nogil:
    """A first bracket."""
    cdef double mean = capped_mean(&self.stats, arm), pulls = pulls_of(self, arm)
    cdef double level = level_of(self, pulls, clock), budget = max(level, 0.0) / pulls
    cdef Span rise = Span(0.0, 0.0)
    if mean >= 1:
        self.origin[arm], level = CERTAIN, 1.0
    elif mean < 1e-300:
        self.origin[arm], rise.low, rise.high = 0.0, budget, budget
    else:
        self.origin[arm] = log_one_plus(mean / (1.0 - mean))
        if level > 0 and not bracket_rise(mean, budget, &rise):
            rise.low, rise.high = budget, (budget - x_log_x(mean)) / (1.0 - mean)
    keep_bracket(self, arm, clock, level, rise)


cdef void tighten(KLUCB self, Py_ssize_t arm, double clock) noexcept nogil:
    cdef double mean = capped_mean(&self.stats, arm), pulls = pulls_of(self, arm)
    cdef double level = level_of(self, pulls, clock)
    cdef Span rise = Span(self.floor[arm] - self.origin[arm], self.climb[arm] * level)
    if mean < 1e-300 or level <= 0 or clock - self.since[arm] > 0.25 * level:
        locate(self, arm, clock)
    else:
        tighten_rise(mean, level / pulls, &rise)
        keep_bracket(self, arm, clock, level, rise)


cdef void lease_champion(KLUCB self, Py_ssize_t arm, double clock) noexcept nogil:
    """Leave a quarter of its lead for the rivals to rise, to q, and a quarter for its own pulls.

    The index is concave in the mean and in the budget. So as they fall, it keeps its ratio to the
    mean, and what it adds to the mean shrinks no faster than the budget.
    """
    cdef Py_ssize_t rival = tournament_rival(&self.tournament)
    if not (self.since[arm] <= clock and self.since[rival] <= clock):
        return
    cdef double top = ceiling_at(self, rival, clock), pulls = pulls_of(self, arm)
    cdef double lead = self.floor[arm] - top, t = elapsed(&self.stats)
    cdef double wait = min(
        0.25 * lead / self.climb[rival], tournament_span(&self.tournament).high - clock
    )
    cdef double rounds = min(  # ln(t + j) <= ln t + j / t
        wait * t, 0.25 * pulls * lead / (self.floor[arm] - self.origin[arm] + lead)
    )
    cdef double mean = capped_mean(&self.stats, arm), level = level_of(self, pulls, clock)
    if not (rounds >= 2 and mean > 0 and level > 0):
        return
    top += rounds / t * self.climb[rival]
    cdef double q = -expm1(-top), left = self.floor[arm] - top
    cdef double index = q + (1.0 - q) * left / (1.0 + left)  # at most its own
    cdef double kept = max(level_of(self, pulls + rounds, clock), 0.0) * pulls
    kept /= level * (pulls + rounds)
    cdef double lowest = q / (1.0 + kept * (index / mean - 1.0))
    cdef Lease lease = open_lease(&self.stats, arm)
    if lowest <= mean:
        limit_mean(&lease, &self.stats, lowest, 0.0)
        limit_rounds(&lease, &self.stats, rounds)
        grant_lease(self, lease)


cdef inline double ceiling_at(KLUCB self, Py_ssize_t arm, double clock) noexcept nogil:
    return self.ceiling[arm] + self.climb[arm] * (clock - self.since[arm])


cdef inline int settle_duel(
    KLUCB self, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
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
    cdef const ArmStats* stats = &(<KLUCB>judge).stats
    cdef double mean_a = capped_mean(stats, a), mean_b = capped_mean(stats, b)
    if fabs(mean_a - mean_b) < 1e-9:
        if mean_a == mean_b and (mean_a >= 1 or exposure(stats, a) == exposure(stats, b)):
            return 0
        if exposure(stats, a) == exposure(stats, b):
            return 1 if mean_a > mean_b else -1
    return settle_duel(<KLUCB>judge, a, b, clock, span)
