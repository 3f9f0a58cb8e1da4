from typing import Any

import numpy as np
from numpy.typing import NDArray

def read_pairs(
    cells: NDArray[np.float64], labels: list[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None: ...
