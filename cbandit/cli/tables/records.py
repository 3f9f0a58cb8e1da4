"""Workbooks and JSON, whose cells have types. Their rows go through the checks that CSV's do."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cbandit.cli.extras import require
from cbandit.cli.tables.columns import Gatherer
from cbandit.cli.tables.delimited import opened, unmarked
from cbandit.cli.tables.table import HEADER_ROWS, Dialect, Request, Table, column_key

KEYED_RECORDS = 10_000  # The columns of a JSON file are the keys of this many records.


def text_of(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def read_sheets(path: Path, dialect: Dialect) -> dict[str, list[list[Any]]]:
    """The rows of the sheet that the user named, or else of each visible one that has any."""
    require("reading a workbook", "python_calamine")
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if (
                    column_key(sheet.name) == column_key(dialect.sheet)
                    if dialect.sheet
                    else sheet.visible == SheetVisibleEnum.Visible
                )
            ]
            if not names:
                raise ValueError(
                    f"{path} has no sheet {dialect.sheet!r}; its sheets are "
                    + ", ".join(map(repr, book.sheet_names))
                )
            merges = path.suffix.lower() != ".ods"  # The library does not find those of ODS.
            sheets = {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
                for name in names
            }
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from None
    if not any(sheets.values()):
        raise ValueError(f"{path} is empty: it needs a header row and then the data")
    return {name: rows for name, rows in sheets.items() if rows}


def _rows(sheet: Any, merges: bool) -> list[list[Any]]:
    """A name or a date that is merged down a column belongs to each row. A number counts once."""
    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                if not isinstance(rows[top][left], int | float):
                    row[left] = rows[top][left]
    return rows


def one_sheet(path: Path, names: list[str]) -> str:
    if len(names) > 1:
        raise ValueError(
            f"{path} has several sheets that could be meant, {', '.join(map(repr, names))}; "
            "choose one with --sheet"
        )
    return names[0]


def read_workbook(path: Path, request: Request, dialect: Dialect) -> Table:
    sheets = read_sheets(path, dialect)
    fits = {
        name: [request.fit(map(text_of, row)) for row in rows[:HEADER_ROWS]]
        for name, rows in sheets.items()
    }
    most = max(max(fit)[0] for fit in fits.values())
    names = [name for name, fit in fits.items() if max(fit)[0] == most]
    # If no sheet has the columns, the error for the first says what is missing.
    name = one_sheet(path, names if most == len(request.columns) else names[:1])
    above = fits[name].index(max(fits[name]))
    while above + 1 < len(fits[name]) and fits[name][above + 1][0] == most > 0:
        above += 1  # The header is merged over several rows.
    header, *rows = sheets[name][above:]
    return _gather(rows, request, path, list(map(text_of, header)), above + 1)


def read_json_lines(path: Path, request: Request, dialect: Dialect) -> Table:
    with opened(path, dialect) as file:
        records: Iterator[Any] = (
            _parse(unmarked(line), path, number) if line.strip() else {}
            for number, line in enumerate(file)
        )
        return _gather_records(records, request, path)


def read_json(path: Path, request: Request, dialect: Dialect) -> Table:
    with opened(path, dialect) as file:
        records = _parse(unmarked(file.read()), path, 0)
    if not isinstance(records, list):
        raise ValueError(f"{path} must hold a list with an object for each row")
    return _gather_records(iter(records), request, path)


def _parse(text: str, path: Path, lines_above: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{path}, line {lines_above + error.lineno}: this is not JSON ({error.msg}); a .jsonl "
            "file has one object on each line, and a .json file has one list of them"
        ) from None


def _gather_records(records: Iterator[Any], request: Request, path: Path) -> Table:
    keys: dict[str, str] = {}  # Keys match as column names do, and each is folded only once.

    def flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """The cells by column key. A nested one is named as in user.country."""
        cells: dict[str, Any] = {}
        for name, value in record.items():
            if isinstance(value, dict):
                cells |= flat(value, f"{prefix}{name}.")
            elif (key := keys.get(name := prefix + name) or column_key(name)) in cells:
                raise ValueError(f"{path} has 2 columns named {name!r}; rename all but one")
            else:
                keys[name], cells[key] = key, value
        return cells

    def rows() -> Iterator[dict[str, Any]]:
        for number, record in enumerate(records, start=1):
            if not isinstance(record, dict):
                raise ValueError(f'{path}, row {number}: it must be an object, as {{"arm": "red"}}')
            yield flat(record)

    remaining = rows()
    opening = list(islice(remaining, KEYED_RECORDS))
    if not keys:
        raise ValueError(f"{path} is empty: it needs an object for each row")
    header = {key: name for name, key in reversed(keys.items())}
    order = list(dict.fromkeys(keys.values()))
    values = ([*map(cells.get, order)] for cells in chain(opening, remaining))
    return _gather(values, request, path, [header[key] for key in order], 0)


def _gather(
    rows: Iterable[list[Any]], request: Request, path: Path, header: list[str], header_row: int
) -> Table:
    gatherer = Gatherer(request.completed(header), path, header, header_row)
    for row in rows:
        gatherer.add_row(list(map(text_of, row)), row)
    return gatherer.finish()
