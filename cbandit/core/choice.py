"""What choose() returns."""

from typing import Generic, NamedTuple, TypeVar

Arm_co = TypeVar("Arm_co", covariant=True)


class Choice(NamedTuple, Generic[Arm_co]):
    """An arm, and the probability with which it was chosen."""

    arm: Arm_co
    propensity: float
