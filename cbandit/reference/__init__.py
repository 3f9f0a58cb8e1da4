"""The textbook policies, environments and simulator in plain Python.

These are the tests' oracle and the benchmarks' baseline, and a readable statement of what the
compiled classes of the same names compute. They use the standard library only, barely check their
input and have no serving features: no masks, probability floor, pending selections or saved state.
"""

from cbandit.reference.adversarial import Exp3, Hedge, TsallisINF
from cbandit.reference.contextual import AutoLinear, ContextualPolicy, LinearThompson, LinUCB
from cbandit.reference.environments import (
    Bernoulli,
    Categorical,
    Classification,
    Environment,
    Gaussian,
    LinearWorld,
    LogisticWorld,
    Piecewise,
    RewardTable,
)
from cbandit.reference.gittins import Gittins
from cbandit.reference.policy import Fixed, Policy
from cbandit.reference.simulation import Result, compare, simulate
from cbandit.reference.stochastic import (
    IMED,
    KLUCB,
    UCB,
    EpsilonFirst,
    EpsilonGreedy,
    GaussianThompson,
    Maillard,
    Thompson,
    kl_bernoulli,
)

__all__ = [
    "IMED",
    "KLUCB",
    "UCB",
    "AutoLinear",
    "Bernoulli",
    "Categorical",
    "Classification",
    "ContextualPolicy",
    "Environment",
    "EpsilonFirst",
    "EpsilonGreedy",
    "Exp3",
    "Fixed",
    "Gaussian",
    "GaussianThompson",
    "Gittins",
    "Hedge",
    "LinUCB",
    "LinearThompson",
    "LinearWorld",
    "LogisticWorld",
    "Maillard",
    "Piecewise",
    "Policy",
    "Result",
    "RewardTable",
    "Thompson",
    "TsallisINF",
    "compare",
    "kl_bernoulli",
    "simulate",
]
