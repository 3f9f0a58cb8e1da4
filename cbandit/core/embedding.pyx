"""Policy's calls for other Cython code: by position, and without the lock."""

from libc.math cimport NAN

cimport cbandit.core.engine.selecting as selecting
cimport cbandit.core.locking as locking
cimport cbandit.core.state.decay as decay
from cbandit.core.engine.clock cimport check_time, keep_time, read_clock
from cbandit.core.engine.contract cimport EVERY_ARM
from cbandit.core.engine.learning cimport (
    check_propensity,
    check_reward,
    check_single_rewards,
    learn_every_arm,
    learn_reward,
    learn_reward_at,
)
from cbandit.core.engine.pending cimport assumed_propensity, latest_propensity
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.random.samplers cimport beta, binomial, exponential, gamma, normal


cdef int lock_policy(Learner policy) except -1:
    return locking.lock_policy(policy)


cdef void unlock_policy(Learner policy) noexcept:
    locking.unlock_policy(policy)


cdef Py_ssize_t select(Policy policy) except -1 nogil:
    keep_time(policy)
    return selecting.select_arm(policy)


cdef Py_ssize_t choose(Policy policy, double* propensity) except -1 nogil:
    keep_time(policy)
    return selecting.select_among(policy, NULL, 0, propensity)


cdef Py_ssize_t select_among(
    Policy policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity
) except -1 nogil:
    keep_time(policy)
    return selecting.select_among(policy, arms, n, propensity)


cdef int refuse_update(Learner policy, Py_ssize_t arm) except -1 nogil:
    with gil:
        check_single_rewards(policy)
        raise IndexError(f"there is no position {arm}: the policy has {policy.stats.n_arms} arms")


cdef inline int check_update(Learner policy, Py_ssize_t arm, double reward) except -1 nogil:
    if unlikely(<size_t>arm >= <size_t>policy.stats.n_arms or policy.traits.evidence == EVERY_ARM):
        return refuse_update(policy, arm)
    keep_time(policy)
    return check_reward(policy, reward, -1)


cdef int update(Policy policy, Py_ssize_t arm, double reward) except -1 nogil:
    """A policy that needs propensities takes only the reward of its latest selection."""
    check_update(policy, arm, reward)
    if policy.traits.needs_propensity:
        assumed_propensity(policy, arm)
    return learn_reward(policy, arm, reward, latest_propensity(policy))


cdef int update_with(
    Policy policy, Py_ssize_t arm, double reward, double propensity
) except -1 nogil:
    check_update(policy, arm, reward)
    check_propensity(propensity, -1)
    return learn_reward(policy, arm, reward, propensity)


cdef int update_at(
    Policy policy, Py_ssize_t arm, double reward, double propensity, double time
) except -1 nogil:
    check_update(policy, arm, reward)
    check_propensity(propensity, -1)
    check_time(policy, time, read_clock(policy), -1)
    return learn_reward_at(policy, arm, reward, propensity, time)


cdef int update_all(Policy policy, const double* rewards) except -1 nogil:
    return learn_every_arm(policy, rewards)


cdef Py_ssize_t select_for(ContextualPolicy policy, const double* context) except -1 nogil:
    return choose_for(policy, context, NULL, 0, NULL)


cdef Py_ssize_t choose_for(
    ContextualPolicy policy, const double* context, const Py_ssize_t* arms, Py_ssize_t n,
    double* propensity,
) except -1 nogil:
    keep_time(policy)
    policy.see_checked(context)
    return selecting.select_among(policy, arms, n, propensity)


cdef int update_for(
    ContextualPolicy policy, Py_ssize_t arm, double reward, const double* context
) except -1 nogil:
    check_update(policy, arm, reward)
    policy.see_checked(context)
    return learn_reward(policy, arm, reward, NAN)


cdef double elapsed(const ArmStats* stats) noexcept nogil:
    return decay.elapsed(stats)


cdef double rng_normal(Rng* rng) noexcept nogil:
    return normal(rng)


cdef double rng_exponential(Rng* rng) noexcept nogil:
    return exponential(rng)


cdef double rng_gamma(Rng* rng, double shape) noexcept nogil:
    return gamma(rng, shape)


cdef double rng_beta(Rng* rng, double a, double b) noexcept nogil:
    return beta(rng, a, b)


cdef int64_t rng_binomial(Rng* rng, int64_t trials, double chance) noexcept nogil:
    return binomial(rng, trials, chance)
