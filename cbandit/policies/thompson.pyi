from collections.abc import Mapping

from typing_extensions import disjoint_base

from cbandit.core.base import _Arm, _Floats, _Seed
from cbandit.core.inputs.times import Duration
from cbandit.core.policy import Policy, _Arms, _Floor, _Range

@disjoint_base
class Thompson(Policy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        prior: tuple[float, float] | Mapping[_Arm, tuple[float, float]] = (1.0, 1.0),
        *,
        seed: _Seed = None,
        min_probability: _Floor = 0.0,
        salt: str | None = None,
        reward_range: _Range = (0.0, 1.0),
        half_life: Duration | None = None,
        discount: float = 1.0,
    ) -> None: ...
    def probability_best(self) -> _Floats: ...
