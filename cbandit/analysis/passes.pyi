from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

def locate(
    known: Sequence[str | int], logged: ArrayLike
) -> tuple[tuple[str | int, ...], NDArray[np.int32]]: ...
def sum_cells(
    positions: NDArray[np.int32] | None,
    shares: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    low: float,
    high: float,
) -> NDArray[np.float64]: ...
