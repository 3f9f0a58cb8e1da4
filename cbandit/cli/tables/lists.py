"""A list of means as people type one: down a column, along a row, or each after its name."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np

from cbandit.cli.tables.numbers import read_numbers, reading
from cbandit.cli.tables.table import HEADER_ROWS, SUMMARY, Cells, Dialect, Labels, Table, tidy

NAMED = re.compile(r"([^,;\t=:]*[^\W\d][^,;\t=:]*)[,;\t=:](.*)")
THREE_CELLS = re.compile(r'[^,;\t=:]*,[^"]*,')


def from_lines(source: Iterable[str], path: Path, dialect: Dialect) -> Table | None:
    """A table of "mean", with "arm" if they have names. None if the lines are no such list."""
    stripped = (line.strip().strip("[],;").strip() for line in source)
    opening = list(islice(stripped, HEADER_ROWS))
    sample = _split(opening)[-1]
    if 2 * sum(reading(cell) is not None for cell in sample) <= len(sample):
        return None
    lines = list(chain(opening, stripped))
    places, names, cells = _split(lines)
    skipped = np.searchsorted(places, np.setdiff1d(np.arange(len(lines)), places)).tolist()
    table, rows = Table(path, skipped=skipped), np.arange(len(cells), dtype=np.int32)
    table.decimal, table.cells["mean"] = dialect.decimal, Cells.of(Labels.merged(cells, rows))
    if names:
        table.labels["arm"] = Labels.merged(names, rows)
        table.skip(np.array([bool(SUMMARY.fullmatch(name)) for name in names]), "a total")
    table.numbers["mean"] = read_numbers(table, "mean", table.cells.pop("mean"))
    return table


def _split(lines: list[str]) -> tuple[list[int], list[str], list[str]]:
    """The positions of the lines that hold means, the names if there are any, and the means."""
    places = [number for number, line in enumerate(lines) if line and not line.startswith("```")]
    if len(places) > 1 and not re.search(r"[\d,;\t]", lines[places[0]]):
        del places[0]  # A heading.
    names, cells = [], [lines[place] for place in places]
    if len(cells) == 1:
        cells = re.split(r",?\s+|;\s*" if re.search(r"[;\s]", cells[0]) else ",", cells[0])
    elif not any(map(THREE_CELLS.match, cells)):  # In red,1,5 the comma is no decimal mark.
        pairs = [match for cell in cells if (match := NAMED.fullmatch(cell))]
        if len(pairs) == len(cells) > 0 and reading(pairs[0][2].strip('" ')):
            names, cells = [tidy(p[1].strip('" ')) for p in pairs], [p[2] for p in pairs]
    return places, names, [cell.strip('" ') for cell in cells]
