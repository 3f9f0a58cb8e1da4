# Learning, for every policy and every caller. Nothing here locks. The `check_` functions raise
# on bad input, naming `row` unless it is negative; the others assume that it has passed them.

from libc.math cimport NAN

from cbandit.core.engine.contract cimport Learner, end_lease
from cbandit.core.engine.lease cimport lease_holds
from cbandit.core.engine.selecting cimport review_untried
from cbandit.core.engine.undo cimport Snapshot
from cbandit.core.inputs.numbers cimport Numbers
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.stats cimport ArmStats, stats_add


cdef int refuse_reward(Learner policy, double reward, Py_ssize_t row) except -1 nogil
cdef int refuse_propensity(double propensity, Py_ssize_t row) except -1 nogil
cdef int check_batch(
    Learner policy, const Py_ssize_t* arms, const Numbers* rewards, const Numbers* propensities,
    Py_ssize_t n,
) except -1 nogil
# The propensity to learn with when the caller gave none: NaN if the policy needs none.
cdef double assumed_propensity(Learner policy, Py_ssize_t arm) except -1 nogil

# Rows whose arm is REMOVED, or any other non-position, are dropped and counted. Given a
# snapshot to go back to, the batch can be interrupted.
cdef int learn_batch(
    Learner policy, const Py_ssize_t* arms, const Numbers* rewards, const Numbers* propensities,
    Py_ssize_t n, Snapshot before,
) except -1 nogil
cdef int learn_every_arm(Learner policy, const double* rewards) except -1 nogil
cdef int revise_reward(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity
) except -1

cdef bint next_reward_changes_all(Learner policy) noexcept nogil  # not only its own arm
cdef void before_reward(Learner policy, Py_ssize_t arm) noexcept nogil
cdef void settle_pending(Learner policy, Py_ssize_t arm, double rewards) noexcept nogil
cdef void wait_for_pending(Learner policy, double rewards) noexcept nogil
cdef void discount_by(Learner policy, double growth) noexcept nogil


cdef inline int check_reward(Learner policy, double reward, Py_ssize_t row) except -1 nogil:
    if unlikely(not policy.stats.low <= reward <= policy.stats.high):
        return refuse_reward(policy, reward, row)
    return 0


cdef inline int check_propensity(double propensity, Py_ssize_t row) except -1 nogil:
    if unlikely(not 0 < propensity <= 1):
        return refuse_propensity(propensity, row)
    return 0


cdef inline double latest_propensity(Learner policy) noexcept nogil:
    """The propensity of the selection just made, if the policy needs one; otherwise NaN."""
    return policy.driver.latest_propensity if policy.traits.needs_propensity else NAN


cdef inline int learn_reward(
    Learner policy, Py_ssize_t arm, double reward, double propensity
) except -1 nogil:
    """Learn from one reward. `propensity` may be NaN unless the policy needs it."""
    if unlikely(
        (policy.driver.latest != arm and policy.driver.latest >= 0)
        or policy.stats.n_pending > 0 or policy.stats.growth > 1
    ):
        before_reward(policy, arm)
    else:
        policy.driver.latest = -1
    if policy.driver.lease.arm != arm:
        end_lease(policy)
    learn_in_turn(policy, arm, reward, propensity)
    if unlikely(policy.driver.n_untried > 0):
        review_untried(policy, arm)
    return 0


cdef inline int learn_in_turn(
    Learner policy, Py_ssize_t arm, double reward, double propensity
) except -1 nogil:
    """All that is needed right after pick_by_rule, with nothing pending and no discount."""
    stats_add(&policy.stats, arm, reward)
    if policy.driver.lease.arm >= 0:
        if reward >= policy.driver.lease.least_reward:
            review_lease(policy, arm)
            return 0
        policy.driver.lease.arm = -1
    if policy.traits.learns:
        policy.learn(arm, reward, propensity)
        if policy.traits.learn_touches:
            return 0
    if not policy.driver.stale:
        policy.touch(arm)
    return 0


cdef inline void review_lease(Learner policy, Py_ssize_t arm) noexcept nogil:
    """After a reward for the leased arm."""
    cdef ArmStats* stats = &policy.stats
    if not lease_holds(&policy.driver.lease, stats.count[arm], stats.mean[arm]):
        end_lease(policy)
