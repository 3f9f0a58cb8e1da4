from typing_extensions import disjoint_base

from cbandit.core.base import _Arm
from cbandit.core.contextual import ContextualPolicy

@disjoint_base
class MomentPolicy(ContextualPolicy[_Arm]): ...
