from typing import Any, SupportsFloat, SupportsIndex

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from cbandit.core.base import BasePolicy, _Arm, _Floats
from cbandit.core.choice import Choice
from cbandit.core.inputs.features import Features
from cbandit.core.inputs.times import Time
from cbandit.core.policy import _Column, _Key, _Numbers

type _Context = Any  # A mapping, a sequence or a row of a table.
type _Contexts = Any  # A table, a 2-D array or a list of contexts.

@disjoint_base
class ContextualPolicy(BasePolicy[_Arm]):
    def __init__(self) -> None: ...
    @property
    def _features(self) -> Features: ...
    def select(
        self, context: _Context, among: _Column[_Arm] | None = None, *, key: _Key = None
    ) -> _Arm: ...
    def choose(
        self, context: _Context, among: _Column[_Arm] | None = None, *, key: _Key = None
    ) -> Choice[_Arm]: ...
    def select_many(
        self, contexts: _Contexts, among: _Column[_Arm] | None = None
    ) -> NDArray[Any]: ...
    def choose_many(
        self, contexts: _Contexts, among: _Column[_Arm] | None = None
    ) -> tuple[NDArray[Any], _Floats]: ...
    def select_top(
        self, k: SupportsIndex, context: _Context, among: _Column[_Arm] | None = None
    ) -> list[_Arm]: ...
    def choose_top(
        self, k: SupportsIndex, context: _Context, among: _Column[_Arm] | None = None
    ) -> list[Choice[_Arm]]: ...
    def probabilities(self, context: _Context, among: _Column[_Arm] | None = None) -> _Floats: ...
    def probabilities_many(
        self, contexts: _Contexts, among: _Column[_Arm] | None = None
    ) -> _Floats: ...
    def expected(self, context: _Context) -> _Floats: ...
    def expected_many(self, contexts: _Contexts) -> _Floats: ...
    def update(
        self,
        arm: _Arm,
        reward: SupportsFloat,
        context: _Context,
        propensity: SupportsFloat | None = None,
        *,
        at: Time | None = None,
    ) -> None: ...
    def update_many(
        self,
        arms: _Column[_Arm],
        rewards: _Numbers,
        contexts: _Contexts,
        propensities: _Numbers | SupportsFloat | None = None,
        *,
        at: _Column[Time] | Time | None = None,
    ) -> None: ...
    def revise(
        self,
        arm: _Arm,
        old: SupportsFloat,
        new: SupportsFloat,
        context: _Context,
        propensity: SupportsFloat | None = None,
        *,
        at: Time | None = None,
    ) -> None: ...
    @property
    def fallbacks(self) -> dict[Any, int]: ...
