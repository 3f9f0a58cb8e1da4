"""Maillard sampling without computing every weight.

The best mean moves every round, and with it every weight. So the tree holds the weights for a
fixed reference just below the best mean. Those are upper bounds, and rejection makes the draw
exact. The reference moves when the best mean falls below it, or when rejections have cost as
much as moving it would.
"""

from libc.math cimport exp

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean
from cbandit.core.engine.mask cimport count_visible, is_hidden, list_visible, scratch_weights
from cbandit.core.engine.weighing cimport weigh_checked
from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.state.decay cimport is_discounted
from cbandit.core.state.schema cimport CACHE, TUNING, Schema
from cbandit.core.structures.running_max cimport running_max_free
from cbandit.core.structures.sumtree cimport (
    sumtree_draw,
    sumtree_set,
    sumtree_total,
    sumtree_weights,
)
from cbandit.policies.bases.builtin cimport BuiltInPolicy
from cbandit.policies.numerics.divergence cimport capped_mean
from cbandit.policies.shortcuts.best_mean cimport leading, leading_refresh, leading_touch
from cbandit.policies.shortcuts.weight_lease cimport lease_of_weight


cdef class RejectionPolicy(WeightPolicy):
    def __dealloc__(self):
        running_max_free(&self.best_mean)

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.visible_means, "visible_means", CACHE)
        schema.scalar(&self.reference, "reference", TUNING, 1.0)
        schema.scalar(&self.margin, "margin", TUNING, 0.01)
        return schema.scalar(&self.rejections, "rejections", TUNING)

    cdef double exponent(self, Py_ssize_t arm, double best) noexcept nogil:
        return 0.0

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return weight_against(self, arm, self.reference)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        if self.total == 0:
            self.total = weigh_checked(
                self, list_visible(self), count_visible(self), scratch_weights(self)
            )
        return weight_against(self, arm, leading(&self.best_mean)) / self.total

    cdef int refresh(self) except -1 nogil:
        self.total = 0.0
        leading_refresh(self, &self.best_mean, self.visible_means)
        return WeightPolicy.refresh(self)

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        cdef double weight = 0.0 if is_hidden(self, arm) else RejectionPolicy.weight(self, arm)
        self.total = 0.0
        leading_touch(self, &self.best_mean, arm)
        if weight != sumtree_weights(&self.tree)[arm]:
            sumtree_set(&self.tree, arm, weight)

    cdef Py_ssize_t pick(self) except -1 nogil:
        if is_discounted(&self.stats):
            return BuiltInPolicy.pick(self)
        cdef double weight, bound, best = leading(&self.best_mean)
        cdef Py_ssize_t arm
        if best < self.reference:
            move_reference(self, best, 2.0 * self.margin)
        while True:
            arm = sumtree_draw(&self.tree, &self.rng)
            weight = weight_against(self, arm, best)
            bound = sumtree_weights(&self.tree)[arm]
            if weight >= 1:
                lease_leader(self, arm)
                return arm
            if not rng_uniform(&self.rng) * bound >= weight:
                return arm
            self.rejections += 1.0
            if self.rejections > self.stats.n_arms + 8:
                if self.margin <= 1e-12:  # The counts are so large that no margin is small enough.
                    return BuiltInPolicy.pick(self)
                move_reference(self, best, 0.5 * self.margin)


cdef inline void lease_leader(RejectionPolicy self, Py_ssize_t arm) noexcept nogil:
    """While it has the best mean, and that is above the reference, the tree stays as it is."""
    cdef Lease lease
    if arm == self.best_mean.top and sumtree_total(&self.tree) < 1.5:
        lease = lease_of_weight(self, arm)
        limit_mean(&lease, &self.stats, max(self.reference, self.best_mean.ceiling), 0.0)
        grant_lease(self, lease)


cdef inline double weight_against(RejectionPolicy self, Py_ssize_t arm, double best) noexcept nogil:
    return 1.0 if capped_mean(&self.stats, arm) >= best else exp(self.exponent(arm, best))


cdef int move_reference(RejectionPolicy self, double best, double margin) except -1 nogil:
    self.margin = min(max(margin, 1e-12), 0.25)
    self.reference = best * (1.0 - self.margin)
    self.rejections = 0.0
    return WeightPolicy.refresh(self)
