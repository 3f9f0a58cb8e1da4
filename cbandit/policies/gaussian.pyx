"""Thompson sampling for rewards of unknown mean and variance.

An arm's posterior is mean + sqrt(variance / n) T, with T a Student t on n - 1 degrees of
freedom. The variance is the arm's own, but never less than that of all rewards together. Nothing
depends on the rewards' unit or offset.

An arm whose rewards are all equal (no purchase yet) has shown nothing about its scale, so it keeps
at most 2 degrees of freedom. Its chance then falls like 1 / n, and its pulls grow like sqrt(t).

For thinning, T = R cos(angle), where P(R > r) = (1 + r^2 / dof)^(-dof / 2) (Bailey, 1994). The
pooled variance and mean move every round, so the bounds use caps on them.
"""

from libc.math cimport M_PI, cos, exp, expm1, log1p, sqrt

from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.random.samplers cimport exponential, student
from cbandit.core.state.stats cimport unscaled
from cbandit.core.state.table cimport LOCAL, SUMMED, Schema
from cbandit.policies.bases.builtin cimport set_up_unbounded
from cbandit.policies.bases.sampling cimport NO_THRESHOLD, SamplingPolicy
from cbandit.policies.numerics.quadrature cimport student_win_chances


ctypedef struct Posterior:
    double location, scale, dof


cdef class GaussianThompson(SamplingPolicy):
    """Thompson sampling for any finite rewards, such as revenue, in any unit.

    It plays each arm twice, then the largest draw from the Student-t posteriors of the means.
    """

    cdef double variance_cap, mean_cap
    cdef double least_pulls  # A draw is never wider than that of an arm with this many.

    def __init__(self, arms, *, seed=None, min_probability=0.0, discount=1.0):
        set_up_unbounded(self, arms, seed, min_probability, discount)
        self.traits.trial_pulls = 1.0 if self.stats.growth > 1 else 2.0

    def probability_best(self):
        """The posterior probability that each arm has the highest mean.

        It is not a stopping rule: to ask repeatedly whether a test is settled, use winner().
        """
        return self.best_array()

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.stats.spread, "spread", SUMMED)
        schema.scalar(&self.variance_cap, "variance_cap", LOCAL)
        schema.scalar(&self.mean_cap, "mean_cap", LOCAL)
        return SamplingPolicy.declare(self, schema)

    cdef inline double pooled_variance(self) noexcept nogil:
        return self.stats.pooled_spread / self.stats.weight if self.stats.weight > 0 else 0.0

    cdef inline double pooled_mean(self) noexcept nogil:
        return self.stats.pooled_total / self.stats.weight

    cdef int refresh(self) except -1 nogil:
        """A memory of under 30 rewards an arm cannot pay for relearning every arm that it forgets.
        Draws are then narrowed until the K forgotten arms, whose tails are Cauchy's, together win
        a small share of rounds. The narrowing fades quickly with a longer memory."""
        cdef double crowding = min(30.0 * self.stats.n_arms * (1.0 - self.driver.discount), 1.0)
        self.least_pulls = (3.0 * self.stats.n_arms * crowding ** 2) ** 2
        return SamplingPolicy.refresh(self)

    cdef inline Posterior posterior(
        self, Py_ssize_t arm, double pooled, bint narrowed=True
    ) noexcept nogil:
        """An arm still waiting for its second reward is treated as if it had two; and for its
        first, as if they had the pooled mean."""
        cdef double n = max(unscaled(&self.stats, self.stats.count[arm]), 2.0)
        if not pooled > 0:  # all rewards are equal, and any unit is as good as another
            return Posterior(0.0, sqrt(1.0 / n), n - 1.0)
        cdef double own = self.stats.spread[arm] / (self.stats.scale * (n - 1.0))
        cdef double mean = self.stats.mean[arm] if self.stats.count[arm] > 0 else self.pooled_mean()
        cdef bint varied = own > 1e-24 * mean * mean  # Rounding leaves less than this.
        cdef double pulls = max(n, self.least_pulls) if narrowed else n
        cdef double dof = n - 1.0 if varied else min(n - 1.0, 2.0)
        return Posterior(mean, sqrt(max(own, pooled) / pulls), dof)

    cdef inline Posterior widest(self, Py_ssize_t arm) noexcept nogil:
        """While the caps hold, the arm's posterior has no larger location or scale than this."""
        cdef Posterior capped = self.posterior(arm, self.variance_cap)
        if self.variance_cap > 0 and not self.stats.count[arm] > 0:
            capped.location = self.mean_cap
        return capped

    cdef double draw(self, Py_ssize_t arm) noexcept nogil:
        cdef Posterior belief = self.posterior(arm, self.pooled_variance())
        return belief.location + belief.scale * student(&self.rng, belief.dof)

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef double threshold = self.threshold, pooled = self.pooled_variance()
        if not 0.7 * self.variance_cap <= pooled <= self.variance_cap:
            if pooled == 0 or self.variance_cap == 0:
                threshold = NO_THRESHOLD  # it was in another unit
            self.variance_cap = 1.15 * pooled
            self.set_threshold(threshold)
        cdef double room = self.mean_cap - self.pooled_mean()
        if pooled > 0 and (room < 0 or room * room > self.variance_cap):
            self.mean_cap = self.pooled_mean() + 0.5 * sqrt(pooled)
            self.sort_arms()
        return SamplingPolicy.pick(self)

    cdef double tail_bound(self, Py_ssize_t arm) noexcept nogil:
        """Exceeding the threshold takes a large radius and a positive cosine."""
        cdef Posterior widest = self.widest(arm)
        cdef double radius = (self.threshold - widest.location) / widest.scale
        if radius < 0.8:
            return 1.0
        return 0.5 * exp(-0.5 * widest.dof * log1p(radius * radius / widest.dof))

    cdef double draw_tail(self, Py_ssize_t arm, double lead) noexcept nogil:
        cdef Posterior widest = self.widest(arm)
        cdef Posterior belief = self.posterior(arm, self.pooled_variance())
        cdef double least = (self.threshold - widest.location) / widest.scale
        cdef double growth = expm1(2.0 * exponential(&self.rng) / belief.dof)
        cdef double radius = sqrt(least * least + (belief.dof + least * least) * growth)
        if belief.location + belief.scale * radius <= lead:
            return lead
        return belief.location + belief.scale * radius * cos(0.5 * M_PI * rng_uniform(&self.rng))

    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i
        cdef Posterior belief
        for i in range(n):
            belief = self.posterior(arms[i], self.pooled_variance(), as_drawn)
            work[i], work[n + i], work[2 * n + i] = belief.location, belief.scale, belief.dof
        return student_win_chances(work, work + n, work + 2 * n, n, out)
