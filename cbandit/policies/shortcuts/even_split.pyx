"""A fixed split in O(log K), or in O(1) if it is even."""

from cbandit.core.engine.mask cimport any_visible, count_visible, is_hidden
from cbandit.core.structures.sumtree cimport sumtree_total, sumtree_weights


cdef inline bint is_uniform(EvenSplit self) noexcept nogil:
    return self.even or not sumtree_total(&self.tree) > 0


cdef class EvenSplit(WeightPolicy):
    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        cdef double first = self.weight(0)
        self.even = True
        for arm in range(self.stats.n_arms):
            self.even = self.even and self.weight(arm) == first
        return 0 if self.even else WeightPolicy.refresh(self)

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        """Rewards change nothing; only hiding an arm and showing it again do."""
        if not self.even and (is_hidden(self, arm) or sumtree_weights(&self.tree)[arm] == 0):
            WeightPolicy.touch(self, arm)

    cdef Py_ssize_t pick(self) except -1 nogil:
        return any_visible(self) if is_uniform(self) else WeightPolicy.pick(self)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        return 1.0 / count_visible(self) if is_uniform(self) else WeightPolicy.chance(self, arm)
