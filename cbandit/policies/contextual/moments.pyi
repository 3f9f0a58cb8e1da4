from cbandit.core.base import _Arm
from cbandit.core.contextual import ContextualPolicy

class MomentPolicy(ContextualPolicy[_Arm]): ...
