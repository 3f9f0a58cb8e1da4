"""Intervals and a stopping rule that stay valid however arms are chosen and whenever you look."""

import math

import numpy as np

from cbandit.analysis.arguments import LARGEST_REWARD, RANGE_REMEDY, checked_level, checked_range
from cbandit.analysis.bounds import Interval
from cbandit.analysis.sequences import bound, log_evidence_of_lead
from cbandit.core.base import BasePolicy
from cbandit.core.inputs.checks import real_between
from cbandit.core.policy import Policy


def intervals(
    policy: Policy, level: float = 0.95, *, reward_range: tuple[float, float] | None = None
) -> dict[str | float, Interval]:
    """Confidence intervals for the arms' means, which stay valid however often you look.

    Args:
        policy: Any policy that has learned the rewards. A prior does not count as evidence.
        level: The confidence level, above 0 and below 1.
        reward_range: The least and greatest possible reward. It defaults to the policy's, or to (0,
            1) if its rewards are seen to lie there.

    Returns:
        A dict from arm to `Interval`. With probability `level`, all hold their arm's mean at every
        look. They are infinite while there is no range and no reward but 0.

    Raises:
        TypeError: If the policy is contextual.
        ValueError: If the statistics age or have aged, the rewards do not fit the
            range, or totals leave the range unknown.

    Example:
        >>> policy = cb.Thompson(["red", "blue"])
        >>> policy.add_totals(["red", "blue"], counts=[1000, 1000], sums=[20, 90])
        >>> low, high = cb.intervals(policy)["blue"]
        >>> 0.05 < low < 0.09 < high < 0.15
        True
    """
    level = checked_level(level)
    arms, counts, means, rewards = _read_evidence(_snapshot(policy), reward_range)
    if rewards is None:
        return dict.fromkeys(arms, Interval(-math.inf, math.inf))
    threshold = math.log(len(arms) / (1 - level))
    floor, span = rewards.low, rewards.high - rewards.low
    return {
        arm: Interval(*(floor + span * bound(count, mean, threshold, edge) for edge in (0, 1)))
        for arm, count, mean in zip(arms, counts, means, strict=True)
    }


def winner(
    policy: Policy,
    level: float = 0.95,
    tolerance: float = 0.0,
    *,
    reward_range: tuple[float, float] | None = None,
) -> str | float | None:
    """The best arm once that is settled, else None. Arm 0 is falsy: test with `is not None`.

    However often you ask, the chance of ever being given an arm that another matches or beats by
    `tolerance` (in the rewards' unit) is at most 1 - level. With no tolerance, equally good arms
    never settle. If the arms have values, their means are compared times those.

    Args:
        policy: Any policy that has learned the rewards. A prior does not count as evidence.
        level: The confidence level, above 0 and below 1.
        tolerance: Settle for an arm that is within this much of the best.
        reward_range: The least and greatest possible reward. It defaults to the policy's, or to (0,
            1) if its rewards are seen to lie there.

    Raises:
        TypeError: If the policy is contextual.
        ValueError: If the statistics age or have aged, the rewards do not fit the
            range, or totals leave the range unknown.

    Example:
        >>> policy = cb.Thompson(["red", "blue"])
        >>> policy.add_totals(["red", "blue"], counts=[1000, 1000], sums=[20, 90])
        >>> cb.winner(policy)
        'blue'
    """
    level = checked_level(level)
    tolerance = real_between("tolerance", tolerance, 0, math.inf)
    snapshot = _snapshot(policy)
    arms, counts, means, rewards = _read_evidence(snapshot, reward_range)
    if rewards is None:
        return arms[0] if len(arms) == 1 else None
    values = [1.0] * len(arms) if (given := snapshot._values()) is None else given.tolist()
    floor, span = rewards.low, rewards.high - rewards.low
    worth = [value * (floor / span + mean) for value, mean in zip(values, means, strict=True)]
    leader = max(range(len(arms)), key=lambda arm: (worth[arm], means[arm], counts[arm]))
    rivals = [arm for arm in range(len(arms)) if arm != leader]

    # A wrong winner must have beaten the truly best arm. There are K - 1 arms that could, so a
    # union bound gives each the error probability (1 - level) / (K - 1).
    threshold = math.log(max(len(rivals), 1) / (1 - level))
    if hasattr(policy, "update_all"):
        # It sees all arms' rewards in a round, and they may be dependent. The product of two
        # arms' e-values is then not an e-value, but its square root is, by Cauchy-Schwarz.
        threshold *= 2
    for rival in rivals:
        # The rival is better by the tolerance where its mean is on this line of the leader's.
        ratio = values[leader] / values[rival]
        line = (tolerance / values[rival] + (ratio - 1) * floor) / span, ratio
        samples = counts[leader], means[leader], counts[rival], means[rival]
        if log_evidence_of_lead(*samples, *line) < threshold:
            return None
    return arms[leader]


def _snapshot(policy: Policy) -> Policy:
    """A copy, since another thread could add an arm between two reads."""
    if isinstance(policy, BasePolicy) and not isinstance(policy, Policy):
        raise TypeError(
            f"{type(policy).__name__} is contextual, so its best arm depends on the visitor, and "
            "each arm's rewards come from different visitors; to compare arms over all traffic, "
            "give its log to cbandit.evaluate with a target such as {arm: 1}"
        )
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a cbandit policy, not {type(policy).__name__}")
    return policy.copy()


def _read_evidence(
    snapshot: Policy, reward_range: tuple[float, float] | None
) -> tuple[tuple[str | float, ...], list[float], list[float], Interval | None]:
    """The arms, their counts, their means scaled to [0, 1], and the rewards' range.

    The range is None while nothing shows how large a reward can be.
    """
    low, high = rewards = checked_range(reward_range, snapshot.settings)
    counts, sums, spreads, lowest, highest, aged = snapshot._evidence()
    if aged:
        raise ValueError(
            "this policy has aged its statistics (half_life, discount or forget), so its counts "
            "are no longer sample sizes; give the same rewards to a cbandit.Fixed policy and ask "
            "about that"
        )
    is_assumed = reward_range is None and not snapshot.settings.get("reward_range")
    means = np.divide(sums, counts, out=np.full(len(counts), low), where=counts > 0)
    if lowest == -LARGEST_REWARD:  # It learned from totals, so the least reward is unknown.
        if is_assumed:
            raise ValueError(
                "this policy has no reward_range and learned from totals, which do not show how "
                f"large a reward can be; {RANGE_REMEDY}, such as (0, 1) for clicks"
            )
        lowest = means[counts > 0].min(initial=highest)
    if lowest < low or highest > high:
        raise ValueError(
            f"the policy has seen rewards from {lowest:g} to {highest:g}, not all between "
            f"{low:g} and {high:g}; {RANGE_REMEDY}"
        )
    if spreads is not None:
        # For n rewards in [low, high] with mean m, the squared deviations add up to at most
        # n (m - low) (high - m). The slack allows for totals computed in single precision.
        widest = counts * (means - low) * (high - means)
        if (spreads - widest > 1e-5 * (spreads + sums * means)).any():
            raise ValueError(
                f"the policy's rewards vary too much to lie between {low:g} and {high:g}; "
                f"{RANGE_REMEDY}"
            )
    scaled = np.clip((means - low) / (high - low), 0, 1)  # Only rounding can leave [0, 1].
    is_known = not is_assumed or highest > 0
    return snapshot.arms, counts.tolist(), scaled.tolist(), rewards if is_known else None
