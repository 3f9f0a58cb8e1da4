"""CSV files as people save them, read in chunks so that only the wanted columns are kept.

The parser is strict, and every row must be as wide as the header. That is what keeps a stray quote
or comma from silently moving values into the wrong row or column.
"""

import csv
import gzip
import re
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from cbandit.cli.tables.table import Labels, Request, Table, column_key

DELIMITERS = ",;\t|"
HEADER_LINES = 100  # how far down the header may be
CHUNK_ROWS = 256  # few enough to stay in cache, and to be gone before the garbage collector looks
TRUTH = {"true": 1.0, "false": 0.0}
TOTAL = re.compile(r"\s*((grand |sub-?)?totals?|sum|average)\s*:?\s*", re.IGNORECASE)
SEPARATED = re.compile(r"[-+]?\d[\d.,'\s]*")
THOUSANDS_POINT = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")


def read_delimited(path: Path, request: Request) -> Table:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            opening = list(islice(file, HEADER_LINES))
            delimiter, header_row, header = _find_header(opening, request, path)
            columns = _Columns(path, request, header, header_row)
            rows = csv.reader(
                chain(opening, file), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            try:
                columns.read(islice(rows, header_row, None))
            except csv.Error as error:
                raise ValueError(
                    f"{path}, line {rows.line_num} or above: a quote is unclosed or misplaced "
                    f'({error}); inside a quoted cell, write " as ""'
                ) from None
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged or is not a gzip file: {error}") from None
    return columns.table()


def _find_header(lines: list[str], request: Request, path: Path) -> tuple[str, int, list[str]]:
    """The delimiter, row number and cells of the first row that names the most wanted columns."""
    wanted = {column_key(column) for column in request.columns}
    candidates = []
    for delimiter in DELIMITERS:
        with suppress(csv.Error):  # the strict pass reports it
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for number, cells in enumerate(rows, start=1):
                if keys := [key for key in map(column_key, cells) if key]:
                    fit = len(wanted.intersection(keys)), len(keys)
                    candidates.append((fit, (delimiter, number, cells)))
    if not candidates:
        raise ValueError(f"{path} is empty: it needs a header row and then the data")
    return max(candidates, key=itemgetter(0))[1]


class _Columns:
    """The wanted columns so far. A clean chunk is converted without a Python loop over its rows."""

    def __init__(self, path: Path, request: Request, header: list[str], header_row: int) -> None:
        self.request = request
        self.width = len(header)
        self.positions = request.positions(header, path)
        self.size = 0
        self.skipped = array("q", [0] * header_row)
        self.where = Table(path, {}, {}, self.skipped).where
        self.path = path
        self.numbers = {name: array("d") for name in request.numbers}
        self.codes = {name: array("i") for name in request.labels}
        self.spellings: dict[str, dict[str, int]] = {
            name: defaultdict(count().__next__) for name in request.labels
        }

    def read(self, rows: Iterator[list[str]]) -> None:
        probe = itemgetter(self.positions[self.request.columns[0]])
        while chunk := list(islice(rows, CHUNK_ROWS)):
            clean = set(map(len, chunk)) == {self.width} and all(map(str.strip, map(probe, chunk)))
            if self.request.refuse_totals or not clean:
                chunk = self.data_rows(chunk)
            for name, codes in self.codes.items():
                cells = map(itemgetter(self.positions[name]), chunk)
                codes.fromlist(list(map(self.spellings[name].__getitem__, cells)))
            for name, numbers in self.numbers.items():
                numbers.fromlist(
                    self.parse(name, list(map(itemgetter(self.positions[name]), chunk)))
                )
            self.size += len(chunk)

    def data_rows(self, chunk: Iterable[list[str]]) -> list[list[str]]:
        kept: list[list[str]] = []
        for cells in chunk:
            index = self.size + len(kept)
            first = next(filter(str.strip, cells), None)
            if first is None:
                self.skipped.append(index)
                continue
            if len(cells) != self.width:
                cause = "is a cell missing?"
                if len(cells) > self.width:
                    cause = "write decimals with a point, and quote text that holds the separator"
                raise ValueError(
                    f"{self.where(index)}: the header has {self.width} cells and this row, "
                    f"starting {first[:40]!r}, has {len(cells)}; {cause}"
                )
            if self.request.refuse_totals:
                for cell in first, *(cells[self.positions[name]] for name in self.codes):
                    if TOTAL.fullmatch(cell):
                        raise ValueError(
                            f"{self.where(index)}: {cell!r} looks like a summary of other rows; "
                            "delete the row, or rename it if it is an arm"
                        )
            kept.append(cells)
        return kept

    def parse(self, column: str, cells: list[str]) -> list[float]:
        whole = column in self.request.counts
        if not (whole and any(map(THOUSANDS_POINT.fullmatch, cells))):
            with suppress(ValueError):
                return list(map(float, cells))
        numbers: list[float] = []
        try:
            for cell in cells:
                numbers.append(_parse_number(cell.strip(), whole))
        except ValueError as error:
            raise ValueError(f"{self.where(self.size + len(numbers))}: {column} {error}") from None
        return numbers

    def table(self) -> Table:
        labels = {
            name: Labels.tidied(self.spellings[name], np.frombuffer(codes, np.int32))
            for name, codes in self.codes.items()
        }
        numbers = {name: np.frombuffer(values) for name, values in self.numbers.items()}
        return Table(self.path, labels, numbers, self.skipped)


def _parse_number(text: str, whole: bool) -> float:
    if text.lower() in TRUTH:
        return TRUTH[text.lower()]
    if not (whole and THOUSANDS_POINT.fullmatch(text)):
        with suppress(ValueError):
            return float(text)
    if not text:
        raise ValueError("is empty; fill it in or delete the row")
    if SEPARATED.fullmatch(text):
        remedy = "write numbers with no thousands separator, and decimals with a point, not a comma"
    elif text.endswith("%"):
        remedy = "write a percentage as a fraction, 0.05 for 5%"
    else:
        remedy = "it must be a number"
    raise ValueError(f"is {text[:40]!r}; {remedy}")
