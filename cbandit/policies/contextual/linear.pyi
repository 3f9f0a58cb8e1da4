from collections.abc import Iterable
from typing import Any, SupportsIndex

from typing_extensions import disjoint_base

from cbandit.core.base import _Arm
from cbandit.policies.contextual.prediction import PredictingPolicy

@disjoint_base
class LinearPolicy(PredictingPolicy[_Arm]):
    def coefficients(self) -> dict[_Arm, dict[Any, Any]]: ...
    def set_arms(self, arms: SupportsIndex | Iterable[_Arm], **settings: Any) -> None: ...
