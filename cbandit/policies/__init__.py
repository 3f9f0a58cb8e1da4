"""The built-in policies, one family per file."""

from cbandit.policies.epsilon import EpsilonFirst, EpsilonGreedy
from cbandit.policies.exponential import Exp3, Hedge
from cbandit.policies.fixed import Fixed
from cbandit.policies.gaussian import GaussianThompson
from cbandit.policies.imed import IMED
from cbandit.policies.klucb import KLUCB
from cbandit.policies.maillard import Maillard
from cbandit.policies.thompson import Thompson
from cbandit.policies.tsallis import TsallisINF
from cbandit.policies.ucb import UCB

__all__ = [
    "IMED",
    "KLUCB",
    "UCB",
    "EpsilonFirst",
    "EpsilonGreedy",
    "Exp3",
    "Fixed",
    "GaussianThompson",
    "Hedge",
    "Maillard",
    "Thompson",
    "TsallisINF",
]
