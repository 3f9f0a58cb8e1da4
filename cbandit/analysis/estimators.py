"""IPS, SNIPS and doubly robust estimates with intervals, from the sums of one pass over a log.

Throughout, w is a row's weight (target probability / propensity) and y is its reward scaled to
[0, 1]. Each estimator takes `missing`: a bound on the share of the target's choices of which the
log says nothing. Their rewards could be anywhere in the range, and the interval allows for it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.bounds import Interval, WeightedSums, mean_interval, weighted_interval


class Estimate(NamedTuple):
    """A mean reward and its confidence interval."""

    value: float
    low: float
    high: float

    def scaled(self, rewards: Interval) -> Estimate:
        """Map an estimate for rewards in [0, 1] back to the rewards' own range."""
        return Estimate(*(rewards.low + (rewards.high - rewards.low) * x for x in self))


class Cells(NamedTuple):
    """Sums for each arm in each fold (the even rows and the odd rows), of shape (2, arms)."""

    rows: NDArray[np.float64]
    y: NDArray[np.float64]
    w: NDArray[np.float64]
    wy: NDArray[np.float64]
    ww: NDArray[np.float64]
    wwy: NDArray[np.float64]
    wwyy: NDArray[np.float64]
    heaviest: NDArray[np.float64]

    def pooled(self) -> WeightedSums:
        totals = (float(column.sum()) for column in (self.w, self.wy, self.ww, self.wwy, self.wwyy))
        return WeightedSums._make((*totals, float(self.heaviest.max())))


def ips(rows: int, sums: WeightedSums, rewards: Interval, missing: float, level: float) -> Estimate:
    """mean(w r). Unlike the others it depends on where zero lies, so it is in the rewards' unit."""
    floor, span = rewards.low, rewards.high - rewards.low
    total = floor * sums.w + span * sums.wy
    squares = floor * floor * sums.ww + 2 * floor * span * sums.wwy + span * span * sums.wwyy
    lowest, highest = min(rewards.low, 0.0), max(rewards.high, 0.0)
    limits = Interval(sums.heaviest * lowest, sums.heaviest * highest)
    low, high = mean_interval(rows, total, squares, limits, level)
    return _within(rewards, total / rows, low + missing * lowest, high + missing * highest)


def snips(sums: WeightedSums, missing: float, level: float) -> Estimate:
    """sum(w y) / sum(w), which is NaN where the target would have made none of the choices."""
    low, high = weighted_interval(sums, level)
    value = sums.wy / sums.w if sums.w else float("nan")
    return Estimate(value, low * (1 - missing), high + missing * (1 - high))


def doubly_robust(
    cells: Cells, shares: NDArray[np.float64], missing: float, level: float
) -> Estimate:
    """The mean of v + w (y - q): q is the arm's mean in the other fold and v = shares . q."""
    other_rows, other_y = cells.rows[::-1], cells.y[::-1]
    overall = other_y.sum(1, keepdims=True) / np.maximum(other_rows.sum(1, keepdims=True), 1)
    q = np.where(other_rows > 0, other_y / np.maximum(other_rows, 1), overall)
    v = (q * shares).sum(1, keepdims=True)

    residuals = cells.wy - q * cells.w
    squared_residuals = cells.wwyy - 2 * q * cells.wwy + q * q * cells.ww
    rows = float(cells.rows.sum())
    total = float((cells.rows * v + residuals).sum())
    squares = float((cells.rows * v * v + 2 * v * residuals + squared_residuals).sum())
    limits = Interval(
        float((v - cells.heaviest * q).min()), float((v + cells.heaviest * (1 - q)).max())
    )
    low, high = mean_interval(rows, total, squares, limits, level)

    # The model has guessed at the missing rewards: allow for its being wholly wrong.
    guesses = q[:, shares > 0]
    low -= missing * float(guesses.max())
    high += missing * (1 - float(guesses.min()))
    return _within(Interval(0.0, 1.0), total / rows, low, high)


def _within(rewards: Interval, value: float, low: float, high: float) -> Estimate:
    """An unbiased value may stray outside the rewards' range, but the true mean cannot."""
    return Estimate(value, *(min(max(end, rewards.low), rewards.high) for end in (low, high)))
