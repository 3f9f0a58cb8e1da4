"""Decisions from data: reports, off-policy estimates, replay and stopping rules."""

from cbandit.analysis.bounds import Interval
from cbandit.analysis.estimators import Estimate
from cbandit.analysis.evaluation import Evaluation, evaluate
from cbandit.analysis.replaying import Replay, replay
from cbandit.analysis.reports.reporting import report
from cbandit.analysis.reports.results import Report
from cbandit.analysis.stopping import intervals, winner

__all__ = [
    "Estimate",
    "Evaluation",
    "Interval",
    "Replay",
    "Report",
    "evaluate",
    "intervals",
    "replay",
    "report",
    "winner",
]
