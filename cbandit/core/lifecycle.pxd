# Setting a policy up, changing its arms, and copying it. The caller holds the policy's lock.

from cbandit.core.engine.contract cimport Learner

# `reward_range` and `discount` are NO_SUCH_KEYWORD for a policy whose __init__ lacks them.
cdef object NO_SUCH_KEYWORD
cdef int set_up(
    Learner policy, object arms, object seed, object min_probability, object salt,
    object reward_range, object discount, object half_life,
) except -1
cdef dict init_keywords(Learner policy)
cdef dict floor_setting(Learner policy)  # What to add to those for floors that differ by arm.
cdef Learner make_blank(type cls, object arms, dict keywords)
cdef Learner clone(Learner source)  # It has the same generator, and no history.

cdef int add_arm(Learner policy, object label, dict settings) except -1
cdef int remove_arm(Learner policy, Py_ssize_t arm) except -1
cdef int set_arms(Learner policy, object arms, dict settings) except -1
cdef int admit_plainly(Learner policy, Py_ssize_t first) except -1
