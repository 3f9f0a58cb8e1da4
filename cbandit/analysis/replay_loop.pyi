import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.core.policy import Policy

def play_log(
    policy: Policy,
    positions: NDArray[np.int32],
    rewards: ArrayLike,
    propensities: ArrayLike,
    floor: float,
    seed: int,
) -> tuple[NDArray[np.int64], int]: ...
