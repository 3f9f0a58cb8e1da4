"""The policies and the made-up instances that several sections share."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cbandit

HORIZON = 10_000
INSTANCES = {
    "easy": np.linspace(0.05, 0.95, 10),
    "hard": np.array([0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]),
}

POLICIES = (
    "Fixed",
    "EpsilonFirst",
    "EpsilonGreedy",
    "UCB",
    "Exp3",
    "Hedge",
    "KLUCB",
    "IMED",
    "Maillard",
    "TsallisINF",
    "Thompson",
    "GaussianThompson",
    "Gittins",
)
ADVERSARIAL = ("Exp3", "Hedge", "TsallisINF")  # they learn from losses, not from arm statistics
BANDITS = tuple(name for name in POLICIES if name != "Hedge")  # they learn through update()
STATISTICAL = tuple(name for name in POLICIES if name not in ADVERSARIAL)
CONTEXTUAL = ("AutoLinear", "LinUCB", "LinearThompson")


def make(name: str, arms: Any, library: ModuleType = cbandit, **settings: Any) -> Any:
    """A seeded policy at its default settings, from cbandit or cbandit.reference."""
    required = {"horizon": HORIZON} if name == "EpsilonFirst" else {}
    return getattr(library, name)(arms, **{"seed": 0} | required | settings)


def spread_means(n_arms: int) -> NDArray[np.float64]:
    """Evenly from 0.05 to 0.95, shuffled so that no position is favoured."""
    return np.random.default_rng(0).permutation(np.linspace(0.05, 0.95, n_arms))
