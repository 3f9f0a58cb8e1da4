import numpy as np
from numpy.typing import NDArray

from cbandit.core.random.rng import Xoshiro256

def sample(
    generator: Xoshiro256, family: str, size: int, first: float = 1.0, second: float = 1.0
) -> NDArray[np.float64]: ...
