"""How far a sum of noise can stray: the boundary behind `report`, `winner` and `intervals`.

Each function takes numbers or arrays, which broadcast. The boundaries rest on the central limit
theorem, so they are asymptotic. Four guards make them hold for small counts and skewed rewards:
`reward_span`, `pair_span`, `pair_variance`, and the widening in `mean_radius`.

For arms i and j, with h = n_i n_j / (n_i + n_j) in each period, U = sum of h (m_i - m_j) estimates
sum(h) times the difference of their means, to within `boundary(V, span, error)`.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

# Robbins's normal mixture is tightest where the variance is about 10 rho. These are in squared
# spans, so for clicks they count clicks: most weight goes to tests that take a thousand or so.
RHOS = np.array([2.0, 16.0, 150.0, 3000.0])
WEIGHTS = np.array([0.12, 0.13, 0.70, 0.05])
NEWTON_STEPS = 3
WIDENING_STEPS = 4
DOUBTED_REWARDS = 8


def pair_error(level: float, arms: int) -> float:
    """The chance allowed for one arm ever to seem better than one other, when it is not.

    The best arm has K - 1 rivals, and where all are equal each of the K could be named.
    """
    return (1 - level) / max(arms, 2)


def reward_span(mean: Any, variance: Any, low: Any = -math.inf, high: Any = math.inf) -> Floats:
    """The size of one telling reward: 1 for clicks, a large order for revenue, 2 sd for scores.

    It is sd sqrt(4 + skewness^2), with the least skewness that rewards of this mean and variance
    can have between `low` and `high`, which may be the extremes seen. It is 0 if they never varied.
    """
    deviation = np.sqrt(variance)
    room = np.minimum(np.minimum(np.subtract(mean, low), np.subtract(high, mean)), deviation)
    with np.errstate(divide="ignore", invalid="ignore"):
        spans: Floats = np.where(room > 0, room + np.divide(variance, room), 2 * deviation)
        return spans


def pair_span(span: Any, first: Sequence[Floats], second: Sequence[Floats]) -> Floats:
    """The span to use for U, unless rewards are clicks. `span` is that of both arms together.

    `first` and `second` are each an arm's count, variance and span. One arm may sell seldom but
    dear, so take the largest span, and allow for more while either has shown few telling rewards.
    """
    seen = [n * variance / np.where(own > 0, own, 1) ** 2 for n, variance, own in (first, second)]
    largest = np.maximum(span, np.maximum(first[2], second[2]))
    spans: Floats = np.asarray(largest * (1 + DOUBTED_REWARDS / (1 + np.minimum(seen[0], seen[1]))))
    return spans


def pair_variance(pooled: Any, separate: Any) -> Floats:
    """The variance to use for U: the larger of two estimates, each summed over the periods.

    `pooled` is h times the variance of both arms' rewards taken together. It guards against a small
    arm that has yet to see a rare reward. `separate` is h^2 (var_i / n_i + var_j / n_j), and guards
    against a small arm that was lucky, or that varies more.
    """
    larger: Floats = np.asarray(np.maximum(pooled, separate), np.float64)
    return larger


def boundary(variance: Any, span: Any, error: float, one_look: bool = False) -> Floats:
    """What a sum of noise with this variance ever exceeds, upwards, with probability `error`.

    With `one_look` it holds only at one time, fixed beforehand. It is several spans even where the
    variance is 0, since a rare reward may not have come yet, and is infinite where the span is 0.
    """
    span = np.asarray(span, np.float64)
    unit = np.where(span > 0, span, 1.0)
    information = np.asarray(variance) / unit / unit
    if one_look:
        in_spans = -NormalDist().inv_cdf(error) * np.sqrt(information + 1)
    else:
        in_spans = _mixture_boundary(information, error)
    limits: Floats = np.where(span > 0, unit * in_spans, np.inf)
    return limits


def mean_radius(
    count: Any,
    variance: Any,
    span: Any,
    error: float,
    one_look: bool = False,
    *,
    clicks: bool = False,
) -> Floats:
    """How far one arm's true mean may lie to either side of its mean, with `error` for each side.

    `variance` is that of one reward. The radius is infinite until there are a few rewards. With
    `clicks`, the span is known and not estimated.
    """
    count = np.asarray(count, np.float64)
    if not clicks:
        # The first few orders say little about how large one can be, so allow for larger ones.
        with np.errstate(divide="ignore", invalid="ignore"):
            seen = count * variance / np.square(span)
            span = np.where(seen > 0, span * (1 + DOUBTED_REWARDS / seen), span)
    # Skewed rewards vary more if their mean is higher than it seems. As in Wilson's interval, use
    # the variance at the far end, which is greater by sd times skewness for each unit of distance.
    slope = np.sqrt(np.maximum(np.square(span) - np.multiply(4, variance), 0))
    reach = np.zeros(())
    for _ in range(WIDENING_STEPS):
        radius = boundary(count * variance + slope * reach, span, error, one_look)
        reach = np.where(np.isfinite(radius), radius, 0)
    # A variance from few rewards may be far too small. Taking it about the far end, and not about
    # the mean, widens the interval by sqrt(n / (n - z^2)), where z^2 is about 2 ln(1 / error).
    spare = count + 2 * math.log(error)
    with np.errstate(divide="ignore", invalid="ignore"):
        radii: Floats = np.where(spare > 0, radius / np.sqrt(count * spare), np.inf)
        return radii


def _mixture_boundary(variance: Floats, error: float) -> Floats:
    """Solve sum of w sqrt(rho / (V + rho)) exp(u^2 / (2 (V + rho))) = 1 / (2 error) for u.

    The left side is a martingale, so by Ville's inequality it ever gets that high with probability
    at most 2 error, half of it on each side. Its logarithm is convex in u^2, so Newton's method
    from above stays above the root: stopping early is safe.
    """
    totals = variance[..., None] + RHOS
    offsets = np.log(2 * error * WEIGHTS) + 0.5 * np.log(RHOS / totals)
    slopes = 0.5 / totals
    square = (-offsets / slopes).min(axis=-1)  # Here one term is enough by itself.
    for _ in range(NEWTON_STEPS):
        terms = np.exp(offsets + slopes * square[..., None])
        mixture = terms.sum(axis=-1)
        square = square - np.log(mixture) * mixture / (terms * slopes).sum(axis=-1)
    return np.asarray(np.sqrt(square))
