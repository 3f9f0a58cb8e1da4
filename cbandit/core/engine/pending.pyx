"""Counting, answering and writing off pending selections."""

from libc.math cimport INFINITY

from cbandit.core.engine.caches cimport arm_changed, invalidate
from cbandit.core.engine.internals cimport Engine
from cbandit.core.engine.lateness cimport withholds
from cbandit.core.engine.untried cimport review_untried
from cbandit.core.inputs.arrays cimport copy_to_array
from cbandit.core.inputs.checks cimport flag, whole
from cbandit.core.native.doubles cimport sum_of
from cbandit.core.state.schema cimport DERIVED, LOCAL, NON_NEGATIVE

import numpy as np

cdef enum:
    LEAST_WAIT = 100  # Rewards between write-offs.


cdef int declare_pending(Learner policy, Schema schema) except -1:
    schema.column(&policy.stats.pending, "pending", LOCAL | NON_NEGATIVE)
    schema.column(&policy.stats.awaited, "awaited", LOCAL | NON_NEGATIVE)
    schema.column(&policy.stats.overdue, "overdue", LOCAL | NON_NEGATIVE)
    schema.scalar(&policy.stats.n_pending, "n_pending", DERIVED)
    schema.scalar(&engine_of(policy).waited, "waited", LOCAL)
    return schema.scalar(&engine_of(policy).latest_propensity, "latest_propensity", LOCAL)


cdef dict pending_record(Learner policy):
    return {"latest": latest_arm(policy), "latest_is_pending": engine_of(policy).latest_is_pending}


cdef int restore_pending(Learner policy, dict record) except -1:
    """Call once the declared fields have been written."""
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        if stats.overdue[arm] > selections_pending(stats, arm):
            raise ValueError("more selections are overdue than pending")
    stats.n_pending = sum_of(stats.pending, stats.n_arms)
    if stats.n_pending > 1e100:
        raise ValueError("the pending selections are impossibly many")
    engine_of(policy).latest = whole("latest", record["latest"], -1, stats.n_arms - 1)
    engine_of(policy).latest_is_pending = flag("latest_is_pending", record["latest_is_pending"])
    return 0


cdef object pending_array(Learner policy):
    pending = copy_to_array(policy.stats.pending, policy.stats.n_arms)
    if withholds(policy):
        pending -= copy_to_array(policy.stats.withheld, policy.stats.n_arms)
    pending = pending.astype(np.int64)
    if latest_arm(policy) >= 0 and not engine_of(policy).latest_is_pending:
        pending[latest_arm(policy)] += 1
    return pending


cdef inline double selections_pending(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """`pending` also counts withheld zeros, which no reward answers and which are never overdue."""
    return stats.pending[arm] - (stats.withheld[arm] if stats.withheld else 0.0)


cdef void count_latest(Learner policy) noexcept nogil:
    cdef Py_ssize_t arm = latest_arm(policy)
    if arm < 0 or engine_of(policy).latest_is_pending:
        return
    engine_of(policy).latest_is_pending = True
    end_lease(policy)
    cdef bint matters = policy.traits.heeds_pending and policy.selection_matters(arm)
    add_pending(&policy.stats, arm, 1.0)
    if matters or not policy.traits.built_in:
        arm_changed(policy, arm)
    else:
        review_untried(policy, arm)


cdef void answer_pending(Learner policy, Py_ssize_t arm, double rewards) noexcept nogil:
    """Rewards for this arm answer its oldest pending selections."""
    cdef ArmStats* stats = &policy.stats
    count_latest(policy)
    if arm == latest_arm(policy):
        engine_of(policy).latest = -1
    stats.overdue[arm] = max(stats.overdue[arm] - rewards, 0.0)
    add_pending(stats, arm, -min(selections_pending(stats, arm), rewards))


cdef void answer_all_pending(Learner policy) noexcept nogil:
    cdef Py_ssize_t arm
    engine_of(policy).latest = -1
    if policy.stats.n_pending > 0:
        for arm in range(policy.stats.n_arms):
            answer_pending(policy, arm, INFINITY)


cdef void withdraw_selections(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept:
    """Take back the last n selections, which no caller will see."""
    cdef Py_ssize_t i
    if n:
        count_latest(policy)
    for i in range(n):
        add_pending(&policy.stats, arms[i], -1.0)


cdef void retire_pending(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept:
    """Call before these arms, in increasing order, leave and the later ones move down."""
    cdef Engine* engine = engine_of(policy)
    cdef Py_ssize_t i
    count_latest(policy)
    for i in reversed(range(n)):
        policy.stats.n_pending -= policy.stats.pending[arms[i]]
        if engine.latest == arms[i]:
            engine.latest = -1
        elif engine.latest > arms[i]:
            engine.latest -= 1


cdef inline double write_off_margin(Learner policy) noexcept nogil:
    return max(policy.stats.n_arms, <Py_ssize_t>LEAST_WAIT)


cdef bint next_reward_writes_off(Learner policy) noexcept nogil:
    return engine_of(policy).waited + 1.0 >= write_off_margin(policy)


cdef void wait_for_pending(Learner policy, double rewards) noexcept nogil:
    """Write off selections whose rewards are not coming, lest they hold an arm back for ever.

    Had rewards come in order, all selections pending at the last write-off would be answered
    once as many rewards have arrived. Those still open a margin after that are dropped. The
    margin of at least K rewards also makes the pass over the arms O(1) a reward.
    """
    cdef Engine* engine = engine_of(policy)
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm
    cdef double awaited = 0.0
    engine.waited = engine.waited + rewards if stats.n_pending > 0 else 0.0
    if engine.waited < write_off_margin(policy):
        return
    for arm in range(stats.n_arms):
        if stats.overdue[arm] > 0:
            add_pending(stats, arm, -stats.overdue[arm])
            invalidate(policy)
        stats.overdue[arm] = selections_pending(stats, arm)
        awaited += stats.overdue[arm]
    engine.waited = -awaited


cdef int demand_propensity(Learner policy) except -1 nogil:
    with gil:
        raise ValueError(
            f"{type(policy).__name__} weighs a reward by the probability with which its arm was "
            "chosen, and cannot tell which selection this one answers: select with choose(), "
            "and pass the propensity that it returns"
        )


cdef double assumed_propensity(Learner policy, Py_ssize_t arm) except -1 nogil:
    """It is known only if the latest selection is this arm's one open selection."""
    cdef double earlier = policy.stats.pending[arm] - engine_of(policy).latest_is_pending
    if policy.traits.needs_propensity and (arm != latest_arm(policy) or earlier > 0):
        return demand_propensity(policy)
    return latest_propensity(policy)
