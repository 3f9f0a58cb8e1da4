# Selection, for every policy and every caller: the mask, then the probability floor, then
# untried arms, then the policy's own rule. These functions neither lock nor check arguments.

from cbandit.core.engine.contract cimport Learner, end_lease
from cbandit.core.engine.lease cimport draws_within_lease
from cbandit.core.native.intrinsics cimport likely, unlikely


# Select from n arms in increasing order, or from all if `arms` is NULL. Unless `propensity` is
# NULL it receives the probability of the choice.
cdef Py_ssize_t select_among(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity
) except -1 nogil
# The same `draws` times, without repeats if `distinct`. It may reorder `arms`.
cdef int select_batch(
    Learner policy, Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t draws, bint distinct,
    Py_ssize_t* chosen, double* propensities,
) except -1 nogil
# out[arm] = the probability that the next selection is `arm`, for every arm of the policy.
cdef int distribution(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1 nogil
# out[arm] = its share of the next `draws` selections, which it may make: use it on a copy.
cdef int forecast(Learner policy, Py_ssize_t draws, double* out) except -1 nogil

cdef enum:
    REPAIR_COST = 16  # of one arm's caches, in arms of a rebuild

cdef int prepare(Learner policy) except -1 nogil
cdef void count_latest(Learner policy) noexcept nogil
cdef void review_untried(Learner policy, Py_ssize_t arm) noexcept nogil
cdef void arm_changed(Learner policy, Py_ssize_t arm) noexcept nogil
cdef void arms_changed(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
cdef int refuse_pick(Learner policy, Py_ssize_t arm) except -1 nogil


cdef inline bint rule_decides(Learner policy) noexcept nogil:
    """No selection to count as pending, no untried arm and no floor: the usual case."""
    return policy.driver.latest < 0 and policy.driver.n_untried == 0 and not policy.driver.has_floor


cdef inline bint lease_decides(Learner policy) noexcept nogil:
    """If so, this was the pick: it may have drawn from the generator."""
    return likely(policy.driver.lease.arm >= 0) and draws_within_lease(&policy.driver.lease, &policy.rng)


cdef inline Py_ssize_t pick_by_rule(Learner policy) except -1 nogil:
    """When the rule decides and no lease does. Sets driver.latest_propensity, if it is needed."""
    end_lease(policy)
    if unlikely(policy.driver.stale):
        prepare(policy)
    cdef Py_ssize_t arm = policy.pick()
    if unlikely(<size_t>arm >= <size_t>policy.stats.n_arms):
        return refuse_pick(policy, arm)
    if unlikely(policy.traits.needs_propensity > policy.traits.notes_chance):
        policy.driver.latest_propensity = policy.chance(arm)
    return arm


cdef inline Py_ssize_t select_arm(Learner policy) except -1 nogil:
    """Select from all arms."""
    cdef Py_ssize_t arm = policy.driver.lease.arm
    if unlikely(policy.driver.latest >= 0) or not lease_decides(policy):
        if unlikely(not rule_decides(policy)):
            return select_among(policy, NULL, 0, NULL)
        arm = pick_by_rule(policy)
    hold_latest(policy, arm)
    return arm


cdef inline void hold_latest(Learner policy, Py_ssize_t arm) noexcept nogil:
    """A selection counts as pending only if the next call is not its update."""
    policy.driver.latest = arm
    policy.driver.latest_is_pending = False
    policy.driver.selections += 1.0
