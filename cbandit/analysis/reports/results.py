"""What `report` returns."""

from __future__ import annotations  # help() must not look up names that only checkers import.

import math
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from cbandit.analysis.estimators import Estimate
from cbandit.analysis.reports import wording
from cbandit.analysis.reports.findings import Findings

if TYPE_CHECKING:
    from os import PathLike

    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report(Findings):
    """The verdict on a test, as `report` returns it. Print it, or show it in a notebook.

    Attributes:
        arms: The arms that have observations.
        control: The arm that lifts are measured from.
        winner: The best arm once that is settled, else None. Arm 0 is falsy: test `is not None`.
        leader: The arm to ship if you had to stop now.
        in_the_running: The arms that could still be the best.
        ruled_out: The arms that another has beaten.
        counts: By arm, the number of observations, or of visitors if there are units.
        means: By arm, an `Estimate` of the mean reward over the periods in which it ran. Under a
            trend these do not compare fairly, and lifts do.
        lift: For each arm but the control, an `Estimate` of how far its mean is above the
            control's, within periods: 0.1 is 10% above. Its value is NaN if the two never ran
            together, or if the control's mean is not positive.
        difference: The same in the rewards' unit.
        expected_loss: What shipping the leader now is expected to lose against the best arm, for
            each observation. It is NaN if an arm in the running never ran beside the leader. It
            leaves out arms with a handful of observations and under 1% of the leader's.
        gain: An `Estimate` of the total that the allocation earned, or saved, over an even split.
        warnings: Sentences on what may be wrong with the test or its data.
        level, tolerance, one_look, lower_is_better: As given to `report`.
        _table, _noun, _strays: Private: what the plots and the wording need.

    Example:
        >>> report = cb.report(["a", "b", "c"], counts=[5000] * 3, sums=[100, 210, 200])
        >>> report.winner, report.leader, report.ruled_out
        (None, 'b', ('a',))
    """

    @property
    def summary(self) -> str:
        """The verdict in a sentence or two."""
        return wording.summary(self)

    def __repr__(self) -> str:
        return wording.as_text(self)

    def _repr_html_(self) -> str:
        return wording.as_html(self)

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Draw the lifts and, if there are several periods, the means and traffic over time.

        Args:
            path: A file to save the picture in. Without it, the figure belongs to pyplot.

        Raises:
            ModuleNotFoundError: If Matplotlib is not installed.

        Example:
            >>> report = cb.report(["plain", "bold"], counts=[8000, 8000], sums=[200, 320])
            >>> figure = report.plot("report.png")
        """
        if find_spec("matplotlib") is None:
            raise ModuleNotFoundError('plots need Matplotlib: pip install "cbandit[plot]"')
        from cbandit.analysis.reports import plots

        return plots.draw(self, path)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data for JSON, with None for what is unknown or unbounded.

        Under "arms" is a list with a dict for each arm, so labels keep their type.

        Example:
            >>> report = cb.report(["plain", "bold"], counts=[8000, 8000], sums=[200, 320])
            >>> bold = report.to_dict()["arms"][1]
            >>> bold["arm"], bold["status"], bold["mean"]["value"]
            ('bold', 'winner', 0.04)
        """
        total, statuses = sum(self.counts.values()), wording.statuses(self)
        return {
            "summary": self.summary,
            "winner": self.winner,
            "leader": self.leader,
            "control": self.control,
            "in_the_running": list(self.in_the_running),
            "ruled_out": list(self.ruled_out),
            "arms": [
                {
                    "arm": arm,
                    "status": statuses[arm],
                    "count": self.counts[arm],
                    "traffic": self.counts[arm] / total,
                    "mean": _plain(self.means[arm]),
                    "lift": _plain(self.lift.get(arm)),
                    "difference": _plain(self.difference.get(arm)),
                }
                for arm in self.arms
            ],
            "expected_loss": _finite(self.expected_loss),
            "gain": _plain(self.gain),
            "warnings": list(self.warnings),
            "periods": len(self._table.periods),
            "level": self.level,
            "tolerance": _finite(self.tolerance),
            "one_look": self.one_look,
            "lower_is_better": self.lower_is_better,
        }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _plain(estimate: Estimate | None) -> dict[str, float | None] | None:
    if estimate is None:
        return None
    return {name: _finite(number) for name, number in estimate._asdict().items()}
