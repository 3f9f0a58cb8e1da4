"""Parquet files, read by DuckDB one column at a time."""

import glob
from pathlib import Path
from typing import Any

import numpy as np

from cbandit.cli.extras import require
from cbandit.cli.tables.table import Labels, Request, Table


def read_parquet(path: Path, request: Request) -> Table:
    require("reading Parquet", "duckdb")
    import duckdb

    # An absolute, escaped path is neither a URL nor a pattern to DuckDB.
    source = glob.escape(str(path.resolve(strict=True)))
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")
            file = database.read_parquet(source, hive_partitioning=False)
            file.create_view("file")
            request = request.completed(file.columns)
            # Columns go by position, so that no text from the user or the file enters a query.
            positions = request.positions(file.columns, path)
            labels = {name: _labels(database, positions[name] + 1) for name in request.labels}
            numbers = {
                name: _fetch(
                    database, f"coalesce(try_cast(#{positions[name] + 1} AS DOUBLE), 'nan')"
                )
                for name in request.numbers
            }
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"{path} cannot be read as Parquet: {reason}") from None
    return Table(path, labels, numbers)


def _labels(database: Any, position: int) -> Labels:
    # NaN is how a column of floats often marks a missing label.
    cell = f"#{position}"
    is_nan = f"typeof({cell}) IN ('FLOAT', 'DOUBLE') AND {cell}::VARCHAR LIKE '%nan'"
    text = f"(CASE WHEN {cell} IS NULL OR {is_nan} THEN '' ELSE {cell}::VARCHAR END)"
    # An enum gives integer codes without a Python string for every row.
    database.execute(f"CREATE OR REPLACE TYPE label AS ENUM (SELECT DISTINCT {text} FROM file)")
    (spellings,) = database.execute("SELECT enum_range(NULL::label)").fetchone()
    return Labels.tidied(spellings, _fetch(database, f"enum_code({text}::label)::INTEGER"))


def _fetch(database: Any, expression: str) -> Any:
    return np.asarray(database.execute(f"SELECT {expression} AS x FROM file").fetchnumpy()["x"])
