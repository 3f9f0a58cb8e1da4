"""Thinning for Beta posteriors, by the bounds in beta_tails.pxd."""

from libc.math cimport INFINITY, exp, log1p

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_uniform, open_lease
from cbandit.core.random.rng cimport rng_uniform
from cbandit.policies.shortcuts.beta_tails cimport (
    draw_under_tangent,
    is_past_mode,
    lower_tail_bound,
    tangent_mass,
)


cdef class BetaThinning(ThinnedPolicy):
    cdef Shapes prior(self, Py_ssize_t arm) noexcept nogil:
        return Shapes(1.0, 1.0)

    cdef Shapes posterior(self, Py_ssize_t arm) noexcept nogil:
        return self.prior(arm)

    cdef int sort_arms(self) except -1 nogil:
        cdef double odds = max(self.threshold, 0.0)
        self.log_rest = -log1p(odds)
        self.level = odds / (1.0 + odds) if 1e-50 < odds < 1e6 else 0.0
        self.bounded = Shapes(0.0, 0.0)
        return ThinnedPolicy.sort_arms(self)

    cdef double tail_bound(self, Py_ssize_t arm) noexcept nogil:
        cdef Shapes shapes = self.posterior(arm)
        if not is_past_mode(shapes, self.threshold):
            return 1.0
        if shapes.a == 1:
            return exp(shapes.b * self.log_rest)
        if shapes.a != self.bounded.a or shapes.b != self.bounded.b:
            self.bounded, self.bound = shapes, tangent_mass(shapes, self.threshold)
        return self.bound

    cdef double draw_tail(self, Py_ssize_t arm, double lead) noexcept nogil:
        return draw_under_tangent(&self.rng, self.posterior(arm), self.threshold, lead)

    cdef double shortfall_bound(self, Py_ssize_t arm) noexcept nogil:
        cdef Shapes shapes = self.posterior(arm)
        cdef double n = shapes.a + shapes.b
        self.leader = shapes
        if min(shapes.a, shapes.b) < 1:
            return 1.0
        return lower_tail_bound(shapes.a / n, n, self.level)

    cdef double draw_shortfall(self, Py_ssize_t arm, double bound) noexcept nogil:
        """1 - x has the same shapes in reverse, and the inverse odds."""
        cdef Shapes shapes = self.leader, mirror = Shapes(shapes.b, shapes.a)
        cdef double odds = 1.0 / self.threshold
        if rng_uniform(&self.rng) * bound >= tangent_mass(mirror, odds):
            return INFINITY
        odds = draw_under_tangent(&self.rng, mirror, odds, 0.0)
        return min(1.0 / odds, self.threshold) if odds > 0 else INFINITY

    cdef void lease_leader(self, Py_ssize_t arm, double risk) noexcept nogil:
        """The shortfall bound falls as the posterior's mean or weight rises. So the bound at
        `least`, 5% of the way from the mean to the threshold, holds while the mean is above it."""
        cdef Shapes shapes = self.leader, prior = self.prior(arm)
        cdef double n = shapes.a + shapes.b, count = self.stats.count[arm]
        cdef double least = 0.95 * (shapes.a / n) + 0.05 * self.level
        cdef double drag = least * (prior.a + prior.b) - prior.a
        cdef Lease lease = open_lease(&self.stats, arm)
        risk += 1.000001 * lower_tail_bound(least, n, self.level)
        # shortfall_bound needs b >= 1. Unless the prior gives that, rounding could take it away.
        if risk < 0.5 and count > 0 and (prior.b >= 1 or shapes.b >= 2):
            limit_mean(&lease, &self.stats, least + max(drag, 0.0) / count, 0.0)
            limit_uniform(&lease, risk, 1.0)
            grant_lease(self, lease)
