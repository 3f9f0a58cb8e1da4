from libc.math cimport fabs

from cbandit.core.engine.caches cimport is_stale, set_stale
from cbandit.core.engine.floors cimport floor_total, floored
from cbandit.core.native.intrinsics cimport likely, unlikely
from cbandit.policies.bases.weights cimport WeightPolicy, share_in_tree


# Weighs arms by their estimated cumulative loss, which is `loss` + `handicap`.
cdef class LossPolicy(WeightPolicy):
    cdef double* loss
    cdef double* handicap  # What an arm that was added later started with.
    cdef double observed_loss  # The sum of the losses actually seen.
    cdef double centred  # It is 1 once a reward has come from other than plain alternating play.
    cdef double recent_loss  # A moving average, over about sqrt(t) rewards.
    cdef double baseline, baseline_selections  # `recent_loss` as of that many selections.

    # Write every weight as it is after t rounds, and build the tree.
    cdef int refresh_at(self, double t) except -1 nogil
    cdef double estimate(self, double loss, double propensity) noexcept nogil  # In plain play.
    cdef double least_propensity(self) noexcept nogil  # Below this, one loss is a large step.

    cdef double least_loss(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
    cdef void learn_centred(self, Py_ssize_t arm, double loss, double propensity) noexcept nogil


cdef inline double total_loss(LossPolicy policy, Py_ssize_t arm) noexcept nogil:
    return policy.loss[arm] + policy.handicap[arm]


cdef inline double importance_weighted(double loss, double propensity) noexcept nogil:
    """Capped at 1e9, so that one absurd propensity cannot swamp the precision of the sums."""
    return loss * (1.0 / max(propensity, 1e-9))


cdef inline int recall_weights(LossPolicy policy) except -1 nogil:
    """For `learn`: make the tree hold the weights as they were before this reward."""
    if unlikely(is_stale(policy)):
        policy.refresh_at(policy.stats.rounds - 1.0)
        set_stale(policy, False)
    return 0


cdef inline double recalled_chance(LossPolicy policy, Py_ssize_t arm) noexcept nogil:
    cdef double floors = floor_total(policy, NULL, policy.stats.n_arms)
    return floored(policy, arm, floors, share_in_tree(policy, arm))


cdef inline void check_plain(LossPolicy policy, Py_ssize_t arm, double propensity) noexcept nogil:
    """Turn to centred estimates for good, unless the recalled weights gave this propensity."""
    if likely(propensity == share_in_tree(policy, arm) and not policy.traits.has_floor):
        return
    if fabs(recalled_chance(policy, arm) - propensity) > 1e-9 * propensity:
        policy.centred, policy.baseline = True, 0.5
        policy.recent_loss = (policy.observed_loss + 0.5) / policy.stats.rounds
