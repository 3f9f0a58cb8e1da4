"""CSV files as people save them.

The parser is strict, and every row must be as wide as the header. That is what keeps a stray quote
or comma from silently moving values into the wrong row or column. Faster parsers will not do:
Arrow's lets a stray quote swallow rows, and so does DuckDB's once it accepts mixed line endings.
"""

import csv
import gzip
import zlib
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

from cbandit.cli.tables.columns import gather
from cbandit.cli.tables.table import Request, Table, column_key

DELIMITERS = ",;\t|"
HEADER_LINES = 100  # how far down the header may be


def read_delimited(path: Path, request: Request) -> Table:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            opening = list(islice(file, HEADER_LINES))
            delimiter, header_row, header = _find_header(opening, request, path)
            request = request.completed(header)
            rows = csv.reader(
                chain(opening, file), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            try:
                return gather(islice(rows, header_row, None), request, path, header, header_row)
            except csv.Error as error:
                raise ValueError(
                    f"{path}, line {rows.line_num} or above: a quote is unclosed or misplaced "
                    f'({error}); inside a quoted cell, write " as ""'
                ) from None
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged or is not a gzip file: {error}") from None


def _find_header(lines: list[str], request: Request, path: Path) -> tuple[str, int, list[str]]:
    """The delimiter, row number and cells of the first row that names the most wanted columns."""
    wanted = {column_key(column) for column in request.columns}
    candidates = []
    for delimiter in DELIMITERS:
        with suppress(csv.Error):  # The strict pass will report the error.
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for number, cells in enumerate(rows, start=1):
                if keys := [key for key in map(column_key, cells) if key]:
                    fit = len(wanted.intersection(keys)), len(keys)
                    candidates.append((fit, (delimiter, number, cells)))
    if not candidates:
        raise ValueError(f"{path} is empty: it needs a header row and then the data")
    return max(candidates, key=itemgetter(0))[1]
