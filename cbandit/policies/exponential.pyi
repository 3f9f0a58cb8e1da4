from collections.abc import Mapping

from typing_extensions import disjoint_base

from cbandit.core.policy import _Arm, _Arms, _Numbers, _Range, _Seed
from cbandit.policies.bases.weights import LossPolicy

@disjoint_base
class ExponentialPolicy(LossPolicy[_Arm]): ...

@disjoint_base
class Exp3(ExponentialPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        horizon: int | None = None,
        learning_rate: float | None = None,
        implicit: bool = False,
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        reward_range: _Range = (0.0, 1.0),
    ) -> None: ...

@disjoint_base
class Hedge(ExponentialPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        horizon: int | None = None,
        learning_rate: float | None = None,
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        reward_range: _Range = (0.0, 1.0),
    ) -> None: ...
    def update_all(self, rewards: _Numbers | Mapping[_Arm, float]) -> None: ...
