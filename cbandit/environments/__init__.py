"""Environments, which give policies their rewards in a simulation."""

from cbandit.environments.changing import Piecewise, RewardTable
from cbandit.environments.environment import Environment
from cbandit.environments.stochastic import Bernoulli, Categorical, Gaussian

__all__ = ["Bernoulli", "Categorical", "Environment", "Gaussian", "Piecewise", "RewardTable"]
