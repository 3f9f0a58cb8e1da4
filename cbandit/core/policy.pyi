from collections.abc import Iterable, Mapping
from typing import Any, Protocol, SupportsFloat, SupportsIndex

from numpy.typing import NDArray

from cbandit.core.base import BasePolicy, _Arm, _Floats, _Seed
from cbandit.core.choice import Choice
from cbandit.core.inputs.times import Duration, Time

class _Count[Item](Protocol):  # lets a checker infer int labels from a number of arms
    def __index__(self) -> Item: ...

class _Array(Protocol):
    def __array__(self) -> NDArray[Any]: ...

type _Arms[Arm] = _Count[Arm] | Iterable[Arm]
type _Column[Cell] = Iterable[Cell] | _Array
type _Numbers = _Column[SupportsFloat]
type _ByArm = _Numbers | Mapping[Any, SupportsFloat]
type _Floor = float | _ByArm
type _Key = str | bytes | SupportsIndex | None
type _Range = tuple[float, float]

class Policy(BasePolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        *,
        seed: _Seed = None,
        min_probability: _Floor = 0.0,
        salt: str | None = None,
        reward_range: _Range | None = (0.0, 1.0),
        half_life: Duration | None = None,
        discount: float = 1.0,
    ) -> None: ...
    def select(self, among: _Column[_Arm] | None = None, *, key: _Key = None) -> _Arm: ...
    def choose(self, among: _Column[_Arm] | None = None, *, key: _Key = None) -> Choice[_Arm]: ...
    def select_many(self, n: SupportsIndex, among: _Column[_Arm] | None = None) -> NDArray[Any]: ...
    def choose_many(
        self, n: SupportsIndex, among: _Column[_Arm] | None = None
    ) -> tuple[NDArray[Any], _Floats]: ...
    def select_top(self, k: SupportsIndex, among: _Column[_Arm] | None = None) -> list[_Arm]: ...
    def choose_top(
        self, k: SupportsIndex, among: _Column[_Arm] | None = None
    ) -> list[Choice[_Arm]]: ...
    def probabilities(self, among: _Column[_Arm] | None = None) -> _Floats: ...
    def allocation(self, n: SupportsIndex) -> dict[_Arm, float]: ...
    def update(
        self,
        arm: _Arm,
        reward: SupportsFloat,
        propensity: SupportsFloat | None = None,
        *,
        at: Time | None = None,
    ) -> None: ...
    def update_many(
        self,
        arms: _Column[_Arm],
        rewards: _Numbers,
        propensities: _Numbers | SupportsFloat | None = None,
        *,
        at: _Column[Time] | Time | None = None,
    ) -> None: ...
    def revise(
        self,
        arm: _Arm,
        old: SupportsFloat,
        new: SupportsFloat,
        propensity: SupportsFloat | None = None,
        *,
        at: Time | None = None,
    ) -> None: ...
    def add_totals(
        self,
        arms: _Column[_Arm],
        counts: _ByArm,
        sums: _ByArm,
        squares: _ByArm | None = None,
        *,
        at: _Column[Time] | Time | None = None,
    ) -> None: ...
    def set_totals(
        self,
        arms: _Column[_Arm],
        counts: _ByArm,
        sums: _ByArm,
        squares: _ByArm | None = None,
        *,
        at: _Column[Time] | Time | None = None,
    ) -> None: ...
    @property
    def best_arm(self) -> _Arm | None: ...
    def _periods(self) -> tuple[dict[str, Any], list[Any]]: ...
    def _evidence(self) -> tuple[_Floats, _Floats, _Floats | None, float, float, bool]: ...
