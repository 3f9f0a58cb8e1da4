"""The columns of a log, checked."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.analysis.bounds import Interval
from cbandit.core.inputs.arrays import column, float_column
from cbandit.core.inputs.checks import real

# No logger draws an arm less likely than this. The limit keeps sums of squared weights finite.
SMALLEST_PROPENSITY = 1e-30
PROPENSITY = (
    f"the probability with which the arm was chosen: above 0 ({SMALLEST_PROPENSITY:g} at least) "
    "and at most 1"
)


class Log(NamedTuple):
    arms: list[Any] | NDArray[Any]
    rewards: NDArray[np.float64]
    propensities: NDArray[np.float64]


def checked_log(
    arms: ArrayLike, rewards: ArrayLike, propensities: ArrayLike, allowed: Interval, remedy: str
) -> Log:
    """`remedy` says what to do about a reward outside the `allowed` range."""
    labels = column("arms", arms)
    rows = len(labels)
    if np.isscalar(propensities):
        propensities = np.full(rows, real("propensities", propensities))
    log = Log(
        labels,
        float_column("rewards", rewards, rows),
        float_column("propensities", propensities, rows),
    )
    if not rows:
        raise ValueError("the log has no rows")
    require(log.propensities, Interval(SMALLEST_PROPENSITY, 1.0), "propensity", PROPENSITY)
    wanted = f"between {allowed.low:g} and {allowed.high:g}"
    require(log.rewards, allowed, "reward", wanted, remedy)
    return log


def require(
    values: NDArray[np.float64], allowed: Interval, noun: str, wanted: str, remedy: str = ""
) -> None:
    """Refuse the first value that is NaN or is not within `allowed`."""
    if values.min() >= allowed.low and values.max() <= allowed.high:
        return
    row = int(np.argmin((values >= allowed.low) & (values <= allowed.high)))
    if np.isnan(values[row]):
        raise ValueError(f"row {row}: the {noun} is missing; fill it in or leave the row out")
    message = f"row {row}: the {noun} is {values[row]:.15g} but must be {wanted}"
    raise ValueError(f"{message}; {remedy}" if remedy else message)
