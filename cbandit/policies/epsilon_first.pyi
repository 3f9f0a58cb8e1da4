from typing_extensions import disjoint_base

from cbandit.core.base import _Arm, _Seed
from cbandit.core.inputs.times import Duration
from cbandit.core.policy import Policy, _Arms, _Floor

@disjoint_base
class EpsilonFirst(Policy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        horizon: int,
        epsilon: float | None = None,
        commit: bool = False,
        *,
        seed: _Seed = None,
        min_probability: _Floor = 0.0,
        salt: str | None = None,
        half_life: Duration | None = None,
        discount: float = 1.0,
    ) -> None: ...
