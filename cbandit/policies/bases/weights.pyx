"""The base of the policies that draw an arm in proportion to a weight."""

from cbandit.core.engine.mask cimport hidden_arms, is_hidden
from cbandit.core.structures.sumtree cimport (
    sumtree_build,
    sumtree_draw,
    sumtree_free,
    sumtree_resize,
    sumtree_set,
)


cdef class WeightPolicy(BuiltInPolicy):
    def __dealloc__(self):
        sumtree_free(&self.tree)

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return 1.0

    cdef int build_tree(self) except -1 nogil:
        cdef Py_ssize_t arm
        if hidden_arms(self):
            for arm in range(self.stats.n_arms):
                if is_hidden(self, arm):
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
        return share_in_tree(self, arm)
