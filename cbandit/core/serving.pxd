# The bodies of Policy's methods that take or return arrays. The caller holds the policy's lock.

from cbandit.core.engine.contract cimport Learner


cdef object make_choice(object arm, double propensity)
cdef Py_ssize_t select_given(Learner policy, object among, object key, double* propensity) except -1
cdef tuple select_arrays(
    Learner policy, Py_ssize_t draws, object among, bint distinct, bint with_propensities
)
cdef object probability_array(Learner policy, object among)
cdef object allocation_array(Learner twin, Py_ssize_t draws)
cdef int update_from_arrays(
    Learner policy, object arms, object rewards, object propensities, object at
) except -1
cdef int update_or_undo(Learner policy, Py_ssize_t arm, double reward, double chance) except -1
cdef int update_from_row(Learner policy, object rewards) except -1
cdef object best_label(Learner policy, object values)


cdef inline bint learning_can_fail(Learner policy) noexcept:
    return not policy.traits.built_in and policy.traits.learns
