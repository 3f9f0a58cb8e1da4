from typing_extensions import disjoint_base

from cbandit.core.policy import _Arm, _Arms, _Seed
from cbandit.policies.bases.index import IndexPolicy

@disjoint_base
class EpsilonPolicy(IndexPolicy[_Arm]): ...

@disjoint_base
class EpsilonGreedy(EpsilonPolicy[_Arm]):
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

@disjoint_base
class EpsilonFirst(EpsilonPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        horizon: int,
        epsilon: float | None = None,
        commit: bool = False,
        *,
        seed: _Seed = None,
        min_probability: float = 0.0,
        discount: float = 1.0,
    ) -> None: ...
