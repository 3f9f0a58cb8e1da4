"""Parquet files, read by DuckDB one column at a time."""

import glob
import re
from pathlib import Path
from typing import Any

import numpy as np

from cbandit.cli.extras import require
from cbandit.cli.tables.table import NO_ID, SUBTOTAL, Cells, Dialect, Labels, Request, Table

NUMERIC = re.compile(r"(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)|BOOLEAN)$")
TEMPORAL = re.compile(r"DATE$|TIMESTAMP[\w ]*$")


def read_parquet(path: Path, request: Request, dialect: Dialect) -> Table:
    require("reading Parquet", "duckdb")
    import duckdb

    # An absolute, escaped path is neither a URL nor a pattern to DuckDB.
    source = glob.escape(str(path.resolve(strict=True)))
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")
            file = database.read_parquet(source, hive_partitioning=False)
            file.create_view("file")
            header = _column_names(database, source)
            request = request.completed(header)
            # Columns go by position, so that no text from the user or the file enters a query.
            at = {name: i + 1 for name, i in request.positions(header, path).items()}
            kinds = {name: str(file.types[i - 1]) for name, i in at.items()}
            table = Table(path)
            for name in request.labels:
                table.labels[name] = _labels(database, at[name])
            for name in request.numbers:
                plain = NUMERIC.match(kinds[name]) and f"#{at[name]}"
                table.cells[name] = _cells(database, at[name], plain)
            for name in request.periods:
                plain = TEMPORAL.match(kinds[name]) and f"floor(epoch(#{at[name]}))"
                table.times[name] = _cells(database, at[name], plain)
            for name in request.ids:
                table.ids[name] = _ids(database, at[name], kinds[name])
            for position, name in enumerate(header if request.subtotals else (), start=1):
                if str(file.types[position - 1]) == "VARCHAR":
                    text = _labels(database, position)
                    if any(named := [bool(SUBTOTAL.fullmatch(cell)) for cell in text.names]):
                        table.subtotals[name] = np.array(named)[text.codes]
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"{path} cannot be read as Parquet: {reason}") from None
    return table


def _column_names(database: Any, source: str) -> list[str]:
    """As they were written, for DuckDB renames one of two that differ only in case."""
    schema = database.execute("SELECT name, num_children FROM parquet_schema(?)", [source])
    names, nested = [], 0
    for name, children in schema.fetchall()[1:]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names


def _cells(database: Any, position: int, plain: str | None) -> Cells:
    """`plain` is an expression for the values, if the column's type needs no reading."""
    if not plain:
        return Cells.of(_labels(database, position))
    return Cells(_fetch(database, f"coalesce({plain}::DOUBLE, 'nan')"))


def _ids(database: Any, position: int, kind: str) -> Any:
    if NUMERIC.match(kind):
        ids = _cells(database, position, f"#{position}").values
        if not (np.abs(ids) >= 2**53).any():  # Beyond that, two ids may be one float.
            return ids
    text = _labels(database, position)
    return np.where(
        np.array([name in NO_ID for name in text.names])[text.codes], np.nan, text.codes
    )


def _labels(database: Any, position: int) -> Labels:
    # NaN is how a column of floats often marks a missing label.
    cell = f"#{position}"
    is_nan = f"typeof({cell}) IN ('FLOAT', 'DOUBLE') AND {cell}::VARCHAR LIKE '%nan'"
    text = f"(CASE WHEN {cell} IS NULL OR {is_nan} THEN '' ELSE {cell}::VARCHAR END)"
    # An enum gives integer codes without a Python string for every row.
    distinct = f"SELECT DISTINCT {text.replace(cell, '#1')} FROM (SELECT DISTINCT {cell} FROM file)"
    database.execute(f"CREATE OR REPLACE TYPE label AS ENUM ({distinct} ORDER BY 1)")
    (spellings,) = database.execute("SELECT enum_range(NULL::label)").fetchone()
    # A cast that may fail is done once for each entry of a column's dictionary, not for each row.
    code = f"enum_code(try_cast({cell}::VARCHAR AS label))::INTEGER"
    if "" in spellings:
        code = f"coalesce({code}, {spellings.index('')})"
    return Labels.tidied(spellings, _fetch(database, code))


def _fetch(database: Any, expression: str) -> Any:
    return np.asarray(database.execute(f"SELECT {expression} AS x FROM file").fetchnumpy()["x"])
