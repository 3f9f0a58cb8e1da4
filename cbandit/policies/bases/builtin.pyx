"""What the built-in policies' constructors have in common."""

from cbandit.core.inputs.checks cimport whole
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD, set_up

LEAST_PULLS = 1e-200


cdef int set_up_bounded(
    Policy policy, object arms, object seed, object min_probability, object reward_range,
    object discount,
) except -1:
    if reward_range is None:
        raise ValueError(
            f"{type(policy).__name__} assumes bounded rewards: give reward_range=(lowest, highest)"
        )
    set_up(policy, arms, seed, min_probability, reward_range, discount)
    policy.traits.built_in = True
    return 0


cdef int set_up_unbounded(
    Policy policy, object arms, object seed, object min_probability, object discount
) except -1:
    return set_up_bounded(policy, arms, seed, min_probability, NO_SUCH_KEYWORD, discount)


cdef double checked_horizon(object horizon) except -1:
    """0 for None."""
    return 0 if horizon is None else whole("horizon", horizon, 1, 1_000_000_000_000_000)
