"""Environments, which give policies their rewards in a simulation."""

from cbandit.environments.changing import Piecewise, RewardTable
from cbandit.environments.drifting import Drifting
from cbandit.environments.environment import Environment
from cbandit.environments.stochastic import Bernoulli, Categorical, Gaussian

__all__ = [
    "Bernoulli",
    "Categorical",
    "Drifting",
    "Environment",
    "Gaussian",
    "Piecewise",
    "RewardTable",
]
