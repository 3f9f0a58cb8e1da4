"""UCB without computing every index.

Each arm's index is a line in the clock c = sqrt(alpha ln t / 2), with intercept mean and slope
1 / sqrt(n). Two lines cross at most once, which is all that a kinetic tournament needs. A few
arms are scanned instead, two at a time, on a tangent to the clock.
"""

from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stdint cimport uint64_t

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_rounds, open_lease
from cbandit.core.engine.mask cimport hidden_arms, is_hidden
from cbandit.core.native.doubles cimport mark_largest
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
from cbandit.core.state.decay cimport elapsed, is_discounted
from cbandit.core.state.schema cimport CACHE, Schema
from cbandit.core.state.stats cimport exposure, unit_mean
from cbandit.core.structures.tournament cimport (
    Span,
    narrow,
    tournament_changed,
    tournament_draw,
    tournament_rival,
)
from cbandit.policies.shortcuts.kinetic cimport mark_best

cdef enum:
    FEW_ARMS = 64  # up to here, looking at every arm beats the tournament
    FEW_PAIRS = FEW_ARMS // 2

cdef double[2 * FEW_ARMS] ONE_LEFT_OUT  # A window of it, added to the indices, masks one arm.
ONE_LEFT_OUT[<int>FEW_ARMS] = -INFINITY


cdef inline int duel(
    void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
) noexcept nogil:
    cdef const double* intercept = (<UCBLines>judge).intercept
    cdef const double* slope = (<UCBLines>judge).slope
    cdef double lead = intercept[a] - intercept[b], gain = slope[a] - slope[b]
    cdef double margin = lead + clock * gain
    cdef double closing = max(-gain * copysign(1.0, margin), 1e-300)
    # The verdict holds until the lines cross, less a margin for rounding. Equal lines never do.
    cdef double until = (clock + (fabs(margin) + 1e-200) / closing) * (1 - 1e-12)
    if unlikely((margin == 0) & (gain != 0)):
        until = clock
    narrow(span, clock, max(until, clock))
    return (margin > 0) - (margin < 0)


cdef inline double line_at(UCBLines self, Py_ssize_t arm, double clock) noexcept nogil:
    return self.intercept[arm] + clock * self.slope[arm]


cdef class UCBLines(KineticPolicy):
    def __cinit__(self):
        self.tournament.duel = duel

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.intercept, "intercept", CACHE)
        return schema.column(&self.slope, "slope", CACHE)

    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        """Exposures are `scale` times too large, so the clock is scaled to match."""
        cdef double t = self.horizon or max(elapsed(&self.stats), 1.0)
        if t != self.t:
            self.t, self.level = t, self.common_term(arms, n)
        return sqrt(self.level * self.stats.scale)

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        self.intercept[arm] = unit_mean(&self.stats, arm)
        self.slope[arm] = 1.0 / sqrt(max(exposure(&self.stats, arm), 1e-200))

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        """A scan compares whole indices, which rounding may tie where a duel would not."""
        cdef double clock = UCBLines.clock(self, NULL, 0)
        cdef Py_ssize_t i
        if not self.scans:
            mark_best(self, duel, clock, arms, n, out)
            return 0
        UCBLines.rate(self, self.held)
        for i in range(n):
            out[i] = line_at(self, arms[i], clock)
        mark_largest(out, n)
        return 0

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        self.scans, self.held = 2 <= self.stats.n_arms <= FEW_ARMS, 0
        self.tangent.length = -1.0
        if self.scans:
            for arm in range(self.stats.n_arms):
                UCBLines.rate(self, arm)
        KineticPolicy.refresh(self)
        self.tournament.keys = [self.intercept, self.slope]
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if not self.scans:
            UCBLines.rate(self, arm)
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))
        elif arm != self.held:
            UCBLines.rate(self, arm)

    cdef Py_ssize_t pick(self) except -1 nogil:
        if unlikely(hidden_arms(self) != NULL):
            return KineticPolicy.pick(self)
        if self.scans:
            self.held = scan(self)
            return self.held
        cdef double clock = UCBLines.clock(self, NULL, 0), rival
        cdef Py_ssize_t arm = tournament_draw(&self.tournament, clock, &self.rng)
        if arm == self.tournament.champion:
            rival = line_at(self, tournament_rival(&self.tournament), clock)
            lease_leader(self, arm, clock, rival, rival * clock_growth(self), INFINITY)
        return arm


cdef inline double clock_growth(UCBLines self) noexcept nogil:
    """The derivative of ln sqrt(ln t). It falls, so no later round adds a larger share."""
    return 0.0 if self.horizon else 0.5 / max(self.t * log(self.t), 1e-300)


cdef inline void lease_leader(
    UCBLines self, Py_ssize_t arm, double clock, double rival, double rise, double rounds
) noexcept nogil:
    """For these rounds the best rival's index gains at most `rise` a round. Each lowers this arm's
    bonus by a factor of at least 1 - 1 / (2 n)."""
    cdef double slope = self.slope[arm], bonus = clock * slope
    cdef Lease lease = open_lease(&self.stats, arm)
    limit_mean(&lease, &self.stats, rival - bonus, rise + 0.5 * bonus * slope * slope)
    limit_rounds(&lease, &self.stats, rounds)
    if clock > 0:
        grant_lease(self, lease)


cdef inline double ticks(UCBLines self) noexcept nogil:
    """Without a discount, t moves in step with this until the next refresh. After forget(),
    `rounds` could be too large to show the steps."""
    return self.stats.weight + self.stats.n_pending


cdef void draw_tangent(UCBLines self) noexcept nogil:
    """Over w rounds, sqrt(ln t) falls short of its tangent by a share under 0.3 w^2 / (t^2 ln t).

    Gaps between indices shrink like 1 / t, so w can grow like sqrt(t).
    """
    cdef double clock = UCBLines.clock(self, NULL, 0), growth = clock_growth(self)
    cdef double length = 0.5 * sqrt(self.t) if self.t >= 16 else 0.0
    cdef double slack = 0.6 * length * length * growth / self.t if length else 0.0
    if is_discounted(&self.stats):
        length = -1.0  # The scale moves too, so no tangent lasts.
    elif self.horizon:
        length = INFINITY
    self.tangent = Tangent(ticks(self), length, clock, growth, 1.0 - 1e-14 - slack)


cdef inline Pair two_indices(
    UCBLines self, const double* left_out, Py_ssize_t arm, Pair clock
) noexcept nogil:
    cdef Pair bonuses = pair_multiply(pair_at(self.slope + arm), clock)
    return pair_add(pair_add(pair_at(self.intercept + arm), pair_at(left_out + arm)), bonuses)


cdef inline Pair rate_others(UCBLines self, double clock, Pair* indices) noexcept nogil:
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


cdef inline Py_ssize_t scan(UCBLines self) noexcept nogil:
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

    UCBLines.rate(self, held)
    cdef double own = line_at(self, held, clock), rival = pair_first(best), rounds, rise
    if own * tangent.sure > rival:  # The largest of some lines is convex, and so under its chord.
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


cdef Py_ssize_t best_of(UCBLines self, uint64_t arms) noexcept nogil:
    """Among the arms whose bits are set, by the exact clock and uniformly among ties."""
    cdef Py_ssize_t[FEW_ARMS] tied
    cdef double index, best = 0.0, clock = UCBLines.clock(self, NULL, 0)
    cdef Py_ssize_t n_tied = 0
    while arms:
        index = line_at(self, lowest_bit(arms), clock)
        n_tied *= not index > best
        best = max(best, index)
        tied[n_tied] = lowest_bit(arms)
        n_tied += not index < best
        arms &= arms - 1
    return tied[rng_below(&self.rng, n_tied) if n_tied > 1 else 0]
