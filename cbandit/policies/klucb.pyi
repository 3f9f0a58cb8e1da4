from typing_extensions import disjoint_base

from cbandit.core.policy import _Arm, _Arms, _Floats, _Range, _Seed
from cbandit.policies.bases.index import IndexPolicy

@disjoint_base
class KLUCB(IndexPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        plus: bool = False,
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        reward_range: _Range = (0.0, 1.0),
        discount: float = 1.0,
    ) -> None: ...
    def indices(self) -> _Floats: ...
