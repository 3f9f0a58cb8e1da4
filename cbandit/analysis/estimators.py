"""IPS, SNIPS and doubly robust estimates with intervals, from the sums of one pass over a log.

Throughout, w is a row's weight (target probability / propensity) and y is its reward scaled to
[0, 1]. Each estimator takes `missing`, a bound on the share of the target's choices that the log
does not cover. Their rewards could be anywhere in the range, and the interval allows for it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.bounds import Interval, WeightedSums, mean_interval, weighted_interval
from cbandit.analysis.passes import sum_log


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


def pooled(cells: NDArray[np.float64]) -> tuple[float, WeightedSums]:
    """The sum of y over the whole log, and its weighted sums, from the cells of passes.sum_log."""
    _, y, w, wy, ww, wwy, wwyy, _ = cells.sum(axis=(0, 1)).tolist()
    return y, WeightedSums(w, wy, ww, wwy, wwyy, float(cells[..., -1].max()))


def sums_of(w: NDArray[np.float64], y: NDArray[np.float64]) -> WeightedSums:
    return pooled(sum_log(None, w, y, np.ones(len(y)), 0, 1))[1]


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
    cells: NDArray[np.float64], shares: NDArray[np.float64], missing: float, level: float
) -> Estimate:
    """The mean of v + w (y - q), cross-fitted on the log's even and odd rows.

    An arm's prediction q in one fold is its mean y in the other. If that has no row of the arm, q
    is that fold's overall mean. The model's value v is the sum of q times the target's `shares`.
    """
    rows, y, w, wy, ww, wwy, wwyy, max_weight = cells.T  # Each has a row of arms for each fold.
    overall = y.sum(axis=1, keepdims=True) / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    q = np.where(rows > 0, y / np.maximum(rows, 1), overall)[::-1]
    v = (shares * q).sum(axis=1, keepdims=True)
    residuals = wy - q * w
    squared_residuals = wwyy - 2 * q * wwy + q * q * ww
    count, total = float(rows.sum()), float((rows * v + residuals).sum())
    squares = float((rows * v * v + 2 * v * residuals + squared_residuals).sum())
    # A term is least at y = 0 and greatest at y = 1.
    limits = Interval(float((v - max_weight * q).min()), float((v + max_weight * (1 - q)).max()))
    low, high = mean_interval(count, total, squares, limits, level)

    # For uncovered choices the estimate is the prediction q, but the truth could be 0 or 1.
    low -= missing * float(q[:, shares > 0].max())
    high += missing * (1 - float(q[:, shares > 0].min()))
    return _clipped(Interval(0.0, 1.0), total / count, low, high)


class Terms(NamedTuple):
    """Each row's doubly robust term, base + slope y, under a model that uses the context."""

    base: NDArray[np.float64]  # v - w q
    slope: NDArray[np.float64]  # w

    @classmethod
    def empty(cls, rows: int) -> Terms:
        return cls(np.zeros(rows), np.zeros(rows))

    def fill(self, rows: NDArray[np.intp], v: Any, w: Any, q: Any) -> None:
        """The model gives the target the value v, and predicts q for the logged arm."""
        self.base[rows], self.slope[rows] = v - np.multiply(w, q), w

    def take(self, rows: NDArray[np.intp]) -> Terms:
        return Terms(self.base[rows], self.slope[rows])

    def minus(self, other: Terms) -> Terms:
        return Terms(self.base - other.base, self.slope - other.slope)

    def mean(self, y: NDArray[np.float64], level: float) -> Estimate:
        """The interval allows for any row's having had a y of 0 or 1."""
        terms = self.base + self.slope * y
        limits = Interval(
            float((self.base + np.minimum(self.slope, 0)).min()),
            float((self.base + np.maximum(self.slope, 0)).max()),
        )
        total, squares = float(terms.sum()), float(np.square(terms).sum())
        return Estimate(total / len(y), *mean_interval(len(y), total, squares, limits, level))

    def estimate(self, y: NDArray[np.float64], missing: float, level: float) -> Estimate:
        """For uncovered choices the mean has a prediction, which could be off by as much as 1."""
        value, low, high = self.mean(y, level)
        return _clipped(Interval(0.0, 1.0), value, low - missing, high + missing)


def _clipped(rewards: Interval, value: float, low: float, high: float) -> Estimate:
    """Clip the interval to the rewards' range, but not the value, since that would bias it."""
    return Estimate(value, *(min(max(end, rewards.low), rewards.high) for end in (low, high)))
