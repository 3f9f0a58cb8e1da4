from typing_extensions import disjoint_base

from cbandit.core.policy import Policy, _Arm

@disjoint_base
class WeightPolicy(Policy[_Arm]): ...

@disjoint_base
class LossPolicy(WeightPolicy[_Arm]): ...
