from collections.abc import Mapping

from typing_extensions import disjoint_base

from cbandit.core.base import _Arm, _Seed
from cbandit.core.inputs.times import Time
from cbandit.core.policy import Policy, _Arms, _Floor, _Numbers, _Range

@disjoint_base
class Hedge(Policy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        horizon: int | None = None,
        learning_rate: float | None = None,
        *,
        seed: _Seed = None,
        min_probability: _Floor = 0.0,
        salt: str | None = None,
        reward_range: _Range = (0.0, 1.0),
    ) -> None: ...
    def update_all(
        self, rewards: _Numbers | Mapping[_Arm, float], *, at: Time | None = None
    ) -> None: ...
