from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.core.base import BasePolicy

def locate(
    known: BasePolicy | Sequence[str | float], logged: ArrayLike
) -> tuple[Sequence[str | float], NDArray[np.int32]]: ...
def sum_log(
    positions: NDArray[np.int32] | None,
    shares: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    low: float,
    high: float,
) -> NDArray[np.float64]: ...
