from typing_extensions import disjoint_base

from cbandit.core.policy import _Arm, _Arms, _Floats, _Range, _Seed
from cbandit.policies.bases.index import IndexPolicy

@disjoint_base
class UCB(IndexPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        alpha: float = 4.0,
        horizon: int | None = None,
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        reward_range: _Range = (0.0, 1.0),
        discount: float = 1.0,
    ) -> None: ...
    def indices(self) -> _Floats: ...
