from collections.abc import Iterable
from typing import final

from cbandit.environments.environment import Environment, _Rows

@final
class Piecewise(Environment):
    def __init__(self, phases: Iterable[tuple[int, Environment]]) -> None: ...
    @property
    def phases(self) -> tuple[tuple[int, Environment], ...]: ...
    @property
    def rounds(self) -> int: ...

@final
class RewardTable(Environment):
    def __init__(self, rewards: _Rows) -> None: ...
    @property
    def rounds(self) -> int: ...
