"""An interval for a weighted mean that holds when a few heavy rows carry most of it.

The normal approximation fails on click logs because the rows that would raise the estimate most,
heavy ones with a click, are usually absent, and the sample variance cannot see them. So each end
of the interval adds a pseudo-observation, as heavy and extreme as possible, and takes a quantile of
the beta distribution with the resulting mean and variance. For unweighted clicks that is the
Clopper-Pearson interval; for rare weighted clicks, Fay and Feuer's gamma interval.
"""

import math
from typing import NamedTuple


class Interval(NamedTuple):
    """A confidence interval, as a named tuple.

    Attributes:
        low: The lower end.
        high: The upper end.

    Example:
        >>> print(cb.Interval(0.02, 0.05))
        0.02 to 0.05
    """

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g}"


class WeightedSums(NamedTuple):
    """Sums over rows of products of a weight w and a value y in [0, 1], and the largest w."""

    w: float
    wy: float
    ww: float
    wwy: float
    wwyy: float
    max_weight: float


def weighted_interval(sums: WeightedSums, level: float) -> Interval:
    """An interval for the mean that sum(w y) / sum(w) estimates."""
    from statistics import NormalDist

    if sums.ww == 0:
        return Interval(0.0, 1.0)
    z = -NormalDist().inv_cdf((1 - level) / 2)
    a, b = _beta_shapes(sums, pseudo_y=0.0)
    low = 1 - _beta_upper_quantile(b, a, z)
    return Interval(low, _beta_upper_quantile(*_beta_shapes(sums, pseudo_y=1.0), z))


def mean_interval(
    count: float, total: float, squares: float, limits: Interval, level: float
) -> Interval:
    """An interval for the mean of `count` terms within `limits`, from their sum and squares."""
    floor, span = limits.low, limits.high - limits.low
    if span * span == 0:
        return limits
    y = (total - count * floor) / span
    yy = (squares - 2 * floor * total + count * floor * floor) / (span * span)
    low, high = weighted_interval(WeightedSums(count, y, count, y, yy, 1.0), level)
    return Interval(floor + span * low, floor + span * high)


def _beta_shapes(sums: WeightedSums, pseudo_y: float) -> tuple[float, float]:
    """Add a row of the largest weight with y = pseudo_y, and fit Beta(a, b) to the weighted mean.

    The mean is m = sum(w y) / sum(w), and its variance is v = sum(w^2 (y - m)^2) / sum(w)^2. Then
    n = m (1 - m) / v is an effective number of trials, with a = n m and b = n (1 - m).
    """
    weight = sums.w + sums.max_weight
    mean = min(max((sums.wy + sums.max_weight * pseudo_y) / weight, 0.0), 1.0)
    spread = max(sums.wwyy - 2 * mean * sums.wwy + mean * mean * sums.ww, 0.0)
    spread += (sums.max_weight * (pseudo_y - mean)) ** 2
    if spread == 0:  # Every y equals pseudo_y.
        return mean, 1 - mean
    size = mean * (1 - mean) * weight * weight / spread
    return size * mean, size * (1 - mean)


def _beta_upper_quantile(a: float, b: float, z: float) -> float:
    """The quantile of Beta(a >= 1, b) at normal score z >= 0, by Paulson's approximation.

    The odds are a ratio of gamma variables, whose cube roots are nearly normal. That leaves a
    quadratic in the cube root of the odds, which has no root where the quantile is all but 1.
    """
    if b <= 1 / 9:
        return 1.0
    var_a, var_b = 1 / (9 * a), 1 / (9 * b)
    mean_a, mean_b = 1 - var_a, 1 - var_b
    leading = mean_b**2 - z * z * var_b
    if leading <= 0:
        return 1.0
    root = (mean_a * mean_b + z * math.sqrt(var_a * leading + var_b * mean_a**2)) / leading
    odds = root**3 * a / b
    return odds / (1 + odds)
