# Keeping a policy's caches, and its lease, in step with its state.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport Engine, engine_of
from cbandit.core.engine.lease cimport Lease
from cbandit.core.engine.mask cimport hidden_arms
from cbandit.core.engine.untried cimport review_untried
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.decay cimport is_discounted

cdef enum:
    REPAIR_COST = 16  # Repairing one arm's caches costs as much as rebuilding this many.


cdef inline bint is_stale(Learner policy) noexcept nogil:
    return engine_of(policy).stale


cdef inline void set_stale(Learner policy, bint stale) noexcept nogil:
    """For a hook that has outdated all of its policy's caches, or has rebuilt them itself."""
    engine_of(policy).stale = stale


cdef inline void invalidate(Learner policy) noexcept nogil:
    """Say that any arm may have changed."""
    cdef Engine* engine = engine_of(policy)
    engine.stale, engine.lease.arm, engine.floors_summed = True, -1, False
    engine.n_untried = -1 if policy.traits.trial_pulls > 0 else 0


cdef inline void grant_lease(Learner policy, Lease lease) noexcept nogil:
    """For `pick`. None is granted where a round takes more than the rule and the statistics, so
    that leased rounds need not look."""
    if not (
        policy.stats.n_pending > 0 or is_discounted(&policy.stats)
        or policy.traits.has_floor or hidden_arms(policy)
    ):
        engine_of(policy).lease = lease


cdef inline void end_lease(Learner policy) noexcept nogil:
    """The caches have missed the leased rounds. If `learn` repairs them, those were rounds that
    it would have ignored."""
    cdef Py_ssize_t arm = engine_of(policy).lease.arm
    if arm >= 0:
        engine_of(policy).lease.arm = -1
        if not policy.traits.learn_repairs:
            policy.touch(arm)


cdef inline int prepare(Learner policy) except -1 nogil:
    """Make the policy's caches current."""
    end_lease(policy)
    if unlikely(is_stale(policy)):
        policy.refresh()
        set_stale(policy, False)
    return 0


cdef inline void arm_changed(Learner policy, Py_ssize_t arm) noexcept nogil:
    end_lease(policy)
    review_untried(policy, arm)
    if not is_stale(policy):
        policy.touch(arm)
