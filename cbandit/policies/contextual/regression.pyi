from cbandit.core.base import _Arm
from cbandit.policies.contextual.moments import MomentPolicy

class RidgePolicy(MomentPolicy[_Arm]): ...
