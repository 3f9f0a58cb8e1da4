from cbandit.core.policy cimport Policy


cdef class BuiltInPolicy(Policy):
    cdef double horizon  # The number of rounds that it plans for, or 0.

    # Pass NO_SUCH_KEYWORD for a `reward_range` or `discount` that the constructor does not take.
    cdef int set_up(
        self, arms, seed, min_probability, salt, reward_range, discount, half_life
    ) except -1
    cdef int set_horizon(self, horizon) except -1
