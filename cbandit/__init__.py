"""Multi-armed bandits with a compiled core: serve, simulate and evaluate with one policy object."""

import os as _os
import sys as _sys
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

try:
    from cbandit.core.policy import Policy
except ModuleNotFoundError as _error:
    if not (_error.name or "").startswith("cbandit."):
        raise
    raise ImportError(
        f"{__path__[0]} is cbandit's source, which has not been compiled for this Python. "
        f'To build it in place, run: pip install -e "{_os.path.dirname(__path__[0])}"\n'
        "If cbandit is already installed, start Python in another folder: this one hides it."
    ) from _error

from cbandit.core.choice import Choice
from cbandit.core.inputs.labels import UnknownArmError
from cbandit.core.random.rng import Xoshiro256
from cbandit.core.record import from_bytes, load
from cbandit.environments import (
    Bernoulli,
    Categorical,
    Drifting,
    Environment,
    Gaussian,
    Piecewise,
    RewardTable,
)
from cbandit.format import FormatError
from cbandit.policies import (
    IMED,
    KLUCB,
    UCB,
    EpsilonFirst,
    EpsilonGreedy,
    Exp3,
    Fixed,
    GaussianThompson,
    Gittins,
    Hedge,
    Maillard,
    Thompson,
    TsallisINF,
)

__version__ = "0.1.0"

# Pickles of format version 1 name these modules, whose public classes are all found here.
for _module in "core.labels", "core.rng", "policies.epsilon", "policies.exponential":
    _sys.modules[f"cbandit.{_module}"] = _sys.modules[__name__]

__all__ = [
    "IMED",
    "KLUCB",
    "UCB",
    "AutoLinear",
    "Bernoulli",
    "Categorical",
    "Choice",
    "Classification",
    "Comparison",
    "ContextualPolicy",
    "Drifting",
    "Environment",
    "EpsilonFirst",
    "EpsilonGreedy",
    "Estimate",
    "Evaluation",
    "Exp3",
    "Fixed",
    "FormatError",
    "Gaussian",
    "GaussianThompson",
    "Gittins",
    "Hedge",
    "Interval",
    "LinUCB",
    "LinearThompson",
    "LinearWorld",
    "LogisticWorld",
    "Maillard",
    "Piecewise",
    "Policy",
    "Replay",
    "Report",
    "Result",
    "RewardTable",
    "Thompson",
    "TsallisINF",
    "UnknownArmError",
    "Xoshiro256",
    "compare",
    "evaluate",
    "features_of",
    "from_bytes",
    "get_include",
    "intervals",
    "load",
    "reference",
    "replay",
    "report",
    "simulate",
    "stores",
    "testing",
    "theory",
    "winner",
]


def get_include() -> str:
    """The folder to put on Cython's include path, for `from cbandit cimport ...`.

    Example:
        >>> options = {"include_path": [cb.get_include()]}  # For cythonize(..., **options).
    """
    return _os.path.dirname(__path__[0])


# Many processes need none of these, so each is imported when it is first used.
if TYPE_CHECKING:
    from cbandit import reference, stores, testing, theory
    from cbandit.analysis import (
        Estimate,
        Evaluation,
        Interval,
        Replay,
        Report,
        evaluate,
        intervals,
        replay,
        report,
        winner,
    )
    from cbandit.core.contextual import ContextualPolicy
    from cbandit.core.inputs.frames import features_of
    from cbandit.environments.classification import Classification
    from cbandit.environments.worlds import LinearWorld, LogisticWorld
    from cbandit.policies.contextual import AutoLinear, LinearThompson, LinUCB
    from cbandit.simulation.results import Comparison, Result
    from cbandit.simulation.runner import compare, simulate
else:
    _LAZY_MODULES = ("analysis", "reference", "simulation", "stores", "testing", "theory")
    _LAZY_NAMES = {
        **dict.fromkeys(("Estimate", "Evaluation", "Interval", "Replay", "Report"), "analysis"),
        **dict.fromkeys(("evaluate", "intervals", "replay", "report", "winner"), "analysis"),
        **dict.fromkeys(("AutoLinear", "LinearThompson", "LinUCB"), "policies.contextual"),
        "ContextualPolicy": "core.contextual",
        "features_of": "core.inputs.frames",
        "Classification": "environments.classification",
        **dict.fromkeys(("LinearWorld", "LogisticWorld"), "environments.worlds"),
        **dict.fromkeys(("Comparison", "Result"), "simulation.results"),
        **dict.fromkeys(("compare", "simulate"), "simulation.runner"),
    }

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return _import_module(f"cbandit.{name}")
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module 'cbandit' has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module(f"cbandit.{_LAZY_NAMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
