from typing_extensions import disjoint_base

from cbandit.core.base import _Arm
from cbandit.policies.contextual.moments import MomentPolicy

@disjoint_base
class RidgePolicy(MomentPolicy[_Arm]): ...
