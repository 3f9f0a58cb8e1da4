"""Signs that a test did not run as planned, or that its data cannot bear the comparison."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbandit.analysis.boundaries import Floats, boundary
from cbandit.analysis.reports.columns import Arm
from cbandit.analysis.reports.pairs import Duels, Totals, duels, totals_of
from cbandit.analysis.reports.table import Table, listed
from cbandit.core.inputs.arrays import float_column
from cbandit.core.inputs.labels import UnknownArmError
from cbandit.core.inputs.per_arm import split_labels

FALSE_ALARMS = 0.001  # the chance that sound traffic ever draws the warning about shares
LEAST_OVERLAP = 0.25


def planned_shares(shares: Any, arms: tuple[Arm, ...]) -> dict[Arm, float]:
    """By arm, adding up to 1. They may name arms that got no traffic."""
    labels, values = split_labels("shares", shares, arms)
    weights = float_column("shares", values)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError("shares must be finite numbers, none negative and not all 0")
    if labels is None:
        if len(weights) != len(arms):
            raise ValueError(f"shares has {len(weights):,} numbers for {len(arms):,} arms")
        is_numbered = set(arms) == set(range(len(arms)))
        if not is_numbered and np.ptp(weights) > 0:
            raise ValueError(f"uneven shares need their arms, as in {{{arms[0]!r}: 0.9, ...}}")
        labels = list(range(len(arms)) if is_numbered else arms)
    planned = dict(zip(labels, (weights / weights.sum()).tolist(), strict=True))
    if absent := [arm for arm in arms if arm not in planned]:
        raise UnknownArmError(f"shares has no entry for {listed(absent)}")
    return planned


def traffic_warnings(
    table: Table, totals: Totals, planned: dict[Arm, float] | None
) -> Iterator[str]:
    if planned is not None:
        seen = dict(zip(table.arms, totals.counts.tolist(), strict=True))
        counts = np.array([seen.get(arm, 0) for arm in planned])
        if (worst := _misfit(counts, np.array([*planned.values()]))) is not None:
            arm = list(planned)[worst]
            yield (
                f"Traffic does not fit the planned shares: {arm!r} got "
                f"{counts[worst] / counts.sum():.2%} where {planned[arm]:.2%} was planned. Check "
                "the assignment and the logging before trusting this report."
            )
    elif len(table.periods) == 1:
        even = np.full(len(table.arms), 1 / len(table.arms))
        if _misfit(totals.counts, even) is not None:
            yield (
                "The arms got unequal traffic, all in one period. If the split changed "
                "along the way, as under a bandit, a trend can pick the winner: give the periods. "
                "If it was fixed, give the planned shares."
            )


def _misfit(counts: Floats, shares: Floats) -> int | None:
    """The arm whose count is furthest beyond chance, if any is."""
    expected = counts.sum() * shares
    excess = abs(counts - expected)
    # The variance grows by up to the excess, which guards small expected counts as in Bernstein.
    limits = boundary(expected * (1 - shares) + excess / 3, 1, FALSE_ALARMS / 2 / len(counts))
    worst = int(np.argmax(excess / limits))
    return worst if excess[worst] > limits[worst] else None


def visit_warnings(table: Table, base: int) -> Iterator[str]:
    """A mean over a visitor's rows falls when an arm brings them back to look without buying."""
    if (visits := table.visits) is None:
        return
    found = duels(visits, totals_of(visits), base, FALSE_ALARMS / 2 / len(table.arms), False)
    if differing := [table.arms[a] for a in np.flatnonzero(abs(found.difference) > found.radius)]:
        yield (
            f"Visitors have more or fewer rows under {listed(differing)} than under "
            f"{table.arms[base]!r}, and the mean of a visitor's rows can penalise an arm that "
            'brings people back. For orders or revenue, use per_unit="sum".'
        )


def overlap_warnings(table: Table, totals: Totals, against: Duels, base: int) -> Iterator[str]:
    """The duels are against the control, which is `base`."""
    name = repr(table.arms[base])
    if strangers := [table.arms[arm] for arm in np.flatnonzero(against.weight == 0)]:
        yield (
            f"{listed(strangers)} never ran in the same period as {name}, so a difference from it "
            "cannot be told from a change over time."
        )
    if table.within != "stretches":
        return
    possible = totals.counts * totals.counts[base] / (totals.counts + totals.counts[base])
    others = np.arange(len(table.arms)) != base
    overlap = against.weight[others].sum() / possible[others].sum()
    if overlap < LEAST_OVERLAP:
        yield (
            f"The arms seldom share a stretch of rows with {name}, so only {overlap:.0%} of the "
            "evidence counts. If the rows are not in order of time, give each row's period."
        )
