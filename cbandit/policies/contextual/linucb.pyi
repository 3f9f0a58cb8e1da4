from typing import Any

from typing_extensions import disjoint_base

from cbandit.core.base import _Arm, _Seed
from cbandit.core.inputs.features import _Declaration
from cbandit.core.inputs.times import Duration
from cbandit.core.policy import _Arms, _Floor
from cbandit.policies.contextual.linear import LinearPolicy

@disjoint_base
class LinUCB(LinearPolicy[_Arm]):
    def __init__(
        self,
        arms: _Arms[_Arm],
        context: _Declaration,
        *,
        alpha: float = 1.0,
        ridge: float = 1.0,
        attributes: _Declaration | None = None,
        attribute_values: Any = None,
        seed: _Seed = None,
        min_probability: _Floor = 0.0,
        salt: str | None = None,
        half_life: Duration | None = None,
    ) -> None: ...
