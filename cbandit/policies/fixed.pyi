from collections.abc import Mapping

from typing_extensions import disjoint_base

from cbandit.core.policy import _Arm, _Arms, _Numbers, _Seed
from cbandit.policies.bases.weights import WeightPolicy

@disjoint_base
class Fixed(WeightPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        weights: _Numbers | Mapping[_Arm, float] | None = None,
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
    ) -> None: ...
