from typing_extensions import disjoint_base

from cbandit.core.base import _Arm, _Seed
from cbandit.core.policy import Policy, _Arms

@disjoint_base
class EpsilonGreedy(Policy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        epsilon: float | None = None,
        power: float = 0.0,
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        discount: float = 1.0,
    ) -> None: ...
