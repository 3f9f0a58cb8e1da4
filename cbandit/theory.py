"""Regret bounds and the quantities they are made of.

Every bound is on expected pseudo-regret, for rewards in [0, 1] that arrive at once, with no mask or
probability floor. Single runs exceed them. `means` is a sequence, or a mapping from arm to mean.
`horizon` is a number of rounds, or an array of them for a whole curve.
"""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.core.inputs.arrays import float_array
from cbandit.core.inputs.per_arm import arranged, split_labels, split_table

__all__ = [
    "epsilon_floor",
    "exp3_bound",
    "hedge_bound",
    "hedge_small_loss_bound",
    "hedge_small_loss_rate",
    "kl_bernoulli",
    "lai_robbins",
    "pseudo_regret",
    "ucb_bound",
    "ucb_minimax_bound",
    "ucb_pulls_bound",
]

type Floats = NDArray[np.float64]
type Means = ArrayLike | Mapping[Any, float]


def kl_bernoulli(p: ArrayLike, q: ArrayLike) -> float | Floats:
    """p ln(p/q) + (1-p) ln((1-p)/(1-q)), element by element, accurate however close p is to q.

    Args:
        p: A probability, or an array of them.
        q: A probability, or an array that broadcasts with `p`.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.kl_bernoulli(0.8, 0.9), 3)
        0.044
    """
    first, second = np.broadcast_arrays(_checked("p", p, 0, 1), _checked("q", q, 0, 1))
    return _scalar_or_array(_kl(first, second))


def lai_robbins(means: Means) -> float:
    """The constant C = sum of gap / kl(mean, best mean) over the worse of these Bernoulli arms.

    No policy that does well on every instance has liminf regret / ln T below C. This is a limiting
    slope, not a floor: at any finite horizon a good policy may sit well under C ln T.

    Args:
        means: Each arm's mean in [0, 1], as a sequence or a mapping from arm to mean.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.lai_robbins([0.9, 0.8]), 3)
        2.252
    """
    values = _means(means)
    best = values.max()
    worse = values[values < best]
    return float(np.sum((best - worse) / _kl(worse, np.asarray(best))))


def pseudo_regret(means: Means, pulls: ArrayLike | Mapping[Any, ArrayLike]) -> float | Floats:
    """The sum of gap times pulls.

    Args:
        means: Each arm's mean, as a sequence or a mapping from arm to mean.
        pulls: One count for each arm, or one such row for each run, which gives one regret a run.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.pseudo_regret([0.9, 0.8], pulls=[70, 30]), 3)
        3.0
    """
    gaps = _gaps(_means(means, -math.inf, math.inf))
    arms = split_labels("means", means)[0] or range(gaps.size)
    labels, table = split_table("pulls", pulls, arms, source=means)
    if labels is not None:
        table = float_array(arranged("pulls", labels, table, arms)).T
    counts = _checked("pulls", table, low=0)
    if counts.shape[-1:] != gaps.shape:
        raise ValueError(
            f"pulls has shape {counts.shape}; give one count for each of the {gaps.size} arms"
        )
    return _scalar_or_array(counts @ gaps)


def ucb_pulls_bound(means: Means, horizon: ArrayLike, alpha: float = 4.0) -> Floats:
    """Each arm's expected pulls under UCB: 2 alpha ln T / gap^2 + alpha/(alpha-2).

    Arms lie along the last axis. A best arm's bound is infinite.

    Args:
        means: Each arm's mean in [0, 1], as a sequence or a mapping from arm to mean.
        horizon: The number of rounds T, at least 1. An array of them gives a whole curve.
        alpha: UCB's `alpha`, which must be above 2.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> cb.theory.ucb_pulls_bound([0.9, 0.8], horizon=10_000).round().tolist()
        [inf, 7370.0]
    """
    gaps = _gaps(_means(means))
    logarithmic, constant = _ucb_terms(horizon, alpha)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(gaps > 0, logarithmic[..., None] / gaps / gaps + constant, np.inf)


def ucb_bound(means: Means, horizon: ArrayLike, alpha: float = 4.0) -> float | Floats:
    """UCB's regret on these arms: the sum of 2 alpha ln T / gap + gap alpha/(alpha-2).

    Args:
        means: Each arm's mean in [0, 1], as a sequence or a mapping from arm to mean.
        horizon: The number of rounds T, at least 1. An array of them gives a whole curve.
        alpha: UCB's `alpha`, which must be above 2.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.ucb_bound([0.9, 0.8], horizon=10_000), 3)
        737.027
    """
    gaps = _gaps(_means(means))
    logarithmic, constant = _ucb_terms(horizon, alpha)
    return _scalar_or_array(logarithmic * np.sum(1 / gaps[gaps > 0]) + constant * gaps.sum())


def ucb_minimax_bound(n_arms: int, horizon: ArrayLike, alpha: float = 4.0) -> float | Floats:
    """UCB's regret whatever the means: sqrt(K T (2 alpha ln T + alpha/(alpha-2))).

    Args:
        n_arms: The number of arms K.
        horizon: The number of rounds T, at least 1. An array of them gives a whole curve.
        alpha: UCB's `alpha`, which must be above 2.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.ucb_minimax_bound(2, horizon=10_000), 3)
        1230.307
    """
    logarithmic, constant = _ucb_terms(horizon, alpha)
    return _scalar_or_array(
        np.sqrt(_arm_count(n_arms) * _rounds(horizon) * (logarithmic + constant))
    )


def exp3_bound(n_arms: int, horizon: ArrayLike, anytime: bool = False) -> float | Floats:
    """Exp3's regret against the best fixed arm, on any rewards.

    It is sqrt(2 T K ln K) when the policy is told the horizon, and 2 sqrt(T K ln K) if `anytime`.

    Args:
        n_arms: The number of arms K.
        horizon: The number of rounds T, at least 1. An array of them gives a whole curve.
        anytime: Whether the policy was made without a horizon.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.exp3_bound(2, horizon=10_000), 3)
        166.511
    """
    k = _arm_count(n_arms)
    return _scalar_or_array(np.sqrt((4 if anytime else 2) * _rounds(horizon) * k * math.log(k)))


def hedge_bound(n_arms: int, horizon: ArrayLike) -> float | Floats:
    """Hedge's regret against the best fixed arm, when told the horizon: sqrt(T ln K / 2).

    Args:
        n_arms: The number of arms K.
        horizon: The number of rounds T, at least 1. An array of them gives a whole curve.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.hedge_bound(2, horizon=10_000), 3)
        58.871
    """
    return _scalar_or_array(np.sqrt(_rounds(horizon) * math.log(_arm_count(n_arms)) / 2))


def hedge_small_loss_bound(
    n_arms: int, best_loss: ArrayLike, learning_rate: float | None = None
) -> float | Floats:
    """Hedge's regret on any rewards, over any horizon, if the best arm loses at most `best_loss`.

    An arm's loss L is the sum of 1 - reward. With a `learning_rate` eta, Hedge's expected loss is
    at most (eta L + ln K) / (1 - exp(-eta)), and this gives that less L. Without one, it gives
    sqrt(2 L ln K) + ln K, which holds at the rate `hedge_small_loss_rate(n_arms, best_loss)`.

    Args:
        n_arms: The number of arms K.
        best_loss: A bound L on the best arm's total of 1 - reward.
        learning_rate: Hedge's rate eta, above 0. By default it is the tuned one.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.hedge_small_loss_bound(10, best_loss=50), 3)
        17.477
    """
    log_arms, loss = math.log(_arm_count(n_arms)), _checked("best_loss", best_loss, low=0)
    if learning_rate is None:
        return _scalar_or_array(np.sqrt(2 * loss * log_arms) + log_arms)
    rate = float(_checked("learning_rate", learning_rate, low=0))
    if rate == 0:
        raise ValueError("learning_rate must be above 0")
    return _scalar_or_array((rate * loss + log_arms) / -math.expm1(-rate) - loss)


def hedge_small_loss_rate(n_arms: int, best_loss: float) -> float:
    """Hedge's learning rate if the best arm loses at most `best_loss`: ln(1 + sqrt(2 ln K / L)).

    Args:
        n_arms: The number of arms K.
        best_loss: A bound L on the best arm's total of 1 - reward.

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.hedge_small_loss_rate(10, best_loss=50), 3)
        0.265
    """
    # One arm would give a rate of 0, and no loss an infinite one. Hedge takes neither, and these
    # limits change the bound by less than its rounding.
    log_arms = math.log(max(_arm_count(n_arms), 2))
    loss = max(float(_checked("best_loss", best_loss, low=0)), 1e-34)
    return math.log1p(math.sqrt(2 * log_arms / loss))


def epsilon_floor(means: Means, horizon: ArrayLike, epsilon: float) -> float | Floats:
    """The least regret of a constant epsilon: floor(epsilon T) (best mean - average mean).

    Args:
        means: Each arm's mean, as a sequence or a mapping from arm to mean.
        horizon: The number of rounds T, at least 1. An array of them gives a whole curve.
        epsilon: The probability of exploring, in [0, 1].

    Raises:
        ValueError: If an argument is out of range or not finite.
        TypeError: If an argument is not numeric.

    Example:
        >>> round(cb.theory.epsilon_floor([0.9, 0.8], horizon=10_000, epsilon=0.1), 3)
        50.0
    """
    gaps = _gaps(_means(means, -math.inf, math.inf))
    # The slack keeps 0.29 * 100 = 28.999999999999996 from losing a round.
    exploring = np.floor(_checked("epsilon", epsilon, 0, 1) * _rounds(horizon) + 1e-9)
    return _scalar_or_array(exploring * gaps.mean())


def _kl(p: Floats, q: Floats) -> Floats:
    # kl = [p ln(p/q) - (p - q)] + [(1-p) ln((1-p)/(1-q)) - (q - p)]. Neither bracket is negative,
    # so adding them loses no precision.
    return _entropy_term(p, q, p - q) + _entropy_term(1 - p, 1 - q, q - p)


def _entropy_term(a: Floats, b: Floats, difference: Floats) -> Floats:
    """a ln(a/b) - (a - b), given a - b."""
    with np.errstate(all="ignore"):
        direct = np.where(a > 0, a * (np.log(a) - np.log(b)), 0.0) - difference
        # Near a = b that cancels, so use b times the sum over k >= 2 of (-x)^k / (k (k-1)).
        x = difference / b
        series = np.polyval([1 / (k * (k - 1)) for k in range(18, 1, -1)], -x)
        return np.where(np.abs(x) < 0.1, difference * x * series, direct)


def _ucb_terms(horizon: ArrayLike, alpha: float) -> tuple[Floats, float]:
    """2 alpha ln T and alpha/(alpha-2)."""
    if not 2 < alpha < math.inf:
        raise ValueError(f"UCB's bounds are proved only for a finite alpha > 2, not alpha={alpha}")
    return np.asarray(2 * alpha * np.log(_rounds(horizon))), alpha / (alpha - 2)


def _checked(name: str, values: ArrayLike, low: float, high: float = math.inf) -> Floats:
    try:
        array = float_array(values)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a number or an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        row = f"row {np.argwhere(~np.isfinite(array))[0, 0]}: " if array.ndim else ""
        raise ValueError(f"{row}{name} must be finite, not {array[~np.isfinite(array)][0]}")
    outside = array[(array < low) | (array > high)]
    if outside.size:
        allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise ValueError(f"{name} must be {allowed}, not {outside[0]}")
    return array


def _means(means: Means, low: float = 0, high: float = 1) -> Floats:
    values = _checked("means", split_labels("means", means)[1], low, high)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"means has shape {values.shape}; give one mean for each arm")
    return values


def _gaps(means: Floats) -> Floats:
    return float(means.max()) - means


def _rounds(horizon: ArrayLike) -> Floats:
    return _checked("horizon", horizon, low=1)


def _arm_count(n_arms: int) -> int:
    if not isinstance(n_arms, numbers.Integral):
        raise TypeError(f"n_arms must be the number of arms, not a {type(n_arms).__name__}")
    if n_arms < 1:
        raise ValueError(f"n_arms must be at least 1, not {n_arms}")
    return int(n_arms)


def _scalar_or_array(values: Floats) -> float | Floats:
    return values if values.ndim else float(values)
