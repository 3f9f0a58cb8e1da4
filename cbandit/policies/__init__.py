"""The built-in policies, each in a file that reads as its formula."""

from cbandit.policies.epsilon_first import EpsilonFirst
from cbandit.policies.epsilon_greedy import EpsilonGreedy
from cbandit.policies.exp3 import Exp3
from cbandit.policies.fixed import Fixed
from cbandit.policies.gaussian import GaussianThompson
from cbandit.policies.gittins import Gittins
from cbandit.policies.hedge import Hedge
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
    "Gittins",
    "Hedge",
    "Maillard",
    "Thompson",
    "TsallisINF",
]
