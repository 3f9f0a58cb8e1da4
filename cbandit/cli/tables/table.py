"""What a reader is asked for, and what it gives back."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

COLUMNS_SHOWN = 30


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def column_key(name: str) -> str:
    return tidy(name).casefold()


class Request(NamedTuple):
    labels: Sequence[str]
    numbers: Sequence[str]
    counts: Sequence[str]  # those of `numbers` that are whole
    refuse_totals: bool
    others: bool = False  # whether the columns that are not named are wanted too, as labels

    @property
    def columns(self) -> list[str]:
        return [*self.labels, *self.numbers]

    def completed(self, header: Sequence[str]) -> Self:
        """This request, with the other columns of `header` named if they are wanted."""
        if not self.others:
            return self
        taken = {"", *map(column_key, self.columns)}
        others = [tidy(name) for name in header if column_key(name) not in taken]
        return self._replace(labels=[*self.labels, *others], others=False)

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
        names = list(map(tidy, spellings))
        code_of = {name: code for code, name in enumerate(dict.fromkeys(names))}
        return cls(list(code_of), np.array([code_of[name] for name in names], np.int32)[codes])


@dataclass(frozen=True)
class Table:
    """Columns of equal length, under the names by which they were asked for."""

    path: Path
    labels: dict[str, Labels]
    numbers: dict[str, NDArray[np.float64]]
    # For each title, header or blank row, this holds the number of data rows above it.
    skipped: Sequence[int] = ()

    def __len__(self) -> int:
        sizes = [column.codes.size for column in self.labels.values()]
        return max(sizes + [column.size for column in self.numbers.values()])

    def row_number(self, index: int) -> int:
        """The number that a spreadsheet shows beside data row `index`."""
        return index + 1 + bisect_right(self.skipped, index)

    def where(self, index: int) -> str:
        return f"{self.path}, row {self.row_number(index)}"

    def require(self, column: str, valid: NDArray[np.bool_], wanted: str) -> None:
        """Refuse the first row that is not `valid`: "... row 3: p is 1.5 but must be <wanted>"."""
        if not valid.all():
            index = int(np.argmin(valid))
            value = self.numbers[column][index]
            found = "missing" if np.isnan(value) else f"{value:.15g}"
            raise ValueError(f"{self.where(index)}: {column} is {found} but must be {wanted}")
