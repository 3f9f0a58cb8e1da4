from cbandit.core.policy cimport Policy


cdef int set_up_bounded(
    Policy policy, object arms, object seed, object min_probability, object reward_range,
    object discount,
) except -1
cdef int set_up_unbounded(
    Policy policy, object arms, object seed, object min_probability, object discount
) except -1
cdef double checked_horizon(object horizon) except -1

cdef double LEAST_PULLS  # in place of 0, it keeps an untried arm's index finite
