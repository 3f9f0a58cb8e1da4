"""Named columns of a CSV, Parquet, JSON or spreadsheet file, as NumPy arrays."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.reports.table import ROWS_PER_ARM, SHORTEST_STRETCH
from cbandit.cli.tables import rows
from cbandit.cli.tables.delimited import opened, read_delimited, unmarked
from cbandit.cli.tables.lists import from_lines
from cbandit.cli.tables.numbers import is_blank, read_numbers, reading, settle_decimal
from cbandit.cli.tables.parquet import read_parquet
from cbandit.cli.tables.periods import read_periods
from cbandit.cli.tables.records import (
    one_sheet,
    read_json,
    read_json_lines,
    read_sheets,
    read_workbook,
    text_of,
)
from cbandit.cli.tables.table import NO_ID, SUMMARY, Dialect, Request, Table

__all__ = ["Dialect", "Table", "read_list", "read_table"]

READERS: dict[str, Callable[..., Table]] = {
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    ".json": read_json,
}
AS_WRITTEN = Dialect()
ID_NAME = re.compile(
    r"(.*[ _])?(id|index)|row|#|no\.?|unnamed: \d+|day|date|week|month|year|period|timestamp|round"
    r"|visitor|user|(.*[ _])?seed|run|trial|fold|epoch|step|iteration|replicate",
    re.IGNORECASE,
)
TRAFFIC_NAME = re.compile(
    r"(.*[ _])?(visitors|visits|users|sessions|(page)?views|impressions|trials)|sample[ _]size",
    re.IGNORECASE,
)
COUNTED_ROWS = 5  # A column that rises by 1 over this many rows numbers them.


def read_table(
    path: Path,
    labels: Sequence[str] = (),
    numbers: Sequence[str] = (),
    texts: Sequence[str] | None = (),
    *,
    totals: tuple[str, str] | None = None,
    counted: bool = True,
    optional: Sequence[str] = (),
    per_arm: bool = False,
    wide: bool = False,
    period: str | None = None,
    unit: str | None = None,
    dialect: Dialect = AS_WRITTEN,
) -> Table:
    """Read the named columns, whatever their letter case, or raise a ValueError naming the row.

    Every label is non-empty and every number finite. `texts` are read as labels are, but may be
    empty, and None stands for every other named column. `optional` numbers are read if present.
    `totals` names a column of sums, which are whole if `counted`, and one of their trials.
    `per_arm` says that rows are not visitors, as `totals` does too. With `wide`, every other column
    of numbers is read, with NaN for its gaps.
    """
    request = Request(
        list(dict.fromkeys([*labels, *(texts or ())])),
        list(dict.fromkeys([*(totals or ()), *numbers])),
        [period] if period else [],
        [unit] if unit else [],
        "numbers" if wide else "labels" if texts is None else None,
        optional,
        subtotals=bool(totals),
    )
    table = _reader(path, dialect)(path, request, dialect)
    if not len(table):
        raise ValueError(f"{path} has no rows below its header")
    rows.skip_summaries(table, labels, per_arm or wide or bool(totals))
    rows.skip_headers(table, labels)
    if totals:
        rows.skip_idle(table, *totals)
    if wide:
        _keep_arms(table)
    elif dialect.empty == "skip":
        for name in list(table.cells):
            table.skip(rows.blank_rows(table.cells[name]), f"a row whose {name} is empty")

    counts = totals[not counted :] if totals else ()
    table.decimal = dialect.decimal or settle_decimal(table, counts)
    for name, cells in table.cells.items():
        gaps = wide or dialect.empty == "zero"
        table.numbers[name] = values = read_numbers(table, name, cells, name in counts, gaps)
        if dialect.empty == "zero":
            values[np.isnan(values)] = 0
        table.require(name, ~np.isinf(values) if wide else np.isfinite(values), "a finite number")
        if name in counts:
            table.require(name, (values >= 0) & (values % 1 == 0), "a whole number, 0 or more")
    table.cells = {}
    for name in () if dialect.match_case else list(table.labels):
        rows.merge_spellings(table, name, name in labels)
    if totals:
        table.require(totals[0], table.numbers[totals[1]] > 0, f"0, as {totals[1]} is")
        rows.skip_subtotals(table, totals, next(iter(labels), None), period)
    if totals or wide:
        rows.skip_unnamed_total(table, totals or list(table.numbers), next(iter(labels), None))
    elif labels and rows.empty_rows(table.labels[labels[0]])[-1]:
        rows.skip_unnamed_total(table, numbers[:1], labels[0])

    for name in labels:
        table.refuse_empty(name, rows.empty_rows(table.labels[name]))
        if unknown := [repr(word) for word in NO_ID if word in table.labels[name].names]:
            table.notices.append(
                f"{path}: {name} has {' and '.join(unknown)}, taken as a name like any other; "
                "if it stands for a missing one, delete those rows"
            )
    if unit:
        table.refuse_empty(unit, np.isnan(table.ids[unit]))
    if period:
        table.periods[period] = read_periods(table, period, dialect, _fewest_rows(table, totals))
        table.times = {}
    return table


def read_list(path: Path, dialect: Dialect = AS_WRITTEN) -> Table | None:
    """A list of means with no header, as "mean" and perhaps "arm". None if it is not one."""
    reader = _reader(path, dialect)
    if reader is read_parquet:
        return None
    if reader is read_workbook:
        sheets = read_sheets(path, dialect)
        grid = sheets[one_sheet(path, list(sheets))]
        return from_lines(
            [";".join(filter(None, map(text_of, row))) for row in grid], path, dialect
        )
    with opened(path, dialect) as file:
        return from_lines(map(unmarked, file), path, dialect)


def _reader(path: Path, dialect: Dialect) -> Callable[..., Table]:
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    reader = READERS.get(ending, read_delimited)
    if dialect.sheet and reader is not read_workbook:
        raise ValueError(f"--sheet names a sheet of a workbook, which {path} is not")
    return reader


def _fewest_rows(table: Table, totals: object) -> int:
    """How many rows a period should have, if times are to be grouped. Totals need no grouping."""
    arms = max([len(text.names) for text in table.labels.values()], default=1)
    return 0 if totals else max(SHORTEST_STRETCH, ROWS_PER_ARM * arms, math.isqrt(len(table)))


def _keep_arms(table: Table) -> None:
    """Of a table with a column for each arm, leave out the columns that cannot be arms."""
    for name, cells in list(table.cells.items()):
        words = cells.rows([not reading(c) and not is_blank(c) for c in cells.spellings]).sum()
        values: NDArray[np.float64] = cells.values
        figures = cells.rows([bool(reading(c)) for c in cells.spellings]) | ~np.isnan(values)
        if figures.sum() <= words:
            if traffic := next(filter(TRAFFIC_NAME.fullmatch, cells.spellings), None):
                raise ValueError(
                    f"{table.where(cells.first_row(traffic))}: {traffic!r} is a count of traffic, "
                    "but --wide takes each cell as one observation; give each arm a row, and name "
                    "the columns with --successes and --trials"
                )
            reason = "holds no numbers"
        elif TRAFFIC_NAME.fullmatch(name):
            reason = "counts traffic"
        elif ID_NAME.fullmatch(name) or (
            len(table) >= COUNTED_ROWS and (np.diff(values) == 1).all()
        ):
            reason = "numbers the rows"
        elif SUMMARY.fullmatch(name):
            reason = "is a summary of the others"
        else:
            continue
        table.notices.append(f"{table.path}: left out {name}, which {reason}")
        del table.cells[name]
    if all(map(reading, table.cells)):
        table.notices.append(f"{table.path}: the numbers in the first row are taken as arms' names")
    if len(table.cells) < 2:
        raise ValueError(
            f"{table.path} has under two columns of numbers, and --wide needs one an arm"
        )
    table.notices.append(
        f"{table.path}: each cell is taken as one observation; for totals, give each arm its own "
        "rows and use --successes and --trials"
    )
