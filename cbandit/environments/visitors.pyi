from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from cbandit.core.base import _Floats
from cbandit.environments.environment import Environment

class ContextualEnvironment(Environment): ...

@disjoint_base
class Visitors(Environment):
    @property
    def n_features(self) -> int: ...
    @property
    def round_cost(self) -> int: ...

@final
class ShuffledRows(Visitors):
    def __init__(self, n_arms: int, rows: _Floats, answers: NDArray[np.intp]) -> None: ...

@final
class DrawnVisitors(Visitors):
    def __init__(
        self,
        sizes: NDArray[np.intp],
        effects: _Floats,
        sd: float | None,
        shown: NDArray[np.intp],
        codes: _Floats,
    ) -> None: ...
