from typing_extensions import disjoint_base

from cbandit.core.policy import _Arm, _Arms, _Floats, _Seed
from cbandit.policies.bases.sampling import SamplingPolicy

@disjoint_base
class GaussianThompson(SamplingPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        discount: float = 1.0,
    ) -> None: ...
    def probability_best(self) -> _Floats: ...
