"""What choose() returns."""

from typing import Any, NamedTuple


class Choice(NamedTuple):
    """An arm, and the probability with which it was chosen."""

    arm: Any
    propensity: float
