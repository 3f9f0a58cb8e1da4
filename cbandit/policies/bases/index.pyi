from typing_extensions import disjoint_base

from cbandit.core.policy import Policy, _Arm

@disjoint_base
class IndexPolicy(Policy[_Arm]): ...
