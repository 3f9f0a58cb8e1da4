import numpy as np
from numpy.typing import NDArray

def spread_between(*moments: NDArray[np.float64]) -> NDArray[np.float64]: ...
