"""Decisions from data: off-policy estimates, replay and stopping rules."""

from cbandit.analysis.bounds import Interval
from cbandit.analysis.estimators import Estimate
from cbandit.analysis.evaluation import Evaluation, evaluate
from cbandit.analysis.replaying import Replay, replay
from cbandit.analysis.stopping import intervals, winner

__all__ = [
    "Estimate",
    "Evaluation",
    "Interval",
    "Replay",
    "evaluate",
    "intervals",
    "replay",
    "winner",
]
