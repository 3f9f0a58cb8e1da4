"""IMED without computing every index.

With x the best mean, the index is base - successes ln x - failures ln(1 - x), where the three
coefficients depend on the arm alone. The clock is the log odds of x, along which an index
changes at the rate n x - successes; that bounds how soon two arms can change places.
"""

from libc.math cimport INFINITY, fabs, log, sqrt

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_rounds, open_lease
from cbandit.core.engine.mask cimport hidden_arms
from cbandit.core.state.decay cimport is_discounted, pulls_exposed
from cbandit.core.state.schema cimport CACHE, Schema
from cbandit.core.structures.running_max cimport running_max_free
from cbandit.core.structures.tournament cimport (
    Span,
    narrow,
    tournament_draw,
    tournament_rival,
    tournament_span,
)
from cbandit.policies.numerics.divergence cimport capped_mean, x_log_x
from cbandit.policies.shortcuts.best_mean cimport leading, leading_refresh, leading_touch


cdef class IMEDDuels(KineticPolicy):
    def __cinit__(self):
        self.tournament.duel, self.best = duel, -1.0

    def __dealloc__(self):
        running_max_free(&self.best_mean)

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.visible_means, "visible_means", CACHE)
        schema.column(&self.pulls, "pulls", CACHE)
        schema.column(&self.mean, "unit_mean", CACHE)
        return schema.column(&self.base, "base", CACHE)

    cdef int refresh(self) except -1 nogil:
        self.scans = is_discounted(&self.stats)
        leading_refresh(self, &self.best_mean, self.visible_means)
        KineticPolicy.refresh(self)
        self.tournament.keys = [self.pulls, self.mean]
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        leading_touch(self, &self.best_mean, arm)
        KineticPolicy.touch(self, arm)

    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        cdef double best = self.common_term(arms, n) if arms else leading(&self.best_mean)
        if best != self.best:  # the logarithms stay finite; duels treat 0 and 1 exactly
            self.best = best
            self.log_best = log(max(best, 1e-300))
            self.log_rest = log(max(1.0 - best, 1e-17))
        return self.log_best - self.log_rest

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        self.pulls[arm] = pulls_exposed(&self.stats, arm)
        self.mean[arm] = capped_mean(&self.stats, arm)
        self.base[arm] = INFINITY  # It takes three logarithms, so it waits until a duel needs it.

    cdef Py_ssize_t pick(self) except -1 nogil:
        if self.scans:
            return KineticPolicy.pick(self)
        cdef double clock = IMEDDuels.clock(self, NULL, 0)
        cdef Py_ssize_t arm = tournament_draw(&self.tournament, clock, &self.rng)
        if arm == self.tournament.champion == self.best_mean.top and not hidden_arms(self):
            lease_champion(self, arm, clock)
        return arm


cdef void lease_champion(IMEDDuels self, Py_ssize_t arm, double clock) noexcept nogil:
    """While it has the best mean its index is ln n, and its rivals' fall only if that mean does.
    A quarter of its lead is left for its pulls, and the rest for such a fall."""
    cdef Py_ssize_t rival = tournament_rival(&self.tournament)
    cdef double x = self.best, pulls = self.pulls[arm]
    cdef double lead = min(linear_index(self, rival) - log(pulls), 4.0) - 1e-12 * self.pulls[rival]
    cdef double speed = self.pulls[rival] * max(x - self.mean[rival], 1e-300)
    cdef double fall = min(0.75 * lead / speed, clock - tournament_span(&self.tournament).low)
    cdef double lowest = x / (1.0 + (1.0 - x) * fall)  # Its log odds are at least clock - fall.
    cdef Lease lease = open_lease(&self.stats, arm)
    if lead * pulls >= 8 and fall > 0 and 0 < x < 1:
        limit_mean(&lease, &self.stats, max(lowest, self.best_mean.ceiling), 0.0)
        limit_rounds(&lease, &self.stats, 0.25 * lead * pulls)
        grant_lease(self, lease)


cdef inline double linear_index(IMEDDuels self, Py_ssize_t arm) noexcept nogil:
    cdef double n = self.pulls[arm], mean = self.mean[arm]
    if mean == self.best:
        return log(n)
    if self.base[arm] == INFINITY:
        self.base[arm] = n * (x_log_x(mean) + x_log_x(1.0 - mean)) + log(n)
    return self.base[arm] - n * (mean * self.log_best + (1.0 - mean) * self.log_rest)


cdef inline int settle_duel(
    IMEDDuels self, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
) noexcept nogil:
    cdef double more_pulls = self.pulls[b] - self.pulls[a]
    cdef double higher_mean = self.mean[a] - self.mean[b]
    if higher_mean * more_pulls >= 0:  # no worse a mean from no more pulls wins at any clock
        return (higher_mean + more_pulls > 0) - (higher_mean + more_pulls < 0)
    if max(self.mean[a], self.mean[b]) >= 1:  # while this arm is there, the other's kl is inf
        return 1 if higher_mean > 0 else -1

    cdef double margin = linear_index(self, b) - linear_index(self, a)
    cdef double noise = 1e-14 * (self.pulls[a] + self.pulls[b]) * (1.0 - self.log_rest)
    if fabs(margin) <= noise + 1e-13:
        margin = self.index(a, self.best) - self.index(b, self.best) if self.best < 1 else margin
        narrow(span, clock, clock)
        return (margin > 1e-13) - (margin < -1e-13)  # kl(0, 2/3) + ln 1 is exactly ln 3

    # Within r of this clock, x moves by at most 2 r x (1 - x) as long as r <= 1. Anywhere, the
    # margin's rate of change is at most the larger difference in successes or in failures.
    cdef double more_successes = self.pulls[b] * self.mean[b] - self.pulls[a] * self.mean[a]
    cdef double room = fabs(margin) - noise - 1e-13
    cdef double speed = fabs(more_pulls * self.best - more_successes)
    cdef double bend = fabs(more_pulls) * self.best * (1.0 - self.best)
    cdef double reach = max(
        min(room / (speed + sqrt(bend * room)), 1.0),
        room / max(fabs(more_successes), fabs(more_pulls - more_successes)),
    )
    narrow(span, clock - reach, clock + reach)
    return (margin > 0) - (margin < 0)


cdef int duel(void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span) noexcept nogil:
    return settle_duel(<IMEDDuels>judge, a, b, clock, span)
