"""UCB: the largest mean + sqrt(alpha ln t / (2 n)).

Each arm's index is a line in the clock c = sqrt(alpha ln t / 2), with intercept mean and slope
1 / sqrt(n). Two lines cross at most once, which is all that a kinetic tournament needs.
"""

from libc.math cimport INFINITY, copysign, fabs, log, sqrt

from cbandit.core.checks cimport positive
from cbandit.core.intrinsics cimport unlikely
from cbandit.core.learner cimport grant_lease, is_hidden
from cbandit.core.rng cimport rng_below
from cbandit.core.stats cimport elapsed, exposure, unit_mean
from cbandit.core.table cimport CACHE, Schema
from cbandit.core.tournament cimport (
    Span,
    narrow,
    tournament_changed,
    tournament_draw,
    tournament_rival,
)
from cbandit.policies.base cimport ANY_PULL, checked_horizon, set_up_bounded
from cbandit.policies.index cimport IndexPolicy

cdef enum:
    FEW_ARMS = 24  # up to here, looking at every arm beats the tournament


cdef int duel(void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span) noexcept nogil:
    cdef const double* intercept = (<UCB>judge).intercept
    cdef const double* slope = (<UCB>judge).slope
    cdef double lead = intercept[a] - intercept[b], gain = slope[a] - slope[b]
    cdef double margin = lead + clock * gain
    cdef double closing = max(-gain * copysign(1.0, margin), 1e-300)
    # Until just short of the crossing, for rounding; for ever if the lines are the same.
    cdef double until = (clock + (fabs(margin) + 1e-200) / closing) * (1 - 1e-12)
    if unlikely((margin == 0) & (gain != 0)):
        until = clock
    narrow(span, clock, max(until, clock))
    return (margin > 0) - (margin < 0)


cdef class UCB(IndexPolicy):
    """Plays the largest mean + sqrt(alpha ln t / (2 n)). alpha=4 is UCB1.

    With a horizon T, ln T takes the place of ln t.
    """

    cdef double alpha, horizon
    cdef double* intercept
    cdef double* slope
    cdef double t, log_t  # as of the last clock
    cdef Py_ssize_t last_pick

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
        if t != self.t:
            self.t, self.log_t = t, log(t)
        return sqrt(0.5 * self.alpha * self.log_t * self.stats.scale)

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        self.intercept[arm] = unit_mean(&self.stats, arm)
        self.slope[arm] = 1.0 / sqrt(max(exposure(&self.stats, arm), ANY_PULL))

    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil:
        return self.intercept[arm] + clock * self.slope[arm]

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        """A scan compares whole indices, which rounding may tie where a duel would not."""
        if not self.scans:
            return IndexPolicy.weigh(self, arms, n, out)
        cdef double best = 0.0, clock = UCB.clock(self, NULL, 0)
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = UCB.index(self, arms[i], clock)
            best = max(best, out[i])
        for i in range(n):
            out[i] = out[i] == best
        return 0

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        self.scans = self.stats.n_arms <= FEW_ARMS
        if self.scans:
            for arm in range(self.stats.n_arms):
                UCB.rate(self, arm)
        IndexPolicy.refresh(self)
        self.tournament.keys = [self.intercept, self.slope]
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        UCB.rate(self, arm)
        if not self.scans:
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef double rival = -INFINITY, clock = UCB.clock(self, NULL, 0)
        cdef Py_ssize_t arm
        if self.driver.hidden:
            return IndexPolicy.pick(self)
        if self.scans:
            arm = scan(self, clock, &rival)
            if arm != self.last_pick:
                self.last_pick = arm
                return arm
        else:
            arm = tournament_draw(&self.tournament, clock, &self.rng)
            if arm != self.tournament.champion:
                return arm
            rival = UCB.index(self, tournament_rival(&self.tournament), clock)

        # A round raises the rivals' indices by a factor of at most 1 + 1 / (2 t ln t), and
        # lowers this arm's bonus by a factor of at least 1 - 1 / (2 n).
        cdef double slope = self.slope[arm], bonus = clock * slope
        cdef double rise = 0.5 * bonus * slope * slope
        if not self.horizon:
            rise += 0.5 * rival / (self.t * self.log_t)
        if rival - bonus < self.intercept[arm]:
            grant_lease(self, arm, rival - bonus, rise, INFINITY)
        return arm


cdef inline Py_ssize_t scan(UCB self, double clock, double* rival) noexcept nogil:
    """The best arm, uniformly among ties, and the next best index."""
    cdef double[FEW_ARMS] indices
    cdef Py_ssize_t[FEW_ARMS] tied
    cdef double best = 0.0, second = 0.0
    cdef Py_ssize_t arm, winner = 0, n_tied = 0, n = self.stats.n_arms
    for arm in range(n):
        indices[arm] = self.intercept[arm] + clock * self.slope[arm]
        winner = arm if indices[arm] > best else winner
        second = max(second, min(best, indices[arm]))
        best = max(best, indices[arm])
    rival[0] = second
    if second < best:
        return winner
    for arm in range(n):
        tied[n_tied] = arm
        n_tied += indices[arm] == best
    return tied[rng_below(&self.rng, n_tied)] if n_tied > 1 else winner
