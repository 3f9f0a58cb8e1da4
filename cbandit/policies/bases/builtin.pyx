"""What the built-in policies' constructors have in common."""

cimport cbandit.core.lifecycle as lifecycle
from cbandit.core.inputs.checks cimport whole


cdef class BuiltInPolicy(Policy):
    def __init__(self):
        raise TypeError(f"{type(self).__name__} is only a base of the built-in policies")

    cdef int set_up(
        self, arms, seed, min_probability, salt, reward_range, discount, half_life
    ) except -1:
        if reward_range is None:
            raise ValueError(
                f"{type(self).__name__} assumes bounded rewards: "
                "give reward_range=(lowest, highest)"
            )
        lifecycle.set_up(self, arms, seed, min_probability, salt, reward_range, discount, half_life)
        self.traits.built_in = True
        return 0

    cdef int set_horizon(self, horizon) except -1:
        if horizon is not None:
            self.horizon = whole("horizon", horizon, 1, 1_000_000_000_000_000)
        return 0
