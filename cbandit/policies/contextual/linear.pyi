from typing import Any

from cbandit.core.base import _Arm
from cbandit.policies.contextual.prediction import PredictingPolicy

class LinearPolicy(PredictingPolicy[_Arm]):
    def coefficients(self) -> dict[_Arm, dict[Any, Any]]: ...
