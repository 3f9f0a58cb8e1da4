"""What choose() returns."""

from typing import Generic, NamedTuple, TypeVar

Arm_co = TypeVar("Arm_co", covariant=True)


class Choice(NamedTuple, Generic[Arm_co]):
    """An arm, and the probability with which it was chosen.

    Attributes:
        arm: Its label.
        propensity: The probability, after masks, ties and min_probability.

    Example:
        >>> arm, propensity = cb.Thompson(["a", "b"]).choose()
    """

    arm: Arm_co
    propensity: float
