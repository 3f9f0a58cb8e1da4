"""What the built-in policies' constructors have in common."""

from cbandit.core.checks cimport whole
from cbandit.core.labels cimport REMOVED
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


cdef list per_arm(Policy policy, str name, object values, object default):
    """The entries of a mapping from label to value, in the order of the arms."""
    cdef list ordered = [default] * policy.stats.n_arms
    cdef Py_ssize_t arm
    for label, value in values.items():
        try:
            arm = policy.labels.look_up(label)
        except KeyError:
            arm = REMOVED
        if arm == REMOVED:
            raise ValueError(f"{name} has an entry for {label!r}, which is not one of the arms")
        ordered[arm] = value
    return ordered
