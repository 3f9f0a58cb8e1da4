"""The bases of the policies that draw an arm in proportion to a weight."""

from libc.math cimport INFINITY

from cbandit.core.driver cimport arms_changed
from cbandit.core.learner cimport is_hidden
from cbandit.core.stats cimport to_unit
from cbandit.core.sumtree cimport (
    sumtree_build,
    sumtree_free,
    sumtree_resize,
    sumtree_set,
)
from cbandit.core.table cimport SETTING, SUMMED, Schema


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

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        """A new arm starts level with the leader: it is tried at once, and must earn its place."""
        Policy.admit(self, arm, settings)
        self.handicap[arm] = self.least_loss(NULL, arm)
        return 0

    cdef int amend(self, Py_ssize_t arm, double old, double new, double propensity) except -1:
        cdef double change = to_unit(&self.stats, old) - to_unit(&self.stats, new)
        self.loss[arm] += self.estimate(change, propensity)
        self.observed_loss += change
        return 0

    cdef int age(self, double factor) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.stats.n_arms):
            self.loss[arm] *= factor
            self.handicap[arm] *= factor
        return 0

    cdef void offered(self, const Py_ssize_t* arms, Py_ssize_t n, double times) noexcept nogil:
        """An arm that was left out accrues no loss, so a bad arm that is rarely available would
        come to look best. It is charged the mean loss so far; or, which is the same and cheaper,
        the others are credited with it. The mean is per selection, since selections that are
        never rewarded cost the available arms nothing either."""
        cdef Py_ssize_t i
        cdef double credit = (
            times * self.observed_loss / max(self.stats.rounds, self.driver.selections, 1.0)
        )
        if not self.traits.needs_propensity:
            return
        for i in range(n):
            self.loss[arms[i]] -= credit
        arms_changed(self, arms, n)
