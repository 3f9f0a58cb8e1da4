"""IPS, SNIPS and doubly robust estimates with intervals, from the sums of one pass over a log.

Throughout, w is a row's weight (target probability / propensity) and y is its reward scaled to
[0, 1]. Each estimator takes `missing`, a bound on the share of the target's choices that the log
does not cover. Their rewards could be anywhere in the range, and the interval allows for it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cbandit.analysis.bounds import Interval, WeightedSums, mean_interval, weighted_interval


class Estimate(NamedTuple):
    """A mean reward and its confidence interval, as a named tuple.

    Attributes:
        value: The estimate.
        low, high: The ends of its interval.

    Example:
        >>> value, low, high = cb.Estimate(0.03, 0.02, 0.05)
    """

    value: float
    low: float
    high: float

    def scaled(self, rewards: Interval) -> Estimate:
        """Map an estimate for rewards in [0, 1] back to the rewards' own range.

        Args:
            rewards: The range that 0 and 1 map to.

        Example:
            >>> cb.Estimate(0.5, 0.25, 0.75).scaled(cb.Interval(1, 5))
            Estimate(value=3.0, low=2.0, high=4.0)
        """
        return Estimate(*(rewards.low + (rewards.high - rewards.low) * x for x in self))


class Fold(NamedTuple):
    """Sums over the even rows of a log, or over the odd ones."""

    rows: float
    y: float
    weighted: WeightedSums


class Model(NamedTuple):
    """How a fold's rewards differ from q, which is each arm's mean reward in the other fold."""

    value: float  # the sum over arms of the target's probability times q
    residuals: float  # the sum of w (y - q)
    squared_residuals: float
    max_shortfall: float  # the largest w q, which is how far below 0 a residual could be
    max_excess: float  # the largest w (1 - q), which is how far above 0 one could be
    min_prediction: float  # the least q among the arms that the target chooses
    max_prediction: float


def pooled(even: WeightedSums, odd: WeightedSums) -> WeightedSums:
    added = WeightedSums._make(a + b for a, b in zip(even, odd, strict=True))
    return added._replace(max_weight=max(even.max_weight, odd.max_weight))


def ips(rows: int, sums: WeightedSums, rewards: Interval, missing: float, level: float) -> Estimate:
    """Inverse propensity scoring: mean(w r), for rewards r in their own unit.

    It cannot work on the scaled y as the others do, because adding c to every reward adds
    c mean(w) to the estimate, and not c.
    """
    floor, span = rewards.low, rewards.high - rewards.low
    total = floor * sums.w + span * sums.wy
    squares = floor * floor * sums.ww + 2 * floor * span * sums.wwy + span * span * sums.wwyy
    lowest, highest = min(rewards.low, 0.0), max(rewards.high, 0.0)
    limits = Interval(sums.max_weight * lowest, sums.max_weight * highest)
    low, high = mean_interval(rows, total, squares, limits, level)
    return _clipped(rewards, total / rows, low + missing * lowest, high + missing * highest)


def snips(sums: WeightedSums, missing: float, level: float) -> Estimate:
    """sum(w y) / sum(w), which is NaN where the target would have made none of the choices."""
    low, high = weighted_interval(sums, level)
    value = sums.wy / sums.w if sums.w else float("nan")
    return Estimate(value, low * (1 - missing), high + missing * (1 - high))


def doubly_robust(
    folds: Sequence[Fold], models: Sequence[Model], missing: float, level: float
) -> Estimate:
    """The mean of v + w (y - q), where v is the model's value."""
    rows = total = squares = 0.0
    for fold, model in zip(folds, models, strict=True):
        v = model.value
        rows += fold.rows
        total += fold.rows * v + model.residuals
        squares += fold.rows * v * v + 2 * v * model.residuals + model.squared_residuals
    limits = Interval(
        min(model.value - model.max_shortfall for model in models),
        max(model.value + model.max_excess for model in models),
    )
    low, high = mean_interval(rows, total, squares, limits, level)

    # For uncovered choices the estimate is the prediction q, but the truth could be 0 or 1.
    low -= missing * max(model.max_prediction for model in models)
    high += missing * (1 - min(model.min_prediction for model in models))
    return _clipped(Interval(0.0, 1.0), total / rows, low, high)


def _clipped(rewards: Interval, value: float, low: float, high: float) -> Estimate:
    """Clip the interval to the rewards' range, but not the value, since that would bias it."""
    return Estimate(value, *(min(max(end, rewards.low), rewards.high) for end in (low, high)))
