"""What choose() returns."""

from typing import NamedTuple


class Choice[Arm](NamedTuple):
    """An arm, and the probability with which it was chosen.

    Attributes:
        arm: Its label.
        propensity: The probability, after masks, ties and min_probability.

    Example:
        >>> arm, propensity = cb.Thompson(["a", "b"]).choose()
    """

    arm: Arm
    propensity: float
