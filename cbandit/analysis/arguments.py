"""Checks on the arguments that the analysis functions share."""

from typing import Any

from cbandit.analysis.bounds import Interval
from cbandit.core.contextual import ContextualPolicy
from cbandit.core.inputs.checks import pair, real

LARGEST_REWARD = 1e100
RANGE_REMEDY = "pass reward_range=(low, high), the least and the most that a reward could be"
ONLY_ZEROS = (
    "every reward is 0, so the log does not show how large one can be; the upper ends of the "
    "intervals hold only if that is at most 1."
)


def checked_level(level: float) -> float:
    level = real("level", level)
    if not 0 < level < 1:
        raise ValueError(f"level must be above 0 and below 1, such as 0.95, not {level:g}")
    return level


def require_contexts(policy: object, contexts: object) -> None:
    if contexts is None and isinstance(policy, ContextualPolicy):
        raise TypeError(
            f"{type(policy).__name__} chooses by context: pass contexts=, a table or a 2-D array "
            "with a row for each row of the log"
        )


def checked_range(reward_range: tuple[float, float] | None, settings: dict[str, Any]) -> Interval:
    """The range given, or else the one in a policy's settings, or else [0, 1]."""
    if reward_range is None:
        reward_range = settings.get("reward_range") or (0.0, 1.0)
    low, high = pair("reward_range", reward_range)
    if not -LARGEST_REWARD <= low < high <= LARGEST_REWARD:
        raise ValueError(
            f"reward_range must be (low, high) with low < high, both within {LARGEST_REWARD:g} "
            f"of zero, not ({low:g}, {high:g})"
        )
    return Interval(low, high)
