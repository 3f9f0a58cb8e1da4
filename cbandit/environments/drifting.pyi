from collections.abc import Iterable
from typing import final

from cbandit.core.base import _Floats
from cbandit.core.inputs.times import Duration
from cbandit.core.policy import _ByArm
from cbandit.environments.environment import Environment

@final
class Drifting(Environment):
    def __init__(
        self,
        means: _ByArm,
        *,
        drift: float = 0.3,
        timescale: Duration = ...,
        weekly: float = 0.2,
        seed: int = 0,
    ) -> None: ...
    @property
    def drift(self) -> float: ...
    @property
    def timescale(self) -> float: ...
    @property
    def weekly(self) -> float: ...
    @property
    def seed(self) -> int: ...
    def means_at(self, times: Duration | Iterable[Duration]) -> _Floats: ...
