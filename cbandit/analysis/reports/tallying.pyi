from typing import Any

import numpy as np
from numpy.typing import NDArray

def number_keys(keys: NDArray[np.uint32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def number_objects(values: Any) -> tuple[NDArray[np.int32], list[Any]]: ...
def tally(
    periods: NDArray[np.int32],
    arms: NDArray[np.int32],
    rewards: NDArray[np.float64],
    n_periods: int,
    n_arms: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def first_rows(
    units: NDArray[np.int32], periods: NDArray[np.int32], n_units: int
) -> NDArray[np.int32]: ...
def order_signs(
    periods: NDArray[np.int32],
    arms: NDArray[np.int32],
    rewards: NDArray[np.float64],
    n_periods: int,
) -> NDArray[np.int32]: ...
def cut_periods(
    periods: NDArray[np.int32], firsts: NDArray[np.int32], lengths: NDArray[np.int32]
) -> NDArray[np.int32]: ...
