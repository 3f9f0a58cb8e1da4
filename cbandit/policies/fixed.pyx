"""Fixed: a split that does not learn. The A/B test, the holdout, the baseline."""

from cbandit.core.engine.contract cimport any_visible, count_visible, is_hidden
from cbandit.core.inputs.checks cimport data_of, float_column, is_bare, real_between
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.state.table cimport SETTING, Schema, copy_to_array
from cbandit.core.structures.sumtree cimport sumtree_total, sumtree_weights
from cbandit.policies.bases.builtin cimport set_up_unbounded
from cbandit.policies.bases.weights cimport WeightPolicy

from cbandit.core.inputs.per_arm import in_order


cdef class Fixed(WeightPolicy):
    """Plays each arm in proportion to its weight: a sequence, a mapping by label, or None for
    equal weights. It keeps statistics but does not act on them.

    An arm of weight 0 is played only when nothing else is available.
    """

    cdef double* share
    cdef bint even  # all weights are equal

    def __init__(self, arms, weights=None, *, seed=None, min_probability=0.0):
        set_up_unbounded(self, arms, seed, min_probability, NO_SUCH_KEYWORD)
        cdef Py_ssize_t arm, n = self.stats.n_arms
        for arm in range(n):
            self.share[arm] = 1.0
        if weights is None:
            return
        if not is_bare(weights):
            weights = in_order("weights", weights, self.arms, source=arms)
        weights = float_column("weights", weights)
        if len(weights) != n:
            raise ValueError(f"weights has {len(weights):,} numbers, but there are {n:,} arms")
        cdef const double* given = <double*>data_of(weights)
        for arm in range(n):
            if not 0 <= given[arm] <= 1e100:
                real_between(f"the weight of {self.arms[arm]!r}", given[arm], 0, 1e100)
            self.share[arm] = given[arm]
        if not weights.any():
            raise ValueError("weights are all 0: at least one arm needs a positive weight")

    cdef dict arm_settings(self):
        weights = copy_to_array(self.share, self.stats.n_arms)
        return {"weights": None if (weights == 1).all() else weights.tolist()}

    cdef int declare(self, Schema schema) except -1:
        return schema.column(&self.share, "share", SETTING)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        """Without a weight of its own, a new arm takes the average."""
        cdef Py_ssize_t other
        cdef double total = 0.0
        if "weight" in settings:
            self.share[arm] = real_between("weight", settings.pop("weight"), 0, 1e100)
        else:
            for other in range(arm):
                total += self.share[other]
            self.share[arm] = total / arm
        return WeightPolicy.admit(self, arm, settings)

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return self.share[arm]

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        self.even = True
        for arm in range(self.stats.n_arms):
            self.even = self.even and self.share[arm] == self.share[0]
        return 0 if self.even else WeightPolicy.refresh(self)

    cdef inline bint uniform(self) noexcept nogil:
        return self.even or not sumtree_total(&self.tree) > 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        """Rewards change nothing; only hiding an arm and showing it again do."""
        if not self.even and (is_hidden(self, arm) or sumtree_weights(&self.tree)[arm] == 0):
            WeightPolicy.touch(self, arm)

    cdef Py_ssize_t pick(self) except -1 nogil:
        return any_visible(self) if self.uniform() else WeightPolicy.pick(self)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        return 1.0 / count_visible(self) if self.uniform() else WeightPolicy.chance(self, arm)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef Py_ssize_t i
        cdef double total = 0.0
        for i in range(n):
            total += self.share[arms[i]]
        for i in range(n):
            out[i] = self.share[arms[i]] if total > 0 else 1.0
        return 0
