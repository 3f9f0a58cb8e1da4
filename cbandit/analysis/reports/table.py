"""Rows or totals, reduced to one table of sums for each arm and period."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cbandit.analysis.arguments import LARGEST_REWARD
from cbandit.analysis.boundaries import Floats
from cbandit.analysis.reports.columns import (
    Arm,
    Codes,
    numbered,
    numbered_arms,
    numbered_periods,
    period_labels,
)
from cbandit.analysis.reports.tallying import cut_periods, first_rows, order_signs, tally
from cbandit.core.inputs.arrays import float_column

MOST_CELLS = 10_000_000
MOST_COUNT = 1e18
ROWS_PER_ARM = 20  # Comparing within stretches this long loses about a fortieth of the evidence.
SHORTEST_STRETCH = 50
FEWEST_PER_PERIOD = 4  # Periods with fewer rows than this, on average, are timestamps.
FEWEST_RUNNING = 5  # Running totals show over this many periods, if they grow as below.
LEAST_GROWTH = 3
SINGLE_PRECISION = 1e-5  # the slack for totals that were summed in float32


@dataclass(frozen=True, kw_only=True)
class Table:
    """Each array has a row for each arm and a column for each period, or each stretch of one."""

    arms: tuple[Arm, ...]
    periods: tuple[Any, ...]  # Where rows were cut in order, each stretch has its first row's.
    starts: Codes  # each period's first column
    counts: Floats
    sums: Floats
    spreads: Floats  # sums of squared deviations from each cell's own mean
    low: float  # the least and greatest reward, as far as is known
    high: float
    clicks: bool  # Every reward is 0 or 1.
    within: str  # "periods" or "stretches"; or, for one period, "sorted rows" or "nothing"
    notes: tuple[str, ...] = ()
    visits: Table | None = None  # the rows of each unit, where its reward is their mean
    increments: Table | None = None  # what each period added, where totals look like running ones


def from_rows(arms: Any, rewards: Any, period: Any, unit: Any, per_unit: str) -> Table:
    arm_codes, labels = numbered_arms(arms, sort=True)
    rows = len(arm_codes)
    rewards = _numbers("rewards", rewards, rows, -LARGEST_REWARD, LARGEST_REWARD)
    if period is None:
        period_codes, periods = np.zeros(rows, np.int32), np.zeros(1, int)
    else:
        period_codes, periods = numbered_periods(period, rows)
    notes: list[str] = []
    visits = None
    if unit is not None:
        firsts, rewards, visits = _by_unit(unit, arm_codes, period_codes, rewards, per_unit, notes)
        arm_codes, period_codes, rows = arm_codes[firsts], period_codes[firsts], len(firsts)

    # A trend can only act within a stretch, and with sqrt(n) rows in each it stays below the noise.
    stretch = max(SHORTEST_STRETCH, ROWS_PER_ARM * len(labels), math.isqrt(rows))
    within, first_columns = "periods", None
    if period is None:
        within = "nothing"
        if rows >= 2 * stretch and _is_sorted(arm_codes, len(labels), rewards, notes):
            within = "sorted rows"
        elif rows >= 2 * stretch:
            within = "stretches"
            if _neighbours_agree(rewards):
                notes.append(
                    "Neighbouring rows have much the same reward. If they were sorted by it, this "
                    "report is wrong: put them in order of time, or give each row's period."
                )
            starts = np.linspace(0, rows, rows // stretch + 1).astype(int)
            period_codes = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
            periods = starts[:-1]
    elif rows < FEWEST_PER_PERIOD * len(periods) and len(periods) > ROWS_PER_ARM:
        within = "stretches"
        sizes = np.bincount(period_codes, minlength=len(periods))
        _, starts, merged = np.unique((sizes.cumsum() - sizes) // stretch, True, True)
        period_codes, periods = merged.astype(np.int32)[period_codes], periods[starts]
    else:
        period_codes, first_columns = _cut(
            period_codes, len(periods), arm_codes, len(labels), rewards, stretch
        )

    _check_size(len(labels), len(periods))
    columns = len(periods) if first_columns is None else int(period_codes.max()) + 1
    counts, sums, spreads = tally(period_codes, arm_codes, rewards, columns, len(labels))
    low, high = float(rewards.min()), float(rewards.max())
    clicks = low >= 0 and high <= 1 and _are_clicks(counts, sums, spreads)
    cells = counts, sums, spreads
    table = _table(
        labels,
        periods,
        cells,
        notes,
        first_columns,
        low=low,
        high=high,
        clicks=clicks,
        within=within,
    )
    if visits is None:
        return table
    cells = tally(period_codes, arm_codes, visits, columns, len(labels))
    visited = _table(
        labels,
        periods,
        cells,
        [],
        first_columns,
        low=1.0,
        high=float(visits.max()),
        clicks=False,
        within=within,
    )
    return replace(table, visits=visited)


def _cut(
    periods: Codes, n_periods: int, arms: Codes, n_arms: int, rewards: Floats, stretch: int
) -> tuple[Codes, Codes]:
    """Each row's stretch within its period, and each period's first stretch.

    Traffic and the base rate can both move within a day. A period whose rows are grouped by arm or
    sorted by reward is not in order of time, and stays whole.
    """
    sizes, changes, rises, falls, zeros = order_signs(periods, arms, rewards, n_periods)
    pieces = np.maximum(sizes // stretch, 1)
    # Unsorted rewards rise as often as they fall, and at least as often as chance ends a run of 0s.
    by_chance = np.maximum(np.maximum(rises, falls), zeros * (1 - zeros / np.maximum(sizes, 1)))
    is_sorted = 4 * np.minimum(rises, falls) <= by_chance
    pieces[is_sorted | (changes < np.maximum(n_arms, pieces))] = 1
    lengths = np.maximum(-(-sizes // pieces), 1)
    pieces = -(-sizes // lengths)
    firsts = (pieces.cumsum() - pieces).astype(np.int32)
    return cut_periods(periods, firsts, lengths), np.where(sizes > 0, firsts, -1)


def from_totals(arms: Any, counts: Any, sums: Any, squares: Any, period: Any) -> Table:
    arm_codes, labels = numbered_arms(arms, sort=False)
    rows = len(arm_codes)
    counts = _numbers("counts", counts, rows, 0, MOST_COUNT)
    sums = _numbers("sums", sums, rows, -LARGEST_REWARD, LARGEST_REWARD)
    _refuse(counts % 1 != 0, "counts must be whole numbers", counts)
    _refuse((counts == 0) & (sums != 0), "sums must be 0 where the count is 0", sums)
    if squares is None:
        _refuse(
            (sums < 0) | (sums > counts) | (abs(sums - sums.round()) > 1e-6),
            "without squares (each row's sum of squared rewards), how much rewards vary is known "
            "only for clicks, so sums must be whole numbers from 0 to the count",
            sums,
        )
        squares = sums
    squares = _numbers("squares", squares, rows, 0, LARGEST_REWARD**2)
    means = sums / np.maximum(counts, 1)
    _refuse(
        squares < sums * means * (1 - SINGLE_PRECISION),
        "squares must be sums of squared rewards, which are at least sum^2 / count",
        squares,
    )
    notes: list[str] = []
    if period is None:
        period_codes = _rounds(arm_codes, len(labels), notes)
        periods = np.arange(period_codes.max() + 1) + 1
    else:
        period_codes, periods = numbered_periods(period, rows)
    _check_size(len(labels), len(periods))

    places = arm_codes.astype(np.intp) * len(periods) + period_codes
    n, total, total_squares = (
        np.bincount(places, values, len(labels) * len(periods)).reshape(len(labels), -1)
        for values in (counts, sums, squares)
    )
    cells = n, total, np.maximum(total_squares - total * total / np.maximum(n, 1), 0)
    clicks = _are_clicks(*cells)
    # Rewards whose sums are never negative are taken to be like revenue, which is the safe side.
    low, high = 0.0 if sums.min() >= 0 else -math.inf, 1.0 if clicks else math.inf
    table = _table(
        labels, periods, cells, notes, low=low, high=high, clicks=clicks, within="periods"
    )
    return replace(table, increments=_increments(table))


def _rounds(arms: Codes, n_arms: int, notes: list[str]) -> Codes:
    """The period of each row of totals that has none: the k-th rows of the arms go together."""
    sizes, places = np.bincount(arms), np.arange(len(arms), dtype=np.int32)
    if sizes.min() == sizes.max() and len(arms) <= MOST_CELLS:
        if (np.diff(arms) >= 0).all():
            return places % int(sizes[0])
        if (np.sort(arms.reshape(-1, n_arms)) == np.arange(n_arms)).all():
            return places // n_arms
    if sizes.max() > 1:
        notes.append(
            "Each arm's rows were added up, since they do not line up as periods. If the split "
            "changed along the way, a trend can pick the winner: give each row's period."
        )
    return np.zeros_like(places)


def _increments(table: Table) -> Table | None:
    """The table that these would be the running totals of, if they look like such."""
    traffic = table.counts.sum(axis=0)
    if len(traffic) < FEWEST_RUNNING or traffic[-1] < LEAST_GROWTH * traffic[0]:
        return None
    running = table.spreads + table.sums**2 / np.maximum(table.counts, 1)
    counts, sums, squares = (np.diff(x, prepend=0) for x in (table.counts, table.sums, running))
    spreads = squares - sums * sums / np.maximum(counts, 1)
    # A paused arm's running totals stand still, so counts need only never fall.
    if (counts < 0).any() or (sums[counts == 0] != 0).any() or (table.low >= 0 > sums.min()):
        return None
    if (spreads < -SINGLE_PRECISION * running).any():
        return None
    cells = counts, sums, np.maximum(spreads, 0)
    facts = {"low": table.low, "high": table.high, "clicks": table.clicks, "within": table.within}
    return _table(table.arms, np.arange(len(traffic)), cells, [], None, **facts)


def _table(
    arms: tuple[Arm, ...],
    periods: Any,
    cells: tuple[Floats, ...],
    notes: list[str],
    starts: Codes | None = None,
    **facts: Any,
) -> Table:
    """Leave out the arms and periods that have no observations.

    Periods that were cut have `starts`: the first column of each, or -1 if it has none.
    """
    has_arm, has_column = cells[0].any(axis=1), cells[0].any(axis=0)
    if starts is None:
        starts = np.where(has_column, has_column.cumsum() - 1, -1).astype(np.int32)
    if has_arm.sum() < 2:
        found = f"only {arms[has_arm.argmax()]!r} has" if has_arm.any() else "none has"
        raise ValueError(
            " ".join(
                [f"a report compares two arms or more, but {found} observations.", *notes]
            ).removesuffix(".")
        )
    if not has_arm.all():
        empty = [arm for arm, has in zip(arms, has_arm, strict=True) if not has]
        notes.append(f"Left out for having no observations: {listed(empty)}.")
    if not (has_arm.all() and has_column.all()):
        cells = tuple(values[np.ix_(has_arm, has_column)] for values in cells)
    return Table(
        arms=tuple(arm for arm, has in zip(arms, has_arm, strict=True) if has),
        periods=period_labels(periods[starts >= 0]),
        starts=starts[starts >= 0],
        counts=cells[0],
        sums=cells[1],
        spreads=cells[2],
        notes=tuple(notes),
        **facts,
    )


def listed(arms: Any, most: int = 4) -> str:
    """Such as "'a', 'b' and 3 more"."""
    names = [repr(arm) for arm in arms[: most if len(arms) <= most else most - 1]]
    if len(arms) > most:
        names.append(f"{len(arms) - len(names):,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _by_unit(
    unit: Any, arms: Codes, periods: Codes, rewards: Floats, per_unit: str, notes: list[str]
) -> tuple[Codes, Floats, Floats | None]:
    """Each unit's first row, its one reward and, if that is a mean, its number of rows.

    A unit counts for the arm that it saw first, since only that was assigned independently of how
    often it came back.
    """
    units, distinct = numbered("unit", unit, len(arms))
    firsts = first_rows(units, periods, len(distinct))
    strayed = np.zeros(len(firsts), bool)
    strayed[units[arms[firsts][units] != arms]] = True
    if strayed.any():
        notes.append(
            f"{strayed.sum():,} of {len(firsts):,} units saw more than one arm. Each counts for "
            "the arm that it saw first, so differences look smaller than they are."
        )
    totals = np.bincount(units, rewards).astype(np.float64, copy=False)
    if per_unit == "sum":
        return firsts, totals, None
    visits = np.bincount(units).astype(np.float64)
    return firsts, totals / visits, visits


def _is_sorted(arms: Codes, n_arms: int, rewards: Floats, notes: list[str]) -> bool:
    """Whether the rows are in an order that cannot be that of time."""
    if np.count_nonzero(arms[1:] != arms[:-1]) < n_arms:
        key = "arm"
    elif (rewards[0] < rewards[-1] and (rewards[1:] >= rewards[:-1]).all()) or (
        rewards[0] > rewards[-1] and (rewards[1:] <= rewards[:-1]).all()
    ):
        key = "reward"
    else:
        return False
    notes.append(
        f"The rows are sorted by {key}, so they were compared as one period. That is right only if "
        "the arms ran side by side in fixed shares; otherwise give each row's period."
    )
    return True


def _neighbours_agree(rewards: Floats) -> bool:
    """Independent neighbours differ by twice the variance, in the mean of their squares."""
    variance, steps = rewards.var(), np.diff(rewards)
    return bool(np.einsum("i,i", steps, steps) < 0.5 * variance * len(steps))


def _are_clicks(counts: Floats, sums: Floats, spreads: Floats) -> bool:
    """Whether the rewards vary just as zeros and ones with these sums would.

    Zeros alone do not show it: they could be revenue with no order yet.
    """
    expected = sums - sums * sums / np.maximum(counts, 1)
    return bool(sums.any()) and np.allclose(spreads, expected, rtol=1e-6, atol=0)


def _numbers(name: str, values: Any, rows: int, low: float, high: float) -> Floats:
    numbers = float_column(name, values, rows)
    if not low <= numbers.min() <= numbers.max() <= high:
        is_sound = (low <= numbers) & (numbers <= high)
        _refuse(~is_sound, f"{name} must be numbers from {low:g} to {high:g}", numbers)
    return numbers


def _refuse(is_bad: Any, rule: str, values: Floats) -> None:
    if is_bad.any():
        row = is_bad.argmax()
        raise ValueError(f"row {row}: {rule}, not {values[row]:.10g}")


def _check_size(arms: int, periods: int) -> None:
    if arms * periods > MOST_CELLS:
        raise ValueError(
            f"{arms:,} arms in {periods:,} periods make more than the {MOST_CELLS:,} cells that a "
            "report takes; use longer periods, such as days"
        )
