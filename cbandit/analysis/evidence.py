"""What a policy's statistics say about its arms, and whether they can settle a test at all."""

import math
from typing import NamedTuple

import numpy as np

from cbandit.analysis.arguments import LARGEST_REWARD, RANGE_REMEDY, checked_range
from cbandit.analysis.boundaries import Floats, reward_span
from cbandit.analysis.bounds import Interval
from cbandit.analysis.centring import knows_periods
from cbandit.core.base import BasePolicy
from cbandit.core.engine.periods import MOST_ARMS
from cbandit.core.policy import Policy
from cbandit.policies.fixed import Fixed

UNBOUNDED = Interval(-math.inf, math.inf)
REPORT_REMEDY = "give cbandit.report the rows, or totals for each arm and day"
VARIANCE_REMEDY = f"{RANGE_REMEDY}. For revenue or scores, {REPORT_REMEDY}, which needs no range"
SLACK = 1e-5  # It allows for totals that were computed in single precision.


class Evidence(NamedTuple):
    arms: tuple[str | float, ...]
    values: Floats  # What a reward of 1 is worth on each arm.
    counts: Floats
    means: Floats
    measured: Floats | None  # Each arm's variance, or None if the range stands in for it.
    limits: Interval  # No reward can lie outside them.
    extremes: Interval  # None has.
    history: Policy | None  # A copy that knows its periods; None if the arms' shares held still.
    is_paired: bool  # Every round has a reward for every arm, and those may be dependent.

    def variances(self, means: Floats) -> Floats:
        """Of one reward of each arm. Within a range, the largest is that of its two ends."""
        if self.measured is not None:
            return self.measured
        return np.maximum((means - self.limits.low) * (self.limits.high - means), 0.0)

    def spans(self, means: Floats, variances: Floats) -> Floats:
        """The size of one telling reward, where rewards have these means and variances."""
        width = self.limits.high - self.limits.low
        if self.measured is None:
            return np.full_like(means, width)
        spans = reward_span(means, variances, *self.extremes)
        return np.where(spans > 0, spans, width if width < math.inf else 0.0)


def read_evidence(policy: Policy, reward_range: tuple[float, float] | None) -> Evidence:
    policy = _snapshot(policy)
    counts, sums, spreads, lowest, highest, aged = policy._evidence()
    if aged:
        raise ValueError(
            "this policy has aged its statistics (half_life, discount or forget), so its counts "
            f"are no longer sample sizes; {REPORT_REMEDY}"
        )
    settings = policy.settings
    limits = checked_range(reward_range, settings)
    is_assumed = reward_range is None and not settings.get("reward_range")
    means = np.divide(sums, counts, out=np.full(len(counts), limits.low), where=counts > 0)
    if lowest == -LARGEST_REWARD:  # It learned from totals, so the least reward is unknown.
        if is_assumed:
            raise ValueError(
                "this policy has no reward_range and learned from totals, which do not show how "
                "large a reward can be; pass reward_range=(0, 1) for clicks. For revenue or "
                f"scores, {REPORT_REMEDY}, which needs no range"
            )
        lowest = means[counts > 0].min(initial=highest)
    measured, seen = None, Interval(lowest, highest)
    if spreads is not None:
        measured = np.divide(spreads, counts, out=np.zeros_like(counts), where=counts > 0)
    fault = _misfit(limits, seen, counts, means, measured)
    if fault and not (is_assumed and measured is not None):
        raise ValueError(f"{fault}; {VARIANCE_REMEDY if measured is None else RANGE_REMEDY}")
    if is_assumed and not fault and highest <= 0:  # Nothing shows how large a reward can be.
        measured, limits = np.zeros_like(counts), UNBOUNDED
    elif measured is not None and not fault and _are_clicks(limits, means, measured):
        measured = None
    elif measured is not None and is_assumed:
        limits = UNBOUNDED
    means = np.clip(means, *limits)  # Only rounding can leave the range.
    if measured is None or _misfit(seen, seen, counts, means, measured):
        # Totals show only the extremes of their rows' means, but those show the rewards' sign.
        seen = Interval(
            max(limits.low, 0.0) if lowest >= 0 else limits.low,
            min(limits.high, 0.0) if highest <= 0 else limits.high,
        )
    values = np.ones_like(counts) if (given := policy._values()) is None else given
    is_paired = hasattr(policy, "update_all")
    is_contest = np.count_nonzero(counts) > 1
    history = policy if is_contest and knows_periods(policy) else None
    if is_contest and history is None and not (is_paired or _splits_fixedly(policy)):
        raise ValueError(_unknown_history(policy))
    return Evidence(policy.arms, values, counts, means, measured, limits, seen, history, is_paired)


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


def _misfit(
    limits: Interval, seen: Interval, counts: Floats, means: Floats, variances: Floats | None
) -> str | None:
    """Why the rewards cannot all lie within the limits, or None if they can."""
    low, high = limits
    if seen.low < low or seen.high > high:
        return (
            f"the policy has seen rewards from {seen.low:g} to {seen.high:g}, not all between "
            f"{low:g} and {high:g}"
        )
    if variances is not None:
        excess = variances - (means - low) * (high - means)
        if (excess > SLACK * (variances + means**2))[counts > 0].any():
            return f"the policy's rewards vary too much to lie between {low:g} and {high:g}"
    return None


def _are_clicks(limits: Interval, means: Floats, variances: Floats) -> bool:
    """Whether every reward is at one end of the range."""
    return bool((variances >= (1 - SLACK) * (means - limits.low) * (limits.high - means)).all())


def _splits_fixedly(policy: Policy) -> bool:
    """Whether its shares cannot depend on its rewards, as when its floors take all the traffic."""
    floor = policy.settings["min_probability"]
    floors = sum(floor.values()) if isinstance(floor, dict) else floor * len(policy.arms)
    return isinstance(policy, Fixed) or floors > 1 - SLACK


def _unknown_history(policy: Policy) -> str:
    name, risk = type(policy).__name__, "so a trend could pick the winner"
    if len(policy.arms) > MOST_ARMS:
        return (
            f"with over {MOST_ARMS:,} arms, {name} does not record how its traffic shifted between "
            f"them, {risk}; {REPORT_REMEDY}"
        )
    return (
        f"this {name} does not know how its traffic shifted between arms, {risk}: most of its "
        "rewards came from set_totals() of lifetime sums or of only some arms, or were saved by "
        f"cbandit 0.1.0. Either {REPORT_REMEDY}, or give set_totals() all those totals with at="
    )
