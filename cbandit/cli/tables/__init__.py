"""Named columns of a CSV, gzipped CSV or Parquet file, as NumPy arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cbandit.cli.tables.delimited import read_delimited
from cbandit.cli.tables.parquet import read_parquet
from cbandit.cli.tables.table import Request, Table

__all__ = ["Table", "read_table"]


def read_table(
    path: Path,
    labels: Sequence[str] = (),
    numbers: Sequence[str] = (),
    counts: Sequence[str] = (),
    refuse_totals: bool = False,
    texts: Sequence[str] | None = (),
) -> Table:
    """Read the named columns, whatever their letter case, or raise a ValueError naming the row.

    Every label is non-empty and every number finite. `counts` are numbers that must be whole and
    not negative. `refuse_totals` looks out for a spreadsheet's "Total" row, at a cost per row.
    `texts` are read as labels are, but may be empty. None stands for every other named column.
    """
    request = Request(
        list(dict.fromkeys([*labels, *(texts or ())])),
        [*numbers, *counts],
        counts,
        refuse_totals,
        texts is None,
    )
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    table = (read_parquet if is_parquet else read_delimited)(path, request)
    if not len(table):
        raise ValueError(f"{path} has no rows below its header")
    for column in labels:
        if "" in (values := table.labels[column]).names:
            row = int(np.argmax(values.codes == values.names.index("")))
            raise ValueError(f"{table.where(row)}: {column} is empty; fill it in or delete the row")
    for column, figures in table.numbers.items():
        table.require(column, np.isfinite(figures), "a finite number")
        if column in counts:
            whole = (figures >= 0) & (figures == np.floor(figures))
            table.require(column, whole, "a whole number, 0 or more")
    return table
