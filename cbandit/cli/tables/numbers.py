"""Numbers as people spell them. The column or the file decides a spelling, never the cell."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbandit.cli.tables.table import INVISIBLE, Cells, Table

EMPTY_REMEDY = ", or say what such cells mean: --empty zero or --empty skip"
POINT, COMMA = "point", "comma"
MISSING = re.compile(r"nan|<?na>?|n/a|null|[-+]?inf(inity)?|#[a-z/0]+[!?]?", re.IGNORECASE)
YES = ["true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si", "sim", "vero"]
NO = ["false", "no", "n", "f", "falsch", "nein", "nee", "faux", "non", "falso", "não"]
BOOLEANS = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
CURRENCY = (
    r"[A-Z]{0,2}[$£¥€\u20a0-\u20bf]|kr\.?|zł|Kč|Fr\.|Rs\.?|円|元"
    r"|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|KRW|SGD|HKD"
)
NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{CURRENCY}|%)? ?(?P<late_sign>-?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?)(?P<power>[eE][-+]?\d+)? ?"
    rf"(?P<after>{CURRENCY}|%|ms|s|sec|min)?"
)
# Only cells with decimals speak for a file, since 10.100.200.250 may be an address.
DECIMALS = re.compile(r"\D{0,4}[\d.,\s]{1,20}[.,](\d\d?|\d{4,20})\D{0,4}|0[.,]\d{3}")
ACCOUNTING_ZERO = re.compile(rf"({CURRENCY}) *-|- *({CURRENCY})")


def _digits(decimal: str, thousands: str) -> re.Pattern[str]:
    """Groups are of three digits, or of two before the last as in India."""
    groups = rf"[1-9]\d{{0,2}}([{thousands}' ])(?:(?:\d{{3}}\1)*|(?:\d\d\1)+)\d{{3}}"
    return re.compile(rf"(?:\d*|{groups})(?:[{decimal}]\d*)?")


DIGITS = {POINT: _digits(".", ","), COMMA: _digits(",", ".")}
PLAIN = {POINT: str.maketrans("", "", ",' "), COMMA: str.maketrans(",", ".", ".' ")}


class Reading(NamedTuple):
    """What a cell is worth under each decimal mark, or None if it cannot have that mark."""

    point: float | None
    comma: float | None
    unit: str = ""

    @property
    def mark(self) -> str | None:
        """The decimal mark, if the cell can have only one."""
        return POINT if self.comma is None else COMMA if self.point is None else None

    @property
    def is_doubtful(self) -> bool:
        return not self.mark and self.point != self.comma


def _reading(cell: str) -> Reading | None:
    """None if the cell spells no number."""
    text = INVISIBLE.sub("", unicodedata.normalize("NFKC", cell)).strip()
    # Excel marks a number as text with a leading apostrophe.
    text = text.replace("\u2212", "-").replace("\u2019", "'").removeprefix("'")
    if (word := BOOLEANS.get(text.lower())) is not None:
        return Reading(word, word)
    if dash := ACCOUNTING_ZERO.fullmatch(text):
        return Reading(0.0, 0.0, dash[1] or dash[2])
    if "(" in text and text.endswith(")"):  # An accountant's minus, as in (5) or $(5).
        before, _, inside = text[:-1].partition("(")
        text = f"-{before}{inside.strip()}" if not re.search(r"\d", before) else text
    match = NUMBER.fullmatch(text) if len(text) < 400 else None
    if not match or (match["sign"] and match["late_sign"]) or (match["before"] and match["after"]):
        return None
    sign, unit = match["sign"] + match["late_sign"], match["before"] or match["after"] or ""
    # Shifting the exponent makes 2.5% the very float that 0.025 is.
    power = int((match["power"] or "e0")[1:]) - 2 * (unit == "%")
    point, comma = (
        float(f"{sign}{match['digits'].translate(PLAIN[mark])}e{power}")
        if DIGITS[mark].fullmatch(match["digits"])
        else None
        for mark in (POINT, COMMA)
    )
    if point is not None and comma is not None and point != comma and match["power"]:
        point, comma = (point, None) if "." in text else (None, comma)
    return None if point is None and comma is None else Reading(point, comma, unit)


reading: Callable[[str], Reading | None] = lru_cache(1 << 18)(_reading)


def is_blank(cell: str) -> bool:
    """Whether the cell says that there is no number."""
    text = cell.strip().lower()
    if text in ("", "?", "-", "--", "\u2013", "\u2014", "none"):
        return True
    return bool(MISSING.fullmatch(text)) and "inf" not in text


def settle_decimal(table: Table, counts: Sequence[str]) -> str | None:
    """The decimal mark that the columns in use agree on, or failing them, the other columns.

    `counts` are the columns of trials, or of successes and trials.
    """
    marks = {POINT for cells in table.cells.values() if cells.point_row >= 0}
    for name, cells in table.cells.items():
        marks.update(_marks(cells.spellings))
        if name in counts and (mark := _mark_of_counts(cells)):
            marks.add(mark)
    if not marks and len(counts) == 2:  # 98 clicks cannot be out of 4.000 views if that is 4.
        won, tried = (table.cells[name] for name in counts)
        for cell in tried.spellings:
            if (read := reading(cell)) and read.is_doubtful:
                rows = tried.codes == tried.spellings.index(cell)
                if (won.values[rows] > min(read.point or 0, read.comma or 0)).any():
                    return COMMA if "." in cell else POINT
    if not marks:
        marks = set(_marks(cell for cell in table.sample if DECIMALS.fullmatch(cell)))
        if table.delimiter == ",":  # There, "1,2" in a column that is not in use may be a list.
            marks.discard(COMMA)
    return marks.pop() if len(marks) == 1 else None


def _marks(spellings: Iterable[str]) -> dict[str, str]:
    """Each decimal mark that some cell must have, with the first such cell."""
    marks: dict[str, str] = {}
    for cell in spellings:
        if (read := reading(cell)) and read.mark:
            marks.setdefault(read.mark, cell)
    return marks


def _mark_of_counts(cells: Cells) -> str | None:
    """Counts are whole, so 1.200 is over a thousand, and so is 2.000 beside a bare 30."""
    if cells.point_row >= 0 or _marks(cells.spellings):
        return None
    readings = {cell: read for cell in cells.spellings if (read := reading(cell))}
    doubtful = {cell: read for cell, read in readings.items() if read.is_doubtful}
    if not doubtful:
        return None
    has_bare = len(doubtful) < len(readings) or not np.isnan(cells.values).all()
    marks = {
        COMMA if "." in cell else POINT
        for cell, read in doubtful.items()
        if has_bare or (read.point or 0) % 1 or (read.comma or 0) % 1
    }
    return marks.pop() if len(marks) == 1 else None


def read_numbers(
    table: Table,
    column: str,
    cells: Cells,
    whole: bool = False,
    gaps: bool = False,
    remedy: str = "",
) -> NDArray[np.float64]:
    """The column's values. With `gaps`, a blank cell gives NaN and not an error."""

    def refuse(cell: str, reason: str) -> ValueError:
        found = f"{cell[:40]!r}; {reason}" if cell else f"empty; {reason}"
        return ValueError(f"{table.where(cells.first_row(cell))}: {column} is {found}{remedy}")

    readings = {}
    for cell in cells.spellings:
        if read := reading(cell):
            readings[cell] = read
        elif is_blank(cell):
            if not gaps:
                raise refuse(cell, f"fill it in{EMPTY_REMEDY}")
        else:
            raise refuse(cell, f"it must be a {'finite ' * ('inf' in cell.lower())}number")
    if not readings:
        return cells.values

    marks = {read.mark: cell for cell, read in reversed(readings.items()) if read.mark}
    if COMMA in marks and (POINT in marks or cells.point_row >= 0):
        row = cells.point_row if cells.point_row >= 0 else cells.first_row(marks[POINT])
        other = f"row {table.row_number(row)} has a decimal point"
        raise refuse(marks[COMMA], f"{other}, so write all of the column's decimals with a point")
    mark = POINT if cells.point_row >= 0 else next(iter(marks), None)
    mark = mark or (_mark_of_counts(cells) if whole else None) or table.decimal
    doubtful = {cell: read for cell, read in readings.items() if read.is_doubtful}
    if doubtful and not mark:
        hundreds = bool((np.abs(cells.values) >= 100).any())
        usual = {_usual_mark(table, cell, read, whole, hundreds) for cell, read in doubtful.items()}
        if len(usual) > 1 or not (mark := usual.pop()):
            cell, read = next(iter(doubtful.items()))
            raise refuse(
                cell,
                f"nothing in the file says whether that is {read.point:g} or {read.comma:g}, so "
                "give its decimal mark: --decimal point or --decimal comma",
            )
    values = cells.filled(
        [
            math.nan if (read := readings.get(cell)) is None else getattr(read, mark or POINT)
            for cell in cells.spellings
        ]
    )

    units = {read.unit: cell for cell, read in reversed(readings.items()) if read.unit}
    if len(units) > 1:
        (_, first), (_, second) = sorted(units.items(), key=lambda u: cells.first_row(u[1]))[:2]
        raise refuse(second, f"another row has {first!r}, so convert the column to one unit")
    if "%" in units:
        has_sign = cells.rows([c in readings and readings[c].unit == "%" for c in cells.spellings])
        if (bare := ~has_sign & (np.abs(values) > 0)).any():
            other = f"row {table.row_number(int(bare.argmax()))} has no %"
            raise refuse(units["%"], f"{other}, so write all as percentages or all as fractions")
    return values


def _usual_mark(table: Table, cell: str, read: Reading, whole: bool, hundreds: bool) -> str | None:
    """The mark of a cell such as 1,234 by custom, if there is one, when no other cell shows it.

    `hundreds` says that the column has a bare number such as 950, beside which 1.200 may be 1200.
    """
    written = POINT if "." in cell else COMMA
    if read.unit == "%":
        return written
    if read.unit in ("$", "£", "¥", "₹"):
        return POINT
    if whole:
        return POINT if written == COMMA and table.delimiter == "," else None
    if hundreds:
        return None
    # Semicolons are what a spreadsheet puts between cells where the comma is the decimal mark.
    return POINT if written == POINT and table.delimiter != ";" and not read.unit else None
