"""UCB: the largest mean + sqrt(alpha ln t / (2 n)).

Each arm's index is a line in the clock c = sqrt(alpha ln t / 2), with intercept mean and slope
1 / sqrt(n). Two lines cross at most once, which is all that a kinetic tournament needs.
"""

from libc.math cimport INFINITY, log, sqrt

from cbandit.core.checks cimport positive
from cbandit.core.learner cimport is_hidden
from cbandit.core.stats cimport elapsed, exposure, unit_mean
from cbandit.core.table cimport CACHE, Schema
from cbandit.core.tournament cimport Span, narrow
from cbandit.policies.base cimport ANY_PULL, checked_horizon, set_up_bounded
from cbandit.policies.index cimport IndexPolicy


cdef int duel(void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span) noexcept nogil:
    cdef const double* intercept = (<UCB>judge).intercept
    cdef const double* slope = (<UCB>judge).slope
    cdef double lead = intercept[a] - intercept[b], gain = slope[a] - slope[b]
    cdef double margin = lead + clock * gain, crossing = -lead / gain
    # The span stops just short of the crossing, for rounding. Parallel lines give NaN or an
    # infinity, and narrow nothing.
    if crossing > clock:
        narrow(span, -INFINITY, max(crossing * (1 - 1e-12), clock))
    elif crossing <= clock:
        narrow(span, min(crossing * (1 + 1e-12), clock), INFINITY)
    if margin == 0 and gain != 0:
        narrow(span, clock, clock)
    return (margin > 0) - (margin < 0)


cdef class UCB(IndexPolicy):
    """Plays the largest mean + sqrt(alpha ln t / (2 n)). alpha=4 is UCB1.

    With a horizon T, ln T takes the place of ln t.
    """

    cdef double alpha, horizon
    cdef double* intercept
    cdef double* slope

    def __init__(self, arms, *, alpha=4.0, horizon=None, seed=None, min_probability=0.0,
                 reward_range=(0.0, 1.0), discount=1.0):
        cdef double width = positive("alpha", alpha), rounds = checked_horizon(horizon)
        set_up_bounded(self, arms, seed, min_probability, reward_range, discount)
        self.alpha, self.horizon = width, rounds
        self.tournament.duel = duel
        self.traits.trial_pulls, self.traits.heeds_pending = ANY_PULL, True

    def indices(self):
        """Each arm's upper confidence bound, with rewards scaled to [0, 1]; inf if untried."""
        return self.index_array(INFINITY)

    cdef dict parameters(self):
        return {"alpha": self.alpha, "horizon": int(self.horizon) or None}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.intercept, "intercept", CACHE)
        return schema.column(&self.slope, "slope", CACHE)

    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        """Exposures are `scale` times too large, so the clock is scaled to match."""
        cdef double t = self.horizon or max(elapsed(&self.stats), 1.0)
        return sqrt(0.5 * self.alpha * log(t) * self.stats.scale)

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        self.intercept[arm] = unit_mean(&self.stats, arm)
        self.slope[arm] = 1.0 / sqrt(max(exposure(&self.stats, arm), ANY_PULL))

    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil:
        return self.intercept[arm] + clock * self.slope[arm]
