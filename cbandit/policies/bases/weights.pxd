from cbandit.core.engine.lease cimport Lease, limit_uniform, open_lease
from cbandit.core.policy cimport Policy
from cbandit.core.structures.sumtree cimport (
    SumTree,
    sumtree_before,
    sumtree_draw,
    sumtree_total,
    sumtree_weights,
)


# Draws arms in proportion to their weights, which it keeps in a sum tree.
cdef class WeightPolicy(Policy):
    cdef SumTree tree

    cdef double weight(self, Py_ssize_t arm) noexcept nogil
    cdef int build_tree(self) except -1 nogil  # after writing every leaf: hides arms, then sums


# Weighs arms by their estimated cumulative loss, which is `loss` + `handicap`.
cdef class LossPolicy(WeightPolicy):
    cdef double* loss
    cdef double* handicap  # what an arm added later started with
    cdef double observed_loss  # the sum of the losses actually seen
    cdef double centred  # 1 once a reward has come from other than plain alternating play
    cdef double recent_loss  # a moving average, over about sqrt(t) rewards
    cdef double baseline, baseline_selections  # `recent_loss` as of that many selections

    cdef double least_loss(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
    cdef double estimate(self, double loss, double propensity) noexcept nogil
    cdef double least_propensity(self) noexcept nogil  # at which one loss is a large step
    cdef void check_plain(self, Py_ssize_t arm, double propensity) noexcept nogil
    cdef void learn_centred(self, Py_ssize_t arm, double loss, double propensity) noexcept nogil


cdef inline Py_ssize_t draw_and_note(WeightPolicy policy) noexcept nogil:
    cdef SumTree* tree = &policy.tree
    cdef Py_ssize_t arm = sumtree_draw(tree, &policy.rng)
    policy.driver.latest_propensity = sumtree_weights(tree)[arm] / sumtree_total(tree)
    return arm


cdef inline Lease lease_of_weight(WeightPolicy policy, Py_ssize_t arm) noexcept nogil:
    """For the words that draw this arm from the tree as it stands. Its share must not be tiny."""
    cdef Lease lease = open_lease(&policy.stats, arm)
    cdef double per_weight = 1.0 / sumtree_total(&policy.tree)
    cdef double start = per_weight * sumtree_before(&policy.tree, arm)
    limit_uniform(&lease, start, start + per_weight * sumtree_weights(&policy.tree)[arm])
    return lease


cdef inline double total_loss(LossPolicy policy, Py_ssize_t arm) noexcept nogil:
    return policy.loss[arm] + policy.handicap[arm]


cdef inline double floored_chance(LossPolicy policy, Py_ssize_t arm) noexcept nogil:
    cdef double floor = policy.driver.floor
    cdef double share = sumtree_weights(&policy.tree)[arm] / sumtree_total(&policy.tree)
    return floor + (1.0 - policy.stats.n_arms * floor) * share


cdef inline double importance_weighted(double loss, double propensity) noexcept nogil:
    """Capped at 1e9, so that one absurd propensity cannot swamp the precision of the sums."""
    return loss * (1.0 / max(propensity, 1e-9))
