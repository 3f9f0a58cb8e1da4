"""The arms to simulate, from `--means` or from a table with one row per arm."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbandit.cli.tables import Table, read_table

Means = NDArray[np.float64] | dict[str, float]

PROBABILITY = "between 0 and 1 (for other rewards, give their standard deviation with --sd)"


def parse_means(text: str, bounded: bool) -> Means:
    """Read `0.9,0.8`, or `red=0.9,blue=0.8`."""
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        means = [float(mean) for _, _, mean in parts]
    except ValueError:
        raise ValueError(
            f"--means {text}: give numbers with commas between, as in 0.9,0.8 or red=0.9,blue=0.8"
        ) from None
    for mean in means:
        if bounded and not 0 <= mean <= 1:
            raise ValueError(f"--means {text}: {mean:g} must be {PROBABILITY}")
    labels = [label.strip() for label, _, _ in parts]
    if not any(labels):
        return np.array(means)
    if not all(labels) or len(set(labels)) < len(labels):
        raise ValueError(f"--means {text}: give every arm a name of its own, or name none")
    return dict(zip(labels, means, strict=True))


def read_means(path: Path, arm: str | None, mean: str, bounded: bool) -> Means:
    table = read_table(path, [arm] if arm else [], numbers=[mean], refuse_totals=True)
    means = table.numbers[mean]
    if bounded:
        table.require(mean, (means >= 0) & (means <= 1), PROBABILITY)
    return _labelled(table, arm, means)


def read_rates(path: Path, arm: str | None, successes: str, trials: str) -> Means:
    table = read_table(path, [arm] if arm else [], counts=[successes, trials], refuse_totals=True)
    won, tried = table.numbers[successes], table.numbers[trials]
    table.require(trials, tried > 0, "at least 1, for the arm to have a rate")
    table.require(successes, won <= tried, f"no more than {trials}")
    # A totals row equals the sum of the others, so it holds half of each column's sum. This finds
    # it even if it is not named "Total".
    totals = np.flatnonzero((2 * won == won.sum()) & (2 * tried == tried.sum()))
    if len(table) > 2 and totals.size and totals[-1] in (0, len(table) - 1):
        raise ValueError(
            f"{table.where(int(totals[-1]))}: {successes} and {trials} are the totals of the other "
            "rows; delete the row, or if it is an arm, move it to the middle of the table"
        )
    return _labelled(table, arm, won / tried)


def _labelled(table: Table, arm: str | None, means: NDArray[np.float64]) -> Means:
    if not arm:
        return means
    names, codes = table.labels[arm].names, table.labels[arm].codes
    if len(names) < len(codes):
        rows: dict[int, int] = {}
        for index, code in enumerate(codes.tolist()):
            if rows.setdefault(code, index) != index:
                raise ValueError(
                    f"{table.where(index)}: {arm} {names[code]!r} is also in row "
                    f"{table.row_number(rows[code])}; give each arm one row, or leave out --arm"
                )
    return dict(zip(map(names.__getitem__, codes.tolist()), means.tolist(), strict=True))
