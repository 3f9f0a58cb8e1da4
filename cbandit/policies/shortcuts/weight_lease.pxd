# A lease for a policy that draws from a sum tree.

from cbandit.core.engine.lease cimport Lease, limit_uniform, open_lease
from cbandit.core.structures.sumtree cimport sumtree_before, sumtree_total, sumtree_weights
from cbandit.policies.bases.weights cimport WeightPolicy


cdef inline Lease lease_of_weight(WeightPolicy policy, Py_ssize_t arm) noexcept nogil:
    """It covers the words that draw this arm from the tree as it is. The share must not be tiny."""
    cdef Lease lease = open_lease(&policy.stats, arm)
    cdef double per_weight = 1.0 / sumtree_total(&policy.tree)
    cdef double start = per_weight * sumtree_before(&policy.tree, arm)
    limit_uniform(&lease, start, start + per_weight * sumtree_weights(&policy.tree)[arm])
    return lease
