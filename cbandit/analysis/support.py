"""Whether a log can answer for a target, and if not, why."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.bounds import Interval, WeightedSums, mean_interval

FEW_ROWS = 100
ARMS_SHOWN = 5
# The test of the mean weight has a high level, since a false alarm widens a good log's intervals.
WEIGHT_LEVEL = 0.999
ROUNDING = 0.002  # Propensities saved to a few digits can move the mean weight this far.


def effective_size(sums: WeightedSums) -> float:
    return sums.w * sums.w / sums.ww if sums.ww else 0.0


def mean_weight(rows: int, sums: WeightedSums) -> Interval:
    return mean_interval(rows, sums.w, sums.ww, Interval(0, sums.max_weight), WEIGHT_LEVEL)


def is_overweight(rows: int, sums: WeightedSums) -> bool:
    """Whether the weights average clearly more than 1, which true propensities rule out."""
    return mean_weight(rows, sums).low > 1 + ROUNDING


def listed(arms: Sequence[str | float], chosen: NDArray[np.bool_]) -> str:
    """The first few of the chosen arms, for a message."""
    positions = np.flatnonzero(chosen)
    more = f" and {len(positions) - ARMS_SHOWN:,} more" if len(positions) > ARMS_SHOWN else ""
    return ", ".join(repr(arms[i]) for i in positions[:ARMS_SHOWN].tolist()) + more


def judge_support(
    rows: int,
    sums: WeightedSums,
    arms: Sequence[str | float],
    shares: NDArray[np.float64],
    logged: NDArray[np.bool_],
) -> tuple[float, tuple[str, ...]]:
    """Bound the share of the target's choices that the log does not cover, and list warnings."""
    warnings = []
    unlogged = ~logged & (shares > 0)
    missing = min(float(shares[unlogged].sum()), 1.0)
    if missing:
        warnings.append(
            f"the target gives {100 * missing:.3g}% of its choices to arms that were never logged "
            f"({listed(arms, unlogged)}); the intervals allow them any reward. "
            f"The log has {listed(arms, logged)}."
        )

    # The expected weight is the target's probability of choosing an arm that the logger could
    # have chosen too. With full support and correct propensities, that is 1.
    low, high = mean_weight(rows, sums)
    if high < 1 - missing - ROUNDING:
        missing = 1 - low
        warnings.append(
            f"the weights average {sums.w / rows:.3g}, not 1: the logger seldom or never made some "
            "of the target's choices, or the propensities are wrong. The intervals allow any "
            f"reward for {100 * missing:.3g}% of choices. Log with a min_probability."
        )
    elif is_overweight(rows, sums):
        warnings.append(
            f"the weights average {sums.w / rows:.3g}, not 1, so no figure here can be trusted: "
            "the propensities or the target's probabilities are wrong, or rows were filtered out."
        )

    size = effective_size(sums)
    if size < FEW_ROWS:
        warnings.append(
            f"the effective sample size is only {size:.3g}: few rows resemble the target's choices."
        )
    elif sums.max_weight > min(sums.wy, sums.w - sums.wy):
        warnings.append(
            f"one row holds {100 * sums.max_weight / sums.w:.2g}% of the weight, so a single "
            "reward could outweigh all that was seen; the intervals allow for that."
        )
    return missing, tuple(warnings)
