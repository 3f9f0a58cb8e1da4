"""CSV files as people save them."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from cbandit.cli.tables.columns import Gatherer
from cbandit.cli.tables.table import HEADER_ROWS, Dialect, Request, Table

DELIMITERS = "\t,;|"  # A header of one cell gets the first, which no number holds.
BLOCK = 1 << 18  # characters


@contextmanager
def opened(path: Path, dialect: Dialect) -> Iterator[TextIO]:
    """The file as text, with errors that name the cause."""
    encoding = dialect.encoding or "utf-8"
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding}: give a name such as cp1252 or utf-16") from None
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.upper()} text; give its encoding, such as --encoding cp1252 "
            'for Excel\'s "CSV" in western Europe and America or --encoding utf-16 for its '
            '"Unicode Text", or save it as "CSV UTF-8"'
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged or is not a gzip file: {error}") from None


def unmarked(text: str) -> str:
    """Without a byte-order mark."""
    return text.removeprefix("\ufeff")


def read_delimited(path: Path, request: Request, dialect: Dialect) -> Table:
    with opened(path, dialect) as file:
        opening = list(map(unmarked, islice(file, HEADER_ROWS)))
        delimiter, header_row, header_line, header = _find_header(opening, request, path)
        gatherer = Gatherer(request.completed(header), path, header, header_row)
        data = bytearray("".join(opening[header_line:]).encode())
        # A row that outgrows a block doubles the next, so that it is not scanned many times.
        while block := file.read(max(BLOCK, len(data))):
            data += block.encode()
            del data[: gatherer.add_text(data, ord(delimiter), False)]
        gatherer.add_text(data, ord(delimiter), True)
    table = gatherer.finish()
    rows = csv.reader(opening[header_line:], delimiter=delimiter, skipinitialspace=True)
    table.sample, table.delimiter = [cell for cells in rows for cell in cells], delimiter
    return table


def _find_header(lines: list[str], request: Request, path: Path) -> tuple[str, int, int, list[str]]:
    """The delimiter, and the header's row number, last line number and cells."""
    csv.field_size_limit(2**31 - 1)
    best, found = (0, -1), None
    for delimiter in DELIMITERS:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(rows, start=1):
            if any(map(str.strip, cells)) and (fit := request.fit(cells)) > best:
                best, found = fit, (delimiter, number, rows.line_num, cells)
    # Spaces part the cells only if nothing else does, and the header then has every column.
    for number, line in enumerate(lines if best[0] < len(request.columns) else (), start=1):
        cells = [cell.strip('"') for cell in line.split()]
        if request.fit(cells)[0] == len(request.columns) > 1 and not set(line) & set(DELIMITERS):
            return " ", number, number, cells
    if found and any("\0" in cell.strip("\0") for cell in found[-1]):
        raise ValueError(
            f"{path} is not text in its encoding; if it is UTF-16, give --encoding utf-16"
        )
    if found is None:
        raise ValueError(f"{path} is empty: it needs a header row and then the data")
    return found
