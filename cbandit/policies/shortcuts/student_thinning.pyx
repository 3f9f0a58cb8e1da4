"""Thinning for Student posteriors.

T = R cos(angle), where P(R > r) = (1 + r^2 / dof)^(-dof / 2) (Bailey, 1994). The pooled variance
and mean move every round, so the bounds use caps on them.
"""

from libc.math cimport M_PI, cos, exp, expm1, log1p, sqrt

from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.random.samplers cimport exponential
from cbandit.core.state.schema cimport TUNING, Schema
from cbandit.core.state.spread cimport pooled_mean, pooled_variance
from cbandit.policies.shortcuts.thinning cimport NO_THRESHOLD


cdef inline Student widest_posterior(StudentThinning self, Py_ssize_t arm) noexcept nogil:
    """While the caps hold, the arm's posterior has no larger location or scale than this."""
    cdef Student capped = self.posterior(arm, self.variance_cap)
    if self.variance_cap > 0 and not self.stats.count[arm] > 0:
        capped.location = self.mean_cap
    return capped


cdef class StudentThinning(ThinnedPolicy):
    cdef Student posterior(self, Py_ssize_t arm, double pooled) noexcept nogil:
        return Student(0.0, 1.0, 1.0)

    cdef int declare(self, Schema schema) except -1:
        schema.scalar(&self.variance_cap, "variance_cap", TUNING)
        schema.scalar(&self.mean_cap, "mean_cap", TUNING)
        return ThinnedPolicy.declare(self, schema)

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef double threshold = self.threshold, pooled = pooled_variance(&self.stats)
        if not 0.7 * self.variance_cap <= pooled <= self.variance_cap:
            if pooled == 0 or self.variance_cap == 0:
                threshold = NO_THRESHOLD  # Draws have another unit while the variance is 0.
            self.variance_cap = 1.15 * pooled
            self.set_threshold(threshold)
        cdef double room = self.mean_cap - pooled_mean(&self.stats)
        if pooled > 0 and (room < 0 or room * room > self.variance_cap):
            self.mean_cap = pooled_mean(&self.stats) + 0.5 * sqrt(pooled)
            self.sort_arms()
        return ThinnedPolicy.pick(self)

    cdef double tail_bound(self, Py_ssize_t arm) noexcept nogil:
        """Exceeding the threshold takes a large radius and a positive cosine."""
        cdef Student widest = widest_posterior(self, arm)
        cdef double radius = (self.threshold - widest.location) / widest.scale
        if radius < 0.8:
            return 1.0
        return 0.5 * exp(-0.5 * widest.dof * log1p(radius * radius / widest.dof))

    cdef double draw_tail(self, Py_ssize_t arm, double lead) noexcept nogil:
        cdef Student widest = widest_posterior(self, arm)
        cdef Student belief = self.posterior(arm, pooled_variance(&self.stats))
        cdef double least = (self.threshold - widest.location) / widest.scale
        cdef double growth = expm1(2.0 * exponential(&self.rng) / belief.dof)
        cdef double radius = sqrt(least * least + (belief.dof + least * least) * growth)
        if belief.location + belief.scale * radius <= lead:
            return lead
        return belief.location + belief.scale * radius * cos(0.5 * M_PI * rng_uniform(&self.rng))
