import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.core.base import BasePolicy

def play_log(
    policy: BasePolicy,
    positions: NDArray[np.int32],
    rewards: ArrayLike,
    propensities: ArrayLike,
    floor: float,
    seed: int,
    contexts: NDArray[np.float64] | None = None,
) -> tuple[NDArray[np.int64], int]: ...
def play_queues(
    policy: BasePolicy, positions: NDArray[np.int32], rewards: ArrayLike, seed: int
) -> tuple[NDArray[np.int64], int]: ...
