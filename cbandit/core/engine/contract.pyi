from enum import IntEnum

from typing_extensions import disjoint_base

class Evidence(IntEnum):
    STATISTICS = 0
    EACH_REWARD = 1
    EVERY_ARM = 2

@disjoint_base
class Learner: ...
