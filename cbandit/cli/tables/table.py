"""What a reader is asked for, and what it gives back."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

COLUMNS_SHOWN = 30
HEADER_ROWS = 100  # how far down the header may be
SUMMARY = re.compile(
    r"\W*((grand |sub[- ]?)?totals?|total g[eé]n[eé]ral|totale|totaal|totalt|sum|summe|suma|somme"
    r"|gesamt(summe|ergebnis)?|insgesamt|итого|всего|合计|总计|合計|総計|합계|overall|average|totals?:.*)\W*",
    re.IGNORECASE,
)
# These could be arms' names too, so they mark a summary only in a row that has no arm.
STATISTIC = re.compile(
    r"\W*(mean|avg|median|min|max|count|sd|st(d\.? ?)?dev|std|.+ total)\W*", re.I
)
# Among totals, a row with such a cell is a subtotal if its figures bear that out.
SUBTOTAL = re.compile(rf"{SUMMARY.pattern}|.+ total|\W*(all( \w+)?|both|combined)\W*", re.I)
NO_ID = ("", "NULL", "null", "NA", "N/A", "NaN", "nan", "None", "undefined", "(not set)", "\\N")
INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u2060\ufeff]")


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """The same for texts that differ only in letter case or Unicode form."""
    return tidy(INVISIBLE.sub("", unicodedata.normalize("NFKC", text))).casefold()


column_key = folded


class Dialect(NamedTuple):
    """What the user says of a file, where the file cannot say it."""

    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    match_case: bool = False
    empty: Literal["zero", "skip"] | None = None
    dates: Literal["day-first", "month-first"] | None = None


class Request(NamedTuple):
    labels: Sequence[str]
    numbers: Sequence[str]
    periods: Sequence[str] = ()
    ids: Sequence[str] = ()
    others: Literal["labels", "numbers"] | None = None  # how the columns not named are wanted
    optional: Sequence[str] = ()  # numbers that the file may lack
    subtotals: bool = False  # whether every column is searched for words such as Total

    @property
    def columns(self) -> list[str]:
        return [*self.labels, *self.numbers, *self.periods, *self.ids]

    def completed(self, header: Sequence[str]) -> Self:
        """This request, with the other columns of `header` named if they are wanted."""
        keys = set(map(column_key, header))
        if present := [name for name in self.optional if column_key(name) in keys]:
            return self._replace(numbers=[*self.numbers, *present], optional=()).completed(header)
        if not self.others:
            return self
        taken = {"", *map(column_key, self.columns)}
        others = [tidy(name) for name in header if column_key(name) not in taken]
        if self.others == "labels":
            return self._replace(labels=[*self.labels, *others], others=None)
        return self._replace(numbers=[*self.numbers, *others], others=None)

    def fit(self, cells: Iterable[str]) -> tuple[int, int]:
        """The header is the first row that names the most wanted columns, and then the most."""
        keys = [key for cell in cells if (key := column_key(cell[:1000]))]
        wanted = set(map(column_key, self.columns))
        if self.others or wanted.intersection(keys):
            return len(wanted.intersection(keys)), len(keys)
        return 0, sum(not key[0].isdigit() for key in keys)

    def positions(self, header: Sequence[str], path: Path) -> dict[str, int]:
        """Where each requested column stands in `header`."""
        keys = [column_key(name) for name in header]
        for column in self.columns:
            if (found := keys.count(column_key(column))) > 1:
                raise ValueError(f"{path} has {found} columns named {column!r}; rename all but one")
            if not found:
                shown = ", ".join(repr(name[:40]) for name in header[:COLUMNS_SHOWN])
                more = ", ..." if len(header) > COLUMNS_SHOWN else ""
                raise ValueError(f"{path} has no column {column!r}; its columns are {shown}{more}")
        return {column: keys.index(column_key(column)) for column in self.columns}


@dataclass(frozen=True)
class Labels:
    """A column of text: row i holds `names[codes[i]]`. Names are distinct."""

    names: list[str]
    codes: NDArray[np.int32]

    @classmethod
    def tidied(cls, spellings: list[str], codes: NDArray[np.int32]) -> Self:
        """From codes into distinct `spellings`, merging the spellings of one name."""
        together = " ".join(spellings)
        if tidy(together) == together:  # If the joined text is tidy, so is each spelling.
            return cls(spellings, codes)
        return cls.merged(list(map(tidy, spellings)), codes)

    @classmethod
    def merged(cls, names: list[str], codes: NDArray[np.int32]) -> Self:
        """From codes into `names` that may repeat."""
        code_of = {name: code for code, name in enumerate(dict.fromkeys(names))}
        return cls(list(code_of), np.array([code_of[name] for name in names], np.int32)[codes])

    def kept(self, keep: NDArray[np.bool_]) -> Labels:
        return Labels(*_still_used(self.names, self.codes[keep]))


@dataclass(frozen=True)
class Cells:
    """A column whose plain cells are read, and whose others wait for the rest of the file.

    Row i holds `spellings[codes[i]]`, or `values[i]` if its code is -1 or there are no spellings.
    """

    values: NDArray[np.float64]
    spellings: list[str] = field(default_factory=list)
    codes: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    point_row: int = -1  # the first plain cell with a point that can only be a decimal one

    @classmethod
    def of(cls, text: Labels) -> Self:
        return cls(np.full(text.codes.size, np.nan), text.names, text.codes)

    def rows(self, chosen: Sequence[bool]) -> NDArray[np.bool_]:
        """Which rows hold the `chosen` spellings."""
        if not any(chosen):
            return np.zeros(self.values.size, bool)
        return np.array([*chosen, False])[self.codes]

    def first_row(self, spelling: str) -> int:
        return int(np.argmax(self.codes == self.spellings.index(spelling)))

    def filled(self, readings: Sequence[float]) -> NDArray[np.float64]:
        """The values, given one for each spelling."""
        if self.spellings:
            np.copyto(self.values, np.array(readings)[self.codes], where=self.codes >= 0)
        return self.values

    def kept(self, keep: NDArray[np.bool_]) -> Cells:
        has_point = self.point_row >= 0 and (keep[self.point_row] or np.any(self.values[keep] % 1))
        point_row = int(keep[: self.point_row].sum()) if has_point else -1
        spellings, codes = self.spellings, self.codes
        if spellings:
            spellings, codes = _still_used(spellings, codes[keep])
        return Cells(self.values[keep], spellings, codes, point_row)


def _still_used(names: list[str], codes: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    used = np.zeros(len(names) + 1, bool)  # The last place is that of the code -1.
    used[codes] = True
    renumbered = np.cumsum(used, dtype=np.int32) - np.int32(1)
    renumbered[-1] = -1
    return [names[code] for code in np.flatnonzero(used[:-1]).tolist()], renumbered[codes]


@dataclass
class Table:
    """Columns of equal length, under the names by which they were asked for."""

    path: Path
    labels: dict[str, Labels] = field(default_factory=dict)
    numbers: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    periods: dict[str, NDArray[np.generic]] = field(default_factory=dict)
    ids: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # equal for equal cells
    notices: list[str] = field(default_factory=list)  # what was skipped, merged or assumed
    # For each row that is not data, this holds the number of data rows above it.
    skipped: Sequence[int] = ()

    # A format's reader leaves the rest, which read_table turns into the above.
    cells: dict[str, Cells] = field(default_factory=dict)
    times: dict[str, Cells] = field(default_factory=dict)  # values in seconds since 1970
    summaries: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # rows, by first cell
    subtotals: dict[str, NDArray[np.bool_]] = field(default_factory=dict)  # such words, by column
    sample: Sequence[str] = ()  # cells from the top of every column, to show how numbers are spelt
    delimiter: str = ""
    decimal: str | None = None  # the file's decimal mark, if anything settles it

    def __len__(self) -> int:
        columns: list[NDArray[np.generic]] = [
            *(text.codes for text in self.labels.values()),
            *(cells.values for cells in (self.cells | self.times).values()),
            *self.numbers.values(),
        ]
        return columns[0].size if columns else 0

    def skip(self, unwanted: NDArray[np.bool_], reason: str) -> None:
        """Drop these rows, with a notice that gives the `reason`."""
        if not (rows := np.flatnonzero(unwanted)).size:
            return
        more = f", and {rows.size - 1:,} more like it" if rows.size > 1 else ""
        self.notices.append(f"{self.where(int(rows[0]))}: skipped {reason}{more}")
        above, keep = np.asarray(self.skipped, np.int64), ~unwanted
        places = [above - np.searchsorted(rows, above), rows - np.arange(rows.size)]
        self.skipped = np.sort(np.concatenate(places)).tolist()
        self.labels = {name: text.kept(keep) for name, text in self.labels.items()}
        self.cells = {name: cells.kept(keep) for name, cells in self.cells.items()}
        self.times = {name: cells.kept(keep) for name, cells in self.times.items()}
        self.numbers = {name: values[keep] for name, values in self.numbers.items()}
        self.ids = {name: values[keep] for name, values in self.ids.items()}
        self.subtotals = {name: named[keep] for name, named in self.subtotals.items()}
        if not keep.any():
            raise ValueError(f"{self.path} has no rows but {reason}{more}")

    def row_number(self, index: int) -> int:
        """The number that a spreadsheet shows beside data row `index`."""
        return index + 1 + bisect_right(self.skipped, index)

    def where(self, index: int) -> str:
        return f"{self.path}, row {self.row_number(index)}"

    def refuse_empty(self, column: str, empty: NDArray[np.bool_]) -> None:
        if empty.any():
            where = self.where(int(np.argmax(empty)))
            raise ValueError(f"{where}: {column} is empty; fill it in or delete the row")

    def require(self, column: str, valid: NDArray[np.bool_], wanted: str) -> None:
        """Refuse the first row that is not `valid`: "... row 3: p is 1.5 but must be <wanted>"."""
        if not valid.all():
            index = int(np.argmin(valid))
            value = self.numbers[column][index]
            found = "missing" if np.isnan(value) else f"{value:.15g}"
            raise ValueError(f"{self.where(index)}: {column} is {found} but must be {wanted}")
