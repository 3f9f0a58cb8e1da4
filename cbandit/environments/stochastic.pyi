from typing import final

from cbandit.core.base import _Floats
from cbandit.core.policy import _ByArm, _Numbers
from cbandit.environments.environment import Environment, _Rows

@final
class Bernoulli(Environment):
    def __init__(self, means: _ByArm) -> None: ...
    @property
    def means(self) -> _Floats: ...

@final
class Gaussian(Environment):
    def __init__(self, means: _ByArm, sd: float | _ByArm = 1.0) -> None: ...
    @property
    def means(self) -> _Floats: ...
    @property
    def sd(self) -> _Floats: ...

@final
class Categorical(Environment):
    def __init__(self, values: _Numbers, weights: _Rows) -> None: ...
    @property
    def means(self) -> _Floats: ...
