from typing_extensions import disjoint_base

from cbandit.core.policy import _Arm, _Arms, _Range, _Seed
from cbandit.policies.bases.weights import LossPolicy

@disjoint_base
class TsallisINF(LossPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        reward_range: _Range = (0.0, 1.0),
    ) -> None: ...
