from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from cbandit.core.base import BasePolicy, _Floats
from cbandit.core.inputs.features import Features
from cbandit.core.policy import _Array, _ByArm, _Numbers
from cbandit.environments.visitors import Visitors

type _Rows = _Array | Iterable[_Numbers] | Mapping[Any, _Numbers]

@disjoint_base
class Environment:
    def __init__(
        self, arms: SupportsIndex | Iterable[str | float], means: _ByArm | None = None
    ) -> None: ...
    @property
    def arms(self) -> tuple[Any, ...]: ...
    @property
    def means(self) -> _Floats | None: ...
    @property
    def rounds(self) -> int | None: ...
    def _phases(
        self, horizon: int, duration: float | None = None
    ) -> list[tuple[int, Environment]]: ...
    def _best_totals(self, steps: NDArray[np.int64]) -> _Floats | None: ...
    def _visitors(self, features: Features | None) -> Visitors | None: ...
    def _slots(self, policy: BasePolicy) -> NDArray[np.intp]: ...
