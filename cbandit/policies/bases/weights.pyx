"""The bases of the policies that draw an arm in proportion to a weight.

The textbook estimate of a loss, l / p, suits plain play: one selection from all arms, then its
reward. With masks, top-k or late rewards it has two faults. An arm that is left out accrues no
loss, and so comes to look best; and one loss at a tiny p retires an arm. So from the first reward
that was not drawn from the current distribution, a policy uses the centred estimate
(l - b) / max(p, least), where the baseline b is the recent mean loss. Only differences between arms
matter, so this charges b to every arm that was left out, and its variance is far lower.
"""

from libc.math cimport INFINITY, fabs, sqrt

from cbandit.core.engine.contract cimport is_hidden
from cbandit.core.engine.selecting cimport count_latest
from cbandit.core.state.stats cimport to_unit
from cbandit.core.state.table cimport LOCAL, SETTING, SUMMED, Schema
from cbandit.core.structures.sumtree cimport (
    sumtree_build,
    sumtree_free,
    sumtree_resize,
    sumtree_set,
)


cdef class WeightPolicy(Policy):
    def __dealloc__(self):
        sumtree_free(&self.tree)

    def __init__(self):
        raise TypeError(f"{type(self).__name__} is only a base of the built-in policies")

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return 1.0

    cdef int build_tree(self) except -1 nogil:
        cdef Py_ssize_t arm
        if self.driver.hidden:
            for arm in range(self.stats.n_arms):
                if self.driver.hidden[arm]:
                    sumtree_weights(&self.tree)[arm] = 0.0
        sumtree_build(&self.tree)
        return 0

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        sumtree_resize(&self.tree, self.stats.n_arms)
        for arm in range(self.stats.n_arms):
            sumtree_weights(&self.tree)[arm] = self.weight(arm)
        return self.build_tree()

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        sumtree_set(&self.tree, arm, 0.0 if is_hidden(self, arm) else self.weight(arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        return sumtree_draw(&self.tree, &self.rng)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        return sumtree_weights(&self.tree)[arm] / sumtree_total(&self.tree)


cdef class LossPolicy(WeightPolicy):
    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.loss, "loss", SUMMED)
        schema.column(&self.handicap, "handicap", SETTING)
        schema.scalar(&self.centred, "centred", LOCAL)
        schema.scalar(&self.recent_loss, "recent_loss", LOCAL)
        schema.scalar(&self.baseline, "baseline", LOCAL)
        schema.scalar(&self.baseline_selections, "baseline_selections", LOCAL)
        return schema.scalar(&self.observed_loss, "observed_loss", SUMMED)

    cdef double least_loss(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        """Among these arms, or among the first n visible positions if `arms` is NULL."""
        cdef double least = INFINITY
        cdef Py_ssize_t i
        if arms == NULL and self.driver.hidden == NULL:
            for i in range(n):
                least = min(least, total_loss(self, i))
            return least
        for i in range(n):
            if arms or not is_hidden(self, i):
                least = min(least, total_loss(self, arms[i] if arms else i))
        return least

    cdef double estimate(self, double loss, double propensity) noexcept nogil:
        return importance_weighted(loss, propensity)

    cdef double least_propensity(self) noexcept nogil:
        return 0.0

    cdef void check_plain(self, Py_ssize_t arm, double propensity) noexcept nogil:
        """Turn to centred estimates unless the tree, as it stands, gave this propensity."""
        if fabs(floored_chance(self, arm) - propensity) > 1e-9 * propensity:
            self.centred, self.baseline = True, 0.5
            self.recent_loss = (self.observed_loss + 0.5) / self.stats.rounds

    cdef void learn_centred(self, Py_ssize_t arm, double loss, double propensity) noexcept nogil:
        """The baseline moves only after a selection, so the order of a batch does not matter."""
        if self.baseline_selections != self.driver.selections:
            self.baseline, self.baseline_selections = self.recent_loss, self.driver.selections
        self.loss[arm] += (loss - self.baseline) / capped_propensity(self, propensity)
        self.recent_loss += (loss - self.recent_loss) / baseline_window(self)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        """A new arm starts level with the leader: it is tried at once, and must earn its place."""
        Policy.admit(self, arm, settings)
        self.handicap[arm] = self.least_loss(NULL, arm)
        return 0

    cdef int amend(self, Py_ssize_t arm, double old, double new, double propensity) except -1:
        cdef double change = to_unit(&self.stats, old) - to_unit(&self.stats, new)
        if self.centred:
            count_latest(self)  # The window must not depend on whether a read has counted it.
            self.loss[arm] += change / capped_propensity(self, propensity)
            self.recent_loss += change / baseline_window(self)
        else:
            self.loss[arm] += self.estimate(change, propensity)
        self.observed_loss += change
        return 0

    cdef int age(self, double factor) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.stats.n_arms):
            self.loss[arm] *= factor
            self.handicap[arm] *= factor
        return 0


cdef inline double capped_propensity(LossPolicy policy, double propensity) noexcept nogil:
    return max(propensity, min(policy.least_propensity(), 0.1 / policy.stats.n_arms))


cdef inline double baseline_window(LossPolicy policy) noexcept nogil:
    """It spans the rewards still awaited, which may come sorted by arm."""
    return sqrt(max(policy.stats.rounds, 1.0)) + policy.stats.n_pending
