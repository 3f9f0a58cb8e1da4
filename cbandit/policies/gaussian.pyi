from typing_extensions import disjoint_base

from cbandit.core.base import _Arm, _Floats, _Seed
from cbandit.core.policy import Policy, _Arms

@disjoint_base
class GaussianThompson(Policy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        discount: float = 1.0,
    ) -> None: ...
    def probability_best(self) -> _Floats: ...
