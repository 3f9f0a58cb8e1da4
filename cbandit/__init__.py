"""Multi-armed bandits with a compiled core: serve, simulate and evaluate with one policy object."""

from cbandit import theory
from cbandit.analysis import (
    Estimate,
    Evaluation,
    Interval,
    Replay,
    evaluate,
    intervals,
    replay,
    winner,
)
from cbandit.core.choice import Choice
from cbandit.core.labels import UnknownArmError
from cbandit.core.policy import Policy
from cbandit.core.record import from_bytes, load
from cbandit.core.rng import Xoshiro256
from cbandit.environments import (
    Bernoulli,
    Categorical,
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
    Hedge,
    Maillard,
    Thompson,
    TsallisINF,
)
from cbandit.simulation.results import Comparison, Result
from cbandit.simulation.runner import compare, simulate

__all__ = [
    "IMED",
    "KLUCB",
    "UCB",
    "Bernoulli",
    "Categorical",
    "Choice",
    "Comparison",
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
    "Hedge",
    "Interval",
    "Maillard",
    "Piecewise",
    "Policy",
    "Replay",
    "Result",
    "RewardTable",
    "Thompson",
    "TsallisINF",
    "UnknownArmError",
    "Xoshiro256",
    "compare",
    "evaluate",
    "from_bytes",
    "intervals",
    "load",
    "replay",
    "simulate",
    "theory",
    "winner",
]
