# Policy's choose() and update() for other Cython code: by position, and without the lock.

from cbandit.core.engine.contract cimport EVERY_ARM, Learner
from cbandit.core.engine.learning cimport (
    assumed_propensity,
    check_propensity,
    check_reward,
    latest_propensity,
    learn_reward,
    review_lease,
)
from cbandit.core.engine.selecting cimport select_among
from cbandit.core.native.intrinsics cimport likely, unlikely
from cbandit.core.state.stats cimport stats_count


cdef int refuse_update(Learner policy, Py_ssize_t arm) except -1 nogil


cdef inline int check_update(Learner policy, Py_ssize_t arm, double reward) except -1 nogil:
    if unlikely(<size_t>arm >= <size_t>policy.stats.n_arms or policy.traits.evidence == EVERY_ARM):
        return refuse_update(policy, arm)
    return check_reward(policy, reward, -1)


cdef inline bint answers_lease(Learner policy, Py_ssize_t arm, double reward) noexcept nogil:
    """If so there is nothing to check, and only the arm's count and total change."""
    return (
        likely(arm == policy.driver.lease.arm) and likely(arm == policy.driver.latest) and arm != -1
        and likely(reward >= policy.driver.lease.least_reward)
        and likely(reward <= policy.stats.highest)
    )


cdef inline Py_ssize_t choose(Learner policy, double* propensity) except -1 nogil:
    """Select an arm, and write the probability of that choice."""
    return select_among(policy, NULL, 0, propensity)


cdef inline int update(Learner policy, Py_ssize_t arm, double reward) except -1 nogil:
    """Learn from a reward. A policy that needs propensities takes only the latest selection's."""
    if answers_lease(policy, arm, reward):
        policy.driver.latest = -1
        stats_count(&policy.stats, arm, reward, 1.0)
        review_lease(policy, arm)
        return 0
    check_update(policy, arm, reward)
    if policy.traits.needs_propensity:
        assumed_propensity(policy, arm)
    return learn_reward(policy, arm, reward, latest_propensity(policy))


cdef inline int update_with(
    Learner policy, Py_ssize_t arm, double reward, double propensity
) except -1 nogil:
    """Learn from a reward, however late, with the propensity that choose gave."""
    check_update(policy, arm, reward)
    check_propensity(propensity, -1)
    return learn_reward(policy, arm, reward, propensity)
