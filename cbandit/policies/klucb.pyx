"""KL-UCB: the largest q with n kl(mean, q) <= ln t.

Indices are compared as s = -ln(1 - q), which stays distinct where q rounds to 1. Each arm keeps
a bracket on s, found without iteration, and the equation is solved only when two brackets
overlap. Since s is increasing and concave in ln t, a bracket found earlier still gives bounds:
its floor stays a floor, and its ceiling rises along the ray from ln t = 0.
"""

from libc.math cimport INFINITY, expm1, log, log1p, sqrt

from cbandit.core.checks cimport flag
from cbandit.core.stats cimport elapsed, exposure, unit_mean
from cbandit.core.table cimport CACHE, Schema
from cbandit.core.tournament cimport Span, narrow
from cbandit.policies.base cimport ANY_PULL, set_up_bounded
from cbandit.policies.divergence cimport x_log_x
from cbandit.policies.index cimport IndexPolicy

cdef double CERTAIN = 1e300  # s for a mean of 1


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


cdef double solve_rise(double mean, double budget, double above) noexcept nogil:
    """The same u, by Newton's method, which on a convex function descends from `above`."""
    cdef double gain, step, rise = above
    if mean < 1e-300:
        return budget
    for _ in range(100):
        gain = -(1.0 - mean) * expm1(-rise)  # q - mean
        step = ((1.0 - mean) * rise - mean * log1p(gain / mean) - budget) * (mean + gain) / gain
        if not step > 0:
            break
        rise -= step
        if step < 1e-8 * rise:
            break
    return rise


cdef class KLUCB(IndexPolicy):
    """Plays the largest q with n kl(mean, q) <= ln t; with plus=True, <= ln(t / n)."""

    cdef bint plus
    cdef double* since  # the clock when the bracket was found; inf if the arm has changed
    cdef double* floor
    cdef double* ceiling
    cdef double* climb  # how fast the ceiling rises with the clock

    def __init__(self, arms, *, plus=False, seed=None, min_probability=0.0,
                 reward_range=(0.0, 1.0), discount=1.0):
        cdef bint is_plus = flag("plus", plus)
        set_up_bounded(self, arms, seed, min_probability, reward_range, discount)
        self.plus = is_plus
        self.tournament.duel = duel
        self.scans = self.stats.growth > 1
        self.traits.trial_pulls, self.traits.heeds_pending = ANY_PULL, True

    def indices(self):
        """Each arm's upper confidence bound, with rewards scaled to [0, 1]; inf if untried."""
        return self.index_array(INFINITY)

    cdef dict parameters(self):
        return {"plus": self.plus}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.since, "since", CACHE)
        schema.column(&self.floor, "floor", CACHE)
        schema.column(&self.ceiling, "ceiling", CACHE)
        return schema.column(&self.climb, "climb", CACHE)

    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return log(max(elapsed(&self.stats), 1.0))

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        self.since[arm] = INFINITY

    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil:
        locate(self, arm, clock, True)
        return -expm1(-self.floor[arm])


cdef void locate(KLUCB self, Py_ssize_t arm, double clock, bint exactly) noexcept nogil:
    cdef double mean = unit_mean(&self.stats, arm)
    cdef double pulls = max(exposure(&self.stats, arm) / self.stats.scale, ANY_PULL)
    cdef double level = clock - log(pulls) if self.plus else clock
    self.since[arm] = clock
    if mean >= 1:
        self.floor[arm] = self.ceiling[arm] = CERTAIN
        self.climb[arm] = 0.0
        return
    cdef double start = -log(1.0 - mean) if mean > 1e-3 else -log1p(-mean), budget = level / pulls
    cdef Span rise = Span(0.0, 0.0)
    if level > 0:
        if not bracket_rise(mean, budget, &rise):
            rise.high, exactly = (budget - x_log_x(mean)) / (1.0 - mean), True
        if exactly:
            rise.low = rise.high = solve_rise(mean, budget, rise.high)
    self.floor[arm] = start + rise.low
    self.ceiling[arm] = start + rise.high
    self.climb[arm] = rise.high / level if level > 0 else CERTAIN


cdef inline double ceiling_at(KLUCB self, Py_ssize_t arm, double clock) noexcept nogil:
    return self.ceiling[arm] + self.climb[arm] * (clock - self.since[arm])


cdef inline int settle_duel(
    KLUCB self, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
) noexcept nogil:
    cdef double top_a, top_b
    cdef Py_ssize_t winner, loser
    if not self.since[a] <= clock:
        locate(self, a, clock, False)
    if not self.since[b] <= clock:
        locate(self, b, clock, False)
    for _ in range(3):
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
        locate(self, a if top_a - self.floor[a] > top_b - self.floor[b] else b, clock, True)
    narrow(span, clock, clock)
    return 0


cdef int duel(void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span) noexcept nogil:
    cdef double mean = unit_mean(&(<KLUCB>judge).stats, a)
    if mean == unit_mean(&(<KLUCB>judge).stats, b) and (
        mean >= 1 or exposure(&(<KLUCB>judge).stats, a) == exposure(&(<KLUCB>judge).stats, b)
    ):
        return 0  # at any clock
    return settle_duel(<KLUCB>judge, a, b, clock, span)
