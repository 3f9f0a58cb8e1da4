import numpy as np
from numpy.typing import ArrayLike, NDArray

def beta_chances(a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]: ...
def student_chances(
    location: ArrayLike, scale: ArrayLike, dof: ArrayLike
) -> NDArray[np.float64]: ...
