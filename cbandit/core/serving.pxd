# The bodies of the methods that select and learn, for policies with and without a context. The
# caller holds the policy's lock. `contexts` is a matrix of coded rows, or None.

from libc.math cimport NAN

from cbandit.core.engine.clock cimport checked_time
from cbandit.core.engine.contract cimport EVERY_ARM, Learner
from cbandit.core.engine.learning cimport (
    check_propensity,
    check_reward,
    check_single_rewards,
    learn_reward,
    learn_reward_at,
)
from cbandit.core.engine.pending cimport assumed_propensity, latest_arm
from cbandit.core.history.held cimport look_up_shared
from cbandit.core.inputs.checks cimport as_double
from cbandit.core.inputs.labels cimport Labels, quick_position


cdef object make_choice(object arm, double propensity)
cdef Py_ssize_t select_given(Learner policy, object among, object key, double* propensity) except -1
cdef tuple select_arrays(
    Learner policy, Py_ssize_t draws, object among, object contexts, bint distinct,
    bint with_propensities,
)
cdef list choose_top(Learner policy, Py_ssize_t draws, object among)
cdef object probability_array(Learner policy, object among, object contexts)
cdef object allocation_array(Learner twin, Py_ssize_t draws)
cdef int update_from_arrays(
    Learner policy, object arms, object rewards, object propensities, object at, object contexts
) except -1
cdef int update_or_undo(Learner policy, Py_ssize_t arm, double reward, double chance) except -1
cdef int update_from_row(Learner policy, object rewards) except -1
cdef int revise_one(
    Learner policy, object arm, double old, double new, double chance, object at
) except -1
cdef int set_aside(Learner policy, Py_ssize_t position, tuple row) except -1
cdef object best_label(Learner policy, object values)


cdef inline bint learning_can_fail(Learner policy) noexcept:
    return not policy.traits.built_in and policy.traits.learns


cdef inline double given_propensity(object propensity) except -1:
    if propensity is None:
        return NAN
    cdef double value = as_double("propensity", propensity)
    check_propensity(value, -1)
    return value


cdef inline int update_one(
    Learner policy, object arm, double reward, double chance, object at
) except -1:
    cdef double time = NAN
    if at is not None:
        time = checked_time(policy, at)
    if policy.traits.evidence == EVERY_ARM:
        check_single_rewards(policy)
    cdef Py_ssize_t position = quick_position(<Labels>policy.labels, arm, latest_arm(policy))
    if position < 0:
        position = look_up_shared(policy, arm)
    check_reward(policy, reward, -1)
    if position < 0:
        return set_aside(policy, position, (arm, reward, chance, NAN, time))
    if policy.traits.needs_propensity and chance != chance:
        chance = assumed_propensity(policy, position)
    if learning_can_fail(policy):
        return update_or_undo(policy, position, reward, chance)
    if at is None:
        return learn_reward(policy, position, reward, chance)
    return learn_reward_at(policy, position, reward, chance, time)
