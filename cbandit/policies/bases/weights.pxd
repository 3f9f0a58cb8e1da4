from cbandit.core.structures.sumtree cimport SumTree, sumtree_total, sumtree_weights
from cbandit.policies.bases.builtin cimport BuiltInPolicy


# Draws arms in proportion to their weights, which it keeps in a sum tree.
cdef class WeightPolicy(BuiltInPolicy):
    cdef SumTree tree

    cdef double weight(self, Py_ssize_t arm) noexcept nogil
    cdef int build_tree(self) except -1 nogil  # Call after writing every weight.


cdef inline double share_in_tree(WeightPolicy policy, Py_ssize_t arm) noexcept nogil:
    return sumtree_weights(&policy.tree)[arm] / sumtree_total(&policy.tree)
