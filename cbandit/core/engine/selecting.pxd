# Selection, for every policy and every caller: the mask, then the probability floor, then
# untried arms, then the policy's own rule. These functions neither lock nor check arguments.

from libc.stdint cimport uint64_t

from cbandit.core.engine.caches cimport prepare
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.engine.lease cimport Lease, draws_within_lease
from cbandit.core.engine.pending cimport hold_latest, latest_arm, latest_propensity, note_propensity
from cbandit.core.engine.weighing cimport refuse_pick
from cbandit.core.native.intrinsics cimport likely, unlikely


# Select from n arms in increasing order, or from all if `arms` is NULL. Unless `propensity` is
# NULL it receives the probability of the choice.
cdef Py_ssize_t select_among(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity
) except -1 nogil
# The same, but the hash of a key decides instead of the generator.
cdef Py_ssize_t select_by_key(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, uint64_t key, double* propensity
) except -1
# Select `draws` times, without repeats if `distinct`. It may reorder `arms`. Unless
# `contexts` is NULL, it has a coded row for each draw.
cdef int select_batch(
    Learner policy, Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t draws, bint distinct,
    const double* contexts, Py_ssize_t* chosen, double* propensities,
) except -1 nogil
# out[arm] = the probability that the next selection is `arm`, for every arm of the policy.
cdef int distribution(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1 nogil
# out[arm] = its share of the next `draws` selections, which it may make: use it on a copy.
cdef int forecast(Learner policy, Py_ssize_t draws, double* out) except -1 nogil


cdef inline bint rule_decides(Learner policy) noexcept nogil:
    """No selection to count as pending, no untried arm and no floor: the usual case."""
    return (
        latest_arm(policy) < 0 and engine_of(policy).n_untried == 0 and not policy.traits.has_floor
    )


cdef inline bint lease_decides(Learner policy) noexcept nogil:
    """If so, the leased arm is the pick, and the word that `pick` would draw has been drawn."""
    cdef const Lease* lease = &engine_of(policy).lease
    return likely(lease.arm >= 0) and draws_within_lease(lease, &policy.rng)


cdef inline Py_ssize_t pick_by_rule(Learner policy) except -1 nogil:
    """When the rule decides and no lease does. It notes the propensity, if that is needed."""
    prepare(policy)
    note_propensity(policy, 0.0)
    cdef Py_ssize_t arm = policy.pick()
    if unlikely(<size_t>arm >= <size_t>policy.stats.n_arms):
        return refuse_pick(policy, arm)
    if unlikely(policy.traits.needs_propensity and latest_propensity(policy) == 0):
        note_propensity(policy, policy.chance(arm))
    return arm


cdef inline Py_ssize_t select_arm(Learner policy) except -1 nogil:
    """Select from all arms."""
    cdef Py_ssize_t arm = engine_of(policy).lease.arm
    if unlikely(latest_arm(policy) >= 0) or not lease_decides(policy):
        if unlikely(not rule_decides(policy)):
            return select_among(policy, NULL, 0, NULL)
        arm = pick_by_rule(policy)
    hold_latest(policy, arm)
    return arm
