"""A report's figures, without the methods that word and draw them."""

from dataclasses import dataclass

from cbandit.analysis.estimators import Estimate
from cbandit.analysis.reports.columns import Arm
from cbandit.analysis.reports.table import Table


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """`Report` describes each field."""

    arms: tuple[Arm, ...]
    control: Arm
    winner: Arm | None
    leader: Arm
    in_the_running: tuple[Arm, ...]
    ruled_out: tuple[Arm, ...]
    counts: dict[Arm, int]
    means: dict[Arm, Estimate]
    lift: dict[Arm, Estimate]
    difference: dict[Arm, Estimate]
    expected_loss: float
    gain: Estimate
    warnings: tuple[str, ...]
    level: float
    tolerance: float
    one_look: bool
    lower_is_better: bool
    _table: Table
    _noun: str
    _strays: tuple[Arm, ...]
