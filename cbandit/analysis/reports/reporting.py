"""`report`: from a test's rows or totals to its verdict."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cbandit.analysis.arguments import checked_level
from cbandit.analysis.boundaries import mean_radius, pair_error
from cbandit.analysis.estimators import Estimate
from cbandit.analysis.reports import checks
from cbandit.analysis.reports.columns import Arm
from cbandit.analysis.reports.pairs import Duels, Totals, duels, lift_bounds, span_of, totals_of
from cbandit.analysis.reports.results import Report
from cbandit.analysis.reports.table import Table, from_rows, from_totals, listed
from cbandit.analysis.reports.verdict import agreed, expected_loss, gain, judge, strays
from cbandit.core.inputs.checks import flag, real_between
from cbandit.core.inputs.float_labels import as_written
from cbandit.core.inputs.labels import UnknownArmError

CONTROL_WORDS = "control", "ctrl", "baseline", "original", "old", "holdout"
UNKNOWN = Estimate(math.nan, -math.inf, math.inf)


def report(
    arms: ArrayLike,
    rewards: ArrayLike | None = None,
    *,
    counts: ArrayLike | None = None,
    sums: ArrayLike | None = None,
    squares: ArrayLike | None = None,
    period: ArrayLike | Sequence[object] | None = None,
    unit: ArrayLike | Sequence[object] | None = None,
    per_unit: Literal["mean", "sum"] = "mean",
    control: Arm | None = None,
    level: float = 0.95,
    tolerance: float = 0.0,
    one_look: bool = False,
    shares: Mapping[str, float] | Mapping[int, float] | ArrayLike | None = None,
    lower_is_better: bool = False,
) -> Report:
    """Which arm wins, and by how much, from the rows or the totals of a test or a bandit.

    Arms are compared within periods, so a trend that they share cannot pick the winner, however
    traffic moved between periods. It needs no propensities and no range for the rewards, and it
    stays valid however often you look.

    Args:
        arms: Each row's arm.
        rewards: Each row's reward, if a row is one observation.
        counts, sums: Each row's number of observations and their total reward, if rows are totals.
            Rows for the same arm and period are added up.
        squares: Each row's sum of squared rewards. Totals need it unless they count clicks.
        period: Each row's period, such as its day. Single observations are taken to be in order
            of time, within their period if any, and cut into stretches. Without periods, the k-th
            rows of totals of each arm go together.
        unit: Each row's visitor. A visitor's rows count as one observation, for the arm and the
            period in which they were first seen.
        per_unit: Whether a visitor's reward is the "mean" or the "sum" of their rows.
        control: The arm that lifts are measured from. It defaults to the one whose label has the
            word control, ctrl, baseline, original, old or holdout, or else to the first: in sorted
            order for observations, and as given for totals.
        level: The confidence level, above 0 and below 1.
        tolerance: Settle for an arm that is within this much of the best, in the rewards' unit.
        one_look: Give narrower intervals, which hold only if the test's size was fixed beforehand.
        shares: The planned split, as a dict by arm. The report warns if traffic does not fit it.
        lower_is_better: Whether the rewards are costs.

    Raises:
        TypeError: Unless there are either rewards, or counts and sums.
        ValueError: If a cell is missing or impossible, the columns differ in length, fewer than two
            arms have observations, there are over a million arms or ten million pairs of arm and
            period, or the rewards are clicks and the tolerance is 1 or more.
        UnknownArmError: If the control is not among the arms, or `shares` lacks one.

    Example:
        >>> report = cb.report(["plain", "bold"], counts=[8000, 8000], sums=[200, 320])
        >>> report.winner, round(report.lift["bold"].value, 2)
        ('bold', 0.6)
    """
    level = checked_level(level)
    tolerance = real_between("tolerance", tolerance, 0, math.inf)
    one_look, lower_is_better = flag("one_look", one_look), flag("lower_is_better", lower_is_better)
    if per_unit not in ("mean", "sum"):
        raise ValueError(f'per_unit must be "mean" or "sum", not {per_unit!r}')
    if rewards is not None and counts is None and sums is None and squares is None:
        table = from_rows(arms, rewards, period, unit, per_unit)
    elif rewards is not None or counts is None or sums is None:
        raise TypeError("pass either rewards, with a row for each observation, or counts and sums")
    elif unit is not None:
        raise TypeError("unit needs rewards; if each row totals one visitor, pass its reward")
    else:
        table = from_totals(arms, counts, sums, squares, period)
    if table.clicks and tolerance >= 1:
        raise ValueError(
            f"a tolerance of {tolerance:g} would accept any arm, since rates lie from 0 to 1; "
            "0.01 is one percentage point"
        )
    base = _control(table.arms, control)
    planned = None if shares is None else checks.planned_shares(shares, table.arms)

    totals, error = totals_of(table), pair_error(level, len(table.arms))
    against = cache(partial(duels, table, totals, error=error, one_look=one_look))
    sign = -1 if lower_is_better else 1
    verdict = judge(table, totals, against, sign, tolerance)
    differences, lifts = _from_control(table, against(base), base)
    warnings = [
        *checks.traffic_warnings(table, totals, planned),
        *table.notes,
        *checks.visit_warnings(table, base),
        *checks.overlap_warnings(table, totals, against(base), base),
    ]
    if (added := table.increments) is not None:
        added_totals = totals_of(added)
        rivals = cache(partial(duels, added, added_totals, error=error, one_look=one_look))
        verdict = agreed(verdict, judge(added, added_totals, rivals, sign, tolerance))
        warnings.insert(
            0,
            "These look like running totals. If they are, the counts below are too high and the "
            "intervals too narrow: give each period's own figures. An arm wins or is ruled out "
            "here only if it does whether they are running totals or traffic really grew.",
        )
    is_stray = strays(totals, against(verdict.leader), verdict)
    if verdict.is_circular:
        warnings.append(
            "Even the leader lost to another arm while the two ran together, so which arm is best "
            "has changed over time. Report on recent periods alone."
        )
    busiest = int(totals.counts.argmax())
    return Report(
        arms=table.arms,
        control=table.arms[base],
        winner=table.arms[verdict.leader] if verdict.is_settled else None,
        leader=table.arms[verdict.leader],
        in_the_running=tuple(table.arms[arm] for arm in np.flatnonzero(~verdict.is_out)),
        ruled_out=tuple(table.arms[arm] for arm in np.flatnonzero(verdict.is_out)),
        counts=dict(zip(table.arms, map(int, totals.counts), strict=True)),
        means=_means(table, totals, level, one_look),
        lift=lifts,
        difference=differences,
        expected_loss=expected_loss(against(verdict.leader), verdict, sign, is_stray),
        gain=gain(table, against(busiest), busiest, sign),
        warnings=tuple(warnings),
        level=level,
        tolerance=tolerance,
        one_look=one_look,
        lower_is_better=lower_is_better,
        _table=table,
        _noun="observation" if unit is None else "visitor",
        _strays=tuple(table.arms[arm] for arm in np.flatnonzero(is_stray)),
    )


def _control(arms: tuple[Arm, ...], control: Arm | None) -> int:
    if control is None:
        names = [str(arm).casefold() for arm in arms]
        if "control" in names:
            return names.index("control")
        for word in CONTROL_WORDS:
            alone = re.compile(rf"(?<![^\W\d_]){word}(?![^\W\d_])")  # No letter adjoins it.
            found = [i for i, name in enumerate(names) if word in name and alone.search(name)]
            if len(found) == 1:
                return found[0]
        return 0
    if (control := as_written(control)) not in arms:
        raise UnknownArmError(
            f"the control {control!r} is not among the arms with observations: {listed(arms, 10)}"
        )
    return arms.index(control)


def _means(table: Table, totals: Totals, level: float, one_look: bool) -> dict[Arm, Estimate]:
    counts, means, variances = totals
    spans = span_of(table, means, variances)
    radii = mean_radius(counts, variances, spans, (1 - level) / 2, one_look, clicks=table.clicks)
    lows = np.maximum(means - radii, 0 if table.low >= 0 else -math.inf)
    highs = np.minimum(means + radii, 1 if table.clicks else math.inf)
    estimates = map(Estimate, means.tolist(), lows.tolist(), highs.tolist(), strict=True)
    return dict(zip(table.arms, estimates, strict=True))


def _from_control(
    table: Table, duels: Duels, base: int
) -> tuple[dict[Arm, Estimate], dict[Arm, Estimate]]:
    """Each other arm's difference from the control, and that as a share of the control's mean."""
    differences, lifts = {}, {}
    columns = duels.weight, duels.difference, duels.base_mean, duels.radius, duels.base_part
    for arm, row in zip(table.arms, np.transpose(columns).tolist(), strict=True):
        weight, difference, base_mean, radius, base_part = row
        differences[arm] = lifts[arm] = UNKNOWN
        if weight > 0:
            differences[arm] = Estimate(difference, difference - radius, difference + radius)
        if base_mean > 0:
            bounds = lift_bounds(difference, base_mean, radius, base_part, table.low >= 0)
            lifts[arm] = Estimate(difference / base_mean, *bounds)
    del differences[table.arms[base]], lifts[table.arms[base]]
    return differences, lifts
