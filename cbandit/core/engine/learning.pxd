# Learning, for every policy and every caller. Nothing here locks. The `check_` functions raise
# on bad input, naming `row` unless it is negative; the others assume that it has passed them.

from cbandit.core.engine.caches cimport end_lease, is_stale
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.engine.lateness cimport withholds
from cbandit.core.engine.lease cimport Lease, lease_holds
from cbandit.core.engine.pending cimport answer_one
from cbandit.core.engine.periods cimport keep_periods
from cbandit.core.engine.undo cimport Snapshot
from cbandit.core.engine.untried cimport update_untried
from cbandit.core.inputs.numbers cimport Numbers
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.accumulate cimport stats_add
from cbandit.core.state.decay cimport is_discounted


cdef int refuse_reward(Learner policy, double reward, Py_ssize_t row) except -1 nogil
cdef int refuse_propensity(double propensity, Py_ssize_t row) except -1 nogil
cdef int check_batch(
    Learner policy, const Py_ssize_t* arms, const Numbers* rewards, const Numbers* propensities,
    Py_ssize_t n,
) except -1 nogil
cdef int check_single_rewards(Learner policy) except -1

# Rows whose arm is REMOVED, or any other non-position, are dropped and counted. Given a
# snapshot to go back to, the batch can be interrupted. A time of NaN stands for now, as does NULL.
# `contexts` are coded rows, or NULL for a policy that takes none.
cdef int learn_batch(
    Learner policy, const Py_ssize_t* arms, const Numbers* rewards, const Numbers* propensities,
    const double* times, const double* contexts, Py_ssize_t n, Snapshot before,
) except -1 nogil
cdef int learn_every_arm(Learner policy, const double* rewards) except -1 nogil
cdef int revise_reward(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity, double time,
    bint shared,
) except -1 nogil
cdef void learn_lag(Learner policy, double old, double time) noexcept nogil
cdef int learn_reward_at(
    Learner policy, Py_ssize_t arm, double reward, double propensity, double time
) except -1 nogil
cdef void learn_timed(
    Learner policy, Py_ssize_t arm, double reward, double weight, double age
) noexcept nogil
cdef void discount_by(Learner policy, double rewards) noexcept nogil


cdef inline int check_reward(Learner policy, double reward, Py_ssize_t row) except -1 nogil:
    if unlikely(not policy.stats.low <= reward <= policy.stats.high):
        return refuse_reward(policy, reward, row)
    return 0


cdef inline int check_propensity(double propensity, Py_ssize_t row) except -1 nogil:
    if unlikely(not 0 < propensity <= 1):
        return refuse_propensity(propensity, row)
    return 0


cdef inline int learn_reward(
    Learner policy, Py_ssize_t arm, double reward, double propensity
) except -1 nogil:
    """Learn from one reward. `propensity` may be NaN unless the policy needs it."""
    keep_periods(policy)
    answer_one(policy, arm)
    if unlikely(withholds(policy)):
        learn_timed(policy, arm, reward, 1.0, 0.0)
        return 0
    if unlikely(is_discounted(&policy.stats)):
        discount_by(policy, 1.0)
    if engine_of(policy).lease.arm != arm:
        end_lease(policy)
    learn_in_turn(policy, arm, reward, propensity)
    if unlikely(engine_of(policy).n_untried > 0):
        update_untried(policy, arm)
    return 0


cdef inline int learn_in_turn(
    Learner policy, Py_ssize_t arm, double reward, double propensity
) except -1 nogil:
    """Update the statistics, the lease and the caches. Right after pick_by_rule, with nothing
    pending and no discount, a reward needs nothing else."""
    cdef Lease* lease = &engine_of(policy).lease
    stats_add(&policy.stats, arm, reward)
    if lease.arm >= 0:
        if reward >= lease.least_reward:
            if not lease_holds(lease, policy.stats.count[arm], policy.stats.mean[arm]):
                end_lease(policy)
            return 0
        lease.arm = -1
    if policy.traits.learns:
        policy.learn(arm, reward, propensity)
        if policy.traits.learn_repairs:
            return 0
    if not is_stale(policy):
        policy.touch(arm)
    return 0
