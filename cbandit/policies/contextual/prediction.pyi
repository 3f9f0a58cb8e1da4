from cbandit.core.base import _Arm
from cbandit.policies.contextual.regression import RidgePolicy

class PredictingPolicy(RidgePolicy[_Arm]): ...
