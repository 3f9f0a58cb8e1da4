"""The arms to simulate, from `--means` or from a file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbandit.cli.output import print_notices
from cbandit.cli.tables import Dialect, Table, read_list, read_table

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


def read_means(path: Path, arm: str | None, mean: str, bounded: bool, dialect: Dialect) -> Means:
    """From a row for each arm, or for each visitor."""
    table = read_table(path, [arm] if arm else [], [mean], per_arm=True, dialect=dialect)
    if bounded:
        _require_probabilities(table, mean)
    return _by_arm(table, arm, table.numbers[mean], None)


def read_rates(path: Path, arm: str | None, successes: str, trials: str, dialect: Dialect) -> Means:
    table = read_table(path, [arm] if arm else [], totals=(successes, trials), dialect=dialect)
    won, tried = table.numbers[successes], table.numbers[trials]
    table.require(successes, won <= tried, f"no more than {trials}")
    return _by_arm(table, arm, won, tried)


def read_wide(path: Path, bounded: bool, dialect: Dialect) -> Means:
    table = read_table(path, wide=True, dialect=dialect)
    for name in table.numbers if bounded else ():
        _require_probabilities(table, name)
    print_notices(table.notices)
    return {name: float(np.nanmean(rewards)) for name, rewards in table.numbers.items()}


def read_bare(path: Path, bounded: bool, dialect: Dialect) -> Means | None:
    """From a file that holds nothing but the means. Any other gives None."""
    if (table := read_list(path, dialect)) is None:
        return None
    if bounded:
        _require_probabilities(table, "mean")
    return _by_arm(table, "arm" if table.labels else None, table.numbers["mean"], None)


def _require_probabilities(table: Table, column: str) -> None:
    values = table.numbers[column]
    table.require(column, ~((values < 0) | (values > 1)), PROBABILITY)


def _by_arm(
    table: Table, arm: str | None, sums: NDArray[np.float64], trials: NDArray[np.float64] | None
) -> Means:
    """Each arm's mean over its rows, in order of appearance. Without `arm`, each row is an arm."""
    print_notices(table.notices)
    if not arm:
        return sums if trials is None else sums / trials
    names, codes = table.labels[arm].names, table.labels[arm].codes
    if len(names) < len(codes):
        verb = "averaged" if trials is None else "summed"
        print_notices([f"{table.path}: {len(codes):,} rows {verb} into {len(names):,} arms"])
    means = np.bincount(codes, sums) / np.bincount(codes, trials)
    first_rows = np.full(len(names), len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    return {names[code]: means.item(code) for code in first_rows.argsort().tolist()}
