# Policy's choose() and update() for other Cython code: by position, and without the lock.

from cbandit.core.driver cimport select_among
from cbandit.core.feedback cimport (
    assumed_propensity,
    check_propensity,
    check_reward,
    latest_propensity,
    learn_reward,
    review_lease,
)
from cbandit.core.intrinsics cimport likely, unlikely
from cbandit.core.learner cimport EVERY_ARM, Learner
from cbandit.core.stats cimport is_familiar, stats_count


cdef int refuse_update(Learner policy, Py_ssize_t arm) except -1 nogil


cdef inline int check_update(Learner policy, Py_ssize_t arm, double reward) except -1 nogil:
    if unlikely(<size_t>arm >= <size_t>policy.stats.n_arms or policy.traits.evidence == EVERY_ARM):
        return refuse_update(policy, arm)
    return check_reward(policy, reward, -1)


cdef inline Py_ssize_t choose(Learner policy, double* propensity) except -1 nogil:
    """Select an arm, and write the probability of that choice."""
    return select_among(policy, NULL, 0, propensity)


cdef inline int update(Learner policy, Py_ssize_t arm, double reward) except -1 nogil:
    """Learn from a reward. A policy that needs propensities takes only the latest selection's."""
    if likely(arm == policy.driver.lease.arm) and arm != -1 and is_familiar(&policy.stats, reward):
        policy.driver.latest = -1  # nothing to check, and only the statistics change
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
