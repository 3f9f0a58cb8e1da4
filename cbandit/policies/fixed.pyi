from collections.abc import Mapping

from typing_extensions import disjoint_base

from cbandit.core.base import _Arm, _Seed
from cbandit.core.policy import Policy, _Arms, _Floor, _Numbers

@disjoint_base
class Fixed(Policy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        weights: _Numbers | Mapping[_Arm, float] | None = None,
        *,
        seed: _Seed = None,
        min_probability: _Floor = 0.0,
        salt: str | None = None,
    ) -> None: ...
