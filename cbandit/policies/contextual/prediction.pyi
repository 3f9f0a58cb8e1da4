from typing_extensions import disjoint_base

from cbandit.core.base import _Arm
from cbandit.policies.contextual.regression import RidgePolicy

@disjoint_base
class PredictingPolicy(RidgePolicy[_Arm]): ...
