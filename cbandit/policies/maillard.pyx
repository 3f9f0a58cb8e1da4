"""Maillard sampling: p proportional to exp(-n kl(mean, best mean)).

The best mean moves every round, and with it every weight. So the tree holds the weights for a
fixed reference just below the best mean. Those are upper bounds, and rejection makes the draw
exact. The reference moves when the best mean falls below it, or when rejections have cost as
much as moving it would.
"""

from libc.math cimport exp

from cbandit.core.engine.contract cimport grant_lease, is_hidden, list_visible, weigh_checked
from cbandit.core.engine.lease cimport Lease, limit_mean
from cbandit.core.native.vector cimport kernels
from cbandit.core.policy cimport Policy
from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.state.stats cimport capped_mean, unscaled
from cbandit.core.state.table cimport CACHE, LOCAL, Schema
from cbandit.core.structures.running_max cimport RunningMax, running_max_free
from cbandit.core.structures.sumtree cimport (
    sumtree_draw,
    sumtree_set,
    sumtree_total,
    sumtree_weights,
)
from cbandit.policies.bases.builtin cimport set_up_bounded
from cbandit.policies.bases.weights cimport WeightPolicy, lease_of_weight
from cbandit.policies.numerics.divergence cimport kl_up_to
from cbandit.policies.shortcuts.best_mean cimport leading_mean, leading_refresh, leading_touch


cdef class Maillard(WeightPolicy):
    """Draws an arm with probability proportional to exp(-n kl(mean, best mean)).

    Its regret is close to Thompson sampling's, and its propensities have a closed form.
    """

    cdef RunningMax peak
    cdef double* visible_means
    cdef double total  # of the exact weights; 0 until asked for after a change
    cdef double reference, margin, rejections  # margin: reference = best mean * (1 - margin)

    def __init__(self, arms, *, seed=None, min_probability=0.0, reward_range=(0.0, 1.0),
                 discount=1.0):
        set_up_bounded(self, arms, seed, min_probability, reward_range, discount)
        self.traits.trial_pulls = 1
        self.traits.heeds_pending = self.traits.heeds_only_doubt = True
        self.reference, self.margin = 1.0, 0.01

    def __dealloc__(self):
        running_max_free(&self.peak)

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.visible_means, "visible_means", CACHE)
        schema.scalar(&self.reference, "reference", LOCAL)
        schema.scalar(&self.margin, "margin", LOCAL)
        return schema.scalar(&self.rejections, "rejections", LOCAL)

    cdef inline double exponent(self, Py_ssize_t arm, double best) noexcept nogil:
        cdef double count = unscaled(&self.stats, self.stats.count[arm])
        return -count * kl_up_to(capped_mean(&self.stats, arm), best) if count else 0.0

    cdef inline double weight_against(self, Py_ssize_t arm, double best) noexcept nogil:
        cdef double exponent = self.exponent(arm, best)
        return exp(exponent) if exponent else 1.0

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return self.weight_against(arm, self.reference)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double best = leading_mean(self, &self.peak, arms, n)
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.exponent(arms[i], best)
        kernels().exp(out, n)
        return 0

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        cdef Py_ssize_t n
        if self.total == 0:
            n = list_visible(self)
            self.total = weigh_checked(
                self, self.driver.scratch_arms, n, self.driver.scratch_weights
            )
        return self.weight_against(arm, leading_mean(self, &self.peak, NULL, 0)) / self.total

    cdef int refresh(self) except -1 nogil:
        self.total = 0.0
        leading_refresh(self, &self.peak, self.visible_means)
        return WeightPolicy.refresh(self)

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        cdef double weight = 0.0 if is_hidden(self, arm) else Maillard.weight(self, arm)
        self.total = 0.0
        leading_touch(self, &self.peak, arm)
        if weight != sumtree_weights(&self.tree)[arm]:
            sumtree_set(&self.tree, arm, weight)

    cdef int move_reference(self, double best, double margin) except -1 nogil:
        self.margin = min(max(margin, 1e-12), 0.25)
        self.reference = best * (1.0 - self.margin)
        self.rejections = 0.0
        return WeightPolicy.refresh(self)

    cdef Py_ssize_t pick(self) except -1 nogil:
        if self.stats.growth > 1:  # a discount changes every count each round
            return Policy.pick(self)
        cdef double weight, bound, best = leading_mean(self, &self.peak, NULL, 0)
        cdef Py_ssize_t arm
        if best < self.reference:
            self.move_reference(best, 2.0 * self.margin)
        while True:
            arm = sumtree_draw(&self.tree, &self.rng)
            weight = self.weight_against(arm, best)
            bound = sumtree_weights(&self.tree)[arm]
            if weight >= 1:
                lease_leader(self, arm)
                return arm
            if not rng_uniform(&self.rng) * bound >= weight:
                return arm
            self.rejections += 1.0
            if self.rejections > self.stats.n_arms + 8:
                if self.margin <= 1e-12:  # counts so large that no margin is small enough
                    return Policy.pick(self)
                self.move_reference(best, 0.5 * self.margin)


cdef inline void lease_leader(Maillard self, Py_ssize_t arm) noexcept nogil:
    """While it has the best mean, and that is above the reference, the tree stays as it is."""
    cdef Lease lease
    if arm == self.peak.top and sumtree_total(&self.tree) < 1.5:
        lease = lease_of_weight(self, arm)
        limit_mean(&lease, &self.stats, max(self.reference, self.peak.ceiling), 0.0)
        grant_lease(self, lease)
