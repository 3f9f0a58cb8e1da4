"""UCB: the largest mean + sqrt(alpha ln t / (2 n)).

Each arm's index is a line in the clock c = sqrt(alpha ln t / 2), with intercept mean and slope
1 / sqrt(n). Two lines cross at most once, which is all that a kinetic tournament needs. A few
arms are scanned instead.
"""

from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stdint cimport uint64_t

from cbandit.core.engine.contract cimport grant_lease, is_hidden
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_rounds, open_lease
from cbandit.core.inputs.checks cimport positive
from cbandit.core.native.intrinsics cimport lowest_bit, unlikely
from cbandit.core.native.pairs cimport (
    Pair,
    pair_add,
    pair_at,
    pair_first,
    pair_max,
    pair_multiply,
    pair_of,
    pair_reaches,
    pair_swap,
)
from cbandit.core.random.rng cimport rng_below
from cbandit.core.state.stats cimport elapsed, exposure, unit_mean
from cbandit.core.state.table cimport CACHE, Schema
from cbandit.core.structures.tournament cimport (
    Span,
    narrow,
    tournament_changed,
    tournament_draw,
    tournament_rival,
)
from cbandit.policies.bases.builtin cimport LEAST_PULLS, checked_horizon, set_up_bounded
from cbandit.policies.bases.index cimport IndexPolicy, mark_best

cdef enum:
    FEW_ARMS = 64  # up to here, looking at every arm beats the tournament
    FEW_PAIRS = FEW_ARMS // 2

# For `length` ticks from `start`, the true clock is between `sure` and 1 times its tangent.
ctypedef struct Tangent:
    double start, length, clock, growth, sure

cdef double[2 * FEW_ARMS] ONE_LEFT_OUT  # zeros, and -inf in the middle
ONE_LEFT_OUT[<int>FEW_ARMS] = -INFINITY


cdef inline int duel(
    void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
) noexcept nogil:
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
    cdef Tangent tangent
    cdef Py_ssize_t held  # the last arm that a scan picked: its line is rated only when needed

    def __init__(self, arms, alpha=4.0, horizon=None, *, seed=None, min_probability=0.0,
                 reward_range=(0.0, 1.0), discount=1.0):
        cdef double width = positive("alpha", alpha), rounds = checked_horizon(horizon)
        set_up_bounded(self, arms, seed, min_probability, reward_range, discount)
        self.alpha, self.horizon = width, rounds
        self.tournament.duel = duel
        self.traits.trial_pulls, self.traits.heeds_pending = 1, True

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
        self.slope[arm] = 1.0 / sqrt(max(exposure(&self.stats, arm), LEAST_PULLS))

    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil:
        return self.intercept[arm] + clock * self.slope[arm]

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        """A scan compares whole indices, which rounding may tie where a duel would not."""
        cdef double best = 0.0, clock = UCB.clock(self, NULL, 0)
        cdef Py_ssize_t i
        if not self.scans:
            mark_best(self, duel, clock, arms, n, out)
            return 0
        UCB.rate(self, self.held)
        for i in range(n):
            out[i] = UCB.index(self, arms[i], clock)
            best = max(best, out[i])
        for i in range(n):
            out[i] = out[i] == best
        return 0

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        self.scans, self.held = 2 <= self.stats.n_arms <= FEW_ARMS, 0
        self.tangent.length = -1.0
        if self.scans:
            for arm in range(self.stats.n_arms):
                UCB.rate(self, arm)
        IndexPolicy.refresh(self)
        self.tournament.keys = [self.intercept, self.slope]
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if not self.scans:
            UCB.rate(self, arm)
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))
        elif arm != self.held:
            UCB.rate(self, arm)

    cdef Py_ssize_t pick(self) except -1 nogil:
        if unlikely(self.driver.hidden != NULL):
            return IndexPolicy.pick(self)
        if self.scans:
            self.held = scan(self)
            return self.held
        cdef double clock = UCB.clock(self, NULL, 0), rival
        cdef Py_ssize_t arm = tournament_draw(&self.tournament, clock, &self.rng)
        if arm == self.tournament.champion:
            rival = UCB.index(self, tournament_rival(&self.tournament), clock)
            lease_leader(self, arm, clock, rival, rival * clock_growth(self), INFINITY)
        return arm


cdef inline double clock_growth(UCB self) noexcept nogil:
    """No later round raises the last clock by more than this share of it."""
    return 0.0 if self.horizon else 0.5 / max(self.t * self.log_t, 1e-300)


cdef inline void lease_leader(
    UCB self, Py_ssize_t arm, double clock, double rival, double rise, double rounds
) noexcept nogil:
    """For these rounds the best rival's index gains at most `rise` a round. Each lowers this arm's
    bonus by a factor of at least 1 - 1 / (2 n)."""
    cdef double slope = self.slope[arm], bonus = clock * slope
    cdef Lease lease = open_lease(&self.stats, arm)
    limit_mean(&lease, &self.stats, rival - bonus, rise + 0.5 * bonus * slope * slope)
    limit_rounds(&lease, &self.stats, rounds)
    if clock > 0:
        grant_lease(self, lease)


cdef inline double ticks(UCB self) noexcept nogil:
    """Without a discount, t moves in step with this until the next refresh. After forget(),
    `rounds` could be too large to show the steps."""
    return self.stats.weight + self.stats.n_pending


cdef void draw_tangent(UCB self) noexcept nogil:
    """Over w rounds, sqrt(ln t) falls short of its tangent by a share under 0.3 w^2 / (t^2 ln t).

    Gaps between indices shrink like 1 / t, so w can grow like sqrt(t).
    """
    cdef double clock = UCB.clock(self, NULL, 0), growth = clock_growth(self)
    cdef double length = 0.5 * sqrt(self.t) if self.t >= 16 else 0.0
    cdef double slack = 0.6 * length * length * growth / self.t if length else 0.0
    if self.stats.growth > 1:
        length = -1.0  # the scale moves too
    elif self.horizon:
        length = INFINITY
    self.tangent = Tangent(ticks(self), length, clock, growth, 1.0 - 1e-14 - slack)


cdef inline Pair two_indices(
    UCB self, const double* left_out, Py_ssize_t arm, Pair clock
) noexcept nogil:
    cdef Pair bonuses = pair_multiply(pair_at(self.slope + arm), clock)
    return pair_add(pair_add(pair_at(self.intercept + arm), pair_at(left_out + arm)), bonuses)


cdef inline Pair rate_others(UCB self, double clock, Pair* indices) noexcept nogil:
    """The best index besides the held arm's. All are written in pairs, of which the last holds the
    last two arms, and so may overlap."""
    cdef Py_ssize_t i, n = self.stats.n_arms, last = (n - 1) >> 1
    cdef const double* left_out = ONE_LEFT_OUT + <Py_ssize_t>FEW_ARMS - self.held
    cdef Pair clocks = pair_of(clock), best = two_indices(self, left_out, n - 2, clocks)
    indices[last] = best
    for i in range(last):
        indices[i] = two_indices(self, left_out, 2 * i, clocks)
        best = pair_max(best, indices[i])
    return pair_max(best, pair_swap(best))


cdef inline Py_ssize_t scan(UCB self) noexcept nogil:
    """The best arm, by the clock's tangent if that leaves no doubt.

    The held arm, whose reward has just come, is left out and compared afterwards. The scan of the
    others then need not wait for its division and square root.
    """
    cdef Tangent* tangent = &self.tangent
    cdef double later = ticks(self) - tangent.start
    if unlikely(later < 0 or later > tangent.length):
        draw_tangent(self)
        later = 0.0
    cdef double step = tangent.clock * tangent.growth, clock = tangent.clock + step * later
    cdef Py_ssize_t i, held = self.held, n = self.stats.n_arms, last = (n - 1) >> 1
    cdef Pair[FEW_PAIRS] indices
    cdef Pair best = rate_others(self, clock, indices)

    UCB.rate(self, held)
    cdef double own = UCB.index(self, held, clock), rival = pair_first(best), rounds, rise
    if own * tangent.sure > rival:  # the best of some lines is convex, so under its chord
        rounds = 32.0 + self.t * (1.0 / 64.0)
        rise = (pair_first(rate_others(self, clock + step * rounds, indices)) - rival) / rounds
        lease_leader(self, held, clock * tangent.sure, rival, rise, rounds)
        return held
    cdef Pair level = pair_multiply(best, pair_of(tangent.sure))
    cdef uint64_t close = pair_reaches(indices[last], level) >> (n & 1)
    for i in range(last - 1, -1, -1):
        close = 4 * close + pair_reaches(indices[i], level)
    if unlikely(own >= pair_first(level) or close == 0):  # only a NaN would leave no arm
        return best_of(self, close | <uint64_t>1 << held)
    return best_of(self, close) if unlikely(close & (close - 1) != 0) else lowest_bit(close)


cdef Py_ssize_t best_of(UCB self, uint64_t arms) noexcept nogil:
    """Among the arms whose bits are set, by the exact clock and uniformly among ties."""
    cdef Py_ssize_t[FEW_ARMS] tied
    cdef double index, best = 0.0, clock = UCB.clock(self, NULL, 0)
    cdef Py_ssize_t n_tied = 0
    while arms:
        index = UCB.index(self, lowest_bit(arms), clock)
        n_tied *= not index > best
        best = max(best, index)
        tied[n_tied] = lowest_bit(arms)
        n_tied += not index < best
        arms &= arms - 1
    return tied[rng_below(&self.rng, n_tied) if n_tied > 1 else 0]
