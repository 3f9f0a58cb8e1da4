"""Contexts from a table's columns of text, each of which holds numbers or categories."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbandit.cli.names import as_labels
from cbandit.cli.tables.numbers import is_blank, read_numbers, reading
from cbandit.cli.tables.table import COLUMNS_SHOWN, Cells, Table, column_key

FEW_VALUES = 20  # A column with no more distinct values than this may well hold categories.
MOST_CATEGORIES = 1000
CATEGORIES_HELP = "Features to take as categories whatever they hold, such as a postcode."


class Contexts(NamedTuple):
    columns: dict[str, NDArray[Any]]
    declaration: dict[str, Any]
    left_out: dict[str, str]  # the reason, by column

    def notes(self) -> list[str]:
        """Say how each column was taken, so that a user can see that it was read right."""
        numbers, categories = [], []
        for name, kind in self.declaration.items():
            if kind is not float:
                categories.append(f"{name} ({len(kind):,})")
            elif gaps := int(np.isnan(self.columns[name]).sum()):
                numbers.append(f"{name} ({gaps:,} missing)")
            else:
                numbers.append(name)
        kinds = {"Numbers": numbers, "Categories": categories}
        return [f"{kind}: {listed(names)}." for kind, names in kinds.items() if names] + [
            f"Left out: {name}, which {reason}." for name, reason in self.left_out.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        kinds = {
            name: "number" if kind is float else kind for name, kind in self.declaration.items()
        }
        return {"features": kinds, "left_out": self.left_out}


def listed(names: Sequence[str], most: int = COLUMNS_SHOWN) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def parse_columns(option: str, text: str | None, taken: Mapping[str, str]) -> list[str]:
    """Read `age,country`. `taken` has the columns that other options name, by option."""
    if text is None:
        return []
    names = [name.strip() for name in text.split(",")]
    keys = set(map(column_key, names))
    if not all(names) or len(keys) < len(names):
        raise ValueError(f"{option} {text}: name each column once, with commas between")
    for other, name in taken.items():
        if column_key(name) in keys:
            raise ValueError(
                f"{option} {text}: {name} is the {other} column, and a context holds only what "
                "is known before an arm is chosen"
            )
    return names


def infer_contexts(
    table: Table, names: Sequence[str], categories: Sequence[str], named: bool
) -> Contexts:
    """The columns `names` as features. Those in `categories` are categories, whatever they hold.

    A column that identifies rows is refused if the user `named` it, and is otherwise left out.
    """
    forced = set(map(column_key, categories))
    for name in categories:
        if column_key(name) not in map(column_key, names):
            raise ValueError(f"--categories {name}: it is none of the features, {listed(names)}")
    contexts = Contexts({}, {}, {})
    for name in names:
        text = table.labels[name]
        if not any(text.names):
            if named:
                raise ValueError(f"{table.path}: {name} is empty; leave it out of --context")
            contexts.left_out[name] = "is empty"
        elif column_key(name) not in forced and _holds_numbers(table, name):
            values = _numbers(table, name, ", or name the column in --categories")
            if not named and len(table) > FEW_VALUES and (np.diff(values) == 1).all():
                contexts.left_out[name] = "numbers the rows"
            else:
                contexts.columns[name], contexts.declaration[name] = values, float
        elif column_key(name) not in forced and has_too_many_values(table, name):
            reason = (
                f"has {len(text.names):,} different values in {len(table):,} rows, as an id or a "
                "time does"
            )
            if named:
                raise ValueError(
                    f"{table.path}: {name} {reason}; leave it out of --context, or if its values "
                    "do recur, name it in --categories too"
                )
            contexts.left_out[name] = reason
        else:
            contexts.columns[name] = _categories(table, name, text.names)
            contexts.declaration[name] = sorted(filter(None, text.names))
    if not contexts.columns:
        reasons = "".join(f"; {name} {reason}" for name, reason in contexts.left_out.items())
        raise ValueError(f"{table.path} has no column that can be a feature{reasons}")
    return contexts


def has_too_many_values(table: Table, column: str) -> bool:
    """Whether the values are too seldom repeated, or just too many, to learn about each."""
    return len(table.labels[column].names) > min(max(FEW_VALUES, len(table) // 2), MOST_CATEGORIES)


def declared_contexts(table: Table, declaration: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """The columns that a saved policy declares, each read as the kind that it declares."""
    return {
        name: _numbers(table, name)
        if kind is float
        else _categories(table, name, as_labels(table.labels[name].names, kind))
        for name, kind in declaration.items()
    }


def _numbers(table: Table, column: str, remedy: str = "") -> NDArray[np.float64]:
    """A column of text as numbers, with NaN for those that are missing."""
    text = table.labels[column]
    if (values := _plain_numbers(text.names)) is not None:
        return values[text.codes]
    return read_numbers(table, column, Cells.of(text), gaps=True, remedy=remedy)


def _plain_numbers(names: list[str]) -> NDArray[np.float64] | None:
    """The values, if all are as programs write them and none could be over a thousand, as 1.234."""
    with suppress(ValueError):
        values = np.array([name or "nan" for name in names], float)
        pointed = [name for name in names if "." in name]
        if not np.isinf(values).any() and (not pointed or any(n[-4:-3] != "." for n in pointed)):
            return values
    return None


def _holds_numbers(table: Table, column: str) -> bool:
    """Whether numbers are meant, so that a mistyped one is refused and does not make categories."""
    names = table.labels[column].names
    if _plain_numbers(names) is not None:
        return True
    # Yes and no stay categories, since y, n, t and f are as often codes for something else.
    numbers = sum(
        bool(reading(name)) and (not name.isalpha() or name.lower() in ("true", "false"))
        for name in names
    )
    words = len(names) - numbers - sum(map(is_blank, names))
    return not words or numbers > max(FEW_VALUES, words)


def _categories(table: Table, column: str, labels: Sequence[str | float]) -> NDArray[np.object_]:
    """Each row's label, given one for each of the column's names. An empty cell has None."""
    cells = np.array([None if label == "" else label for label in labels], object)
    by_row: NDArray[np.object_] = cells[table.labels[column].codes]
    return by_row
