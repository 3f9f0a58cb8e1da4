"""Finding features in users' rows and tables, and reading a declaration off a table.

Containers are known by their attributes, so that no dataframe library is imported.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date, timedelta
from numbers import Number
from typing import Any

import numpy as np

from cbandit.core.inputs.float_labels import cells_of
from cbandit.core.inputs.per_arm import column_names
from cbandit.core.inputs.times import EPOCH, SECOND

NUMBERS = Number, np.bool_, date, timedelta, np.datetime64


def features_of(table: Any) -> Any:
    """The `context` or `attributes` to declare for a table's columns.

    Numbers, booleans, times and durations become `float`. Text, and columns of a categorical type,
    become the sorted list of their values.

    Args:
        table: A pandas, Polars or Arrow table, a dict of columns or a list of dicts. Leave out the
            arm, the reward and ids. For a 2-D array, the result is its width.

    Raises:
        TypeError, ValueError: It is no table, or a column holds neither numbers nor categories.

    Example:
        >>> cb.features_of({"age": [31, 45], "country": ["FR", "DE"]})
        {'age': <class 'float'>, 'country': ['DE', 'FR']}
    """
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
        names = dict.fromkeys(name for row in table for name in row)
        table = {name: [row.get(name) for row in table] for name in names}
    if (found := _names_in(table)) is not None:
        return {plain_name(name): _kind_of(name, _column(table, name)) for name in found}
    if np.ndim(table) != 2:
        raise TypeError(f"features_of takes a table or a 2-D array, not a {type(table).__name__}")
    return np.shape(table)[1]


def _kind_of(name: str, values: Any) -> Any:
    kind = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    is_categorical = kind.startswith(("categor", "enum", "dictionary"))
    if not is_categorical and number_column(values) is not None:
        return float
    try:
        cells = [x for x in set(cells_in(distinct_cells(values)[1])) if not is_null(x)]
    except TypeError:
        raise ValueError(f"the column {name!r} holds neither numbers nor categories") from None
    if not cells:
        raise ValueError(f"the column {name!r} has no values to tell its kind by: leave it out")
    if not is_categorical and all(isinstance(x, NUMBERS) for x in cells):
        return float
    return in_fixed_order(plain_category(f"the column {name!r}", x) for x in cells)


def in_fixed_order(categories: Iterable[Any]) -> list[Any]:
    return sorted(categories, key=lambda x: (isinstance(x, str), x))


def plain_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a feature's name must be a str, not {name!r}")
    return str.__str__(name)


def plain_category(where: str, category: Any) -> Any:
    """As a type that can be saved."""
    if isinstance(category, str):
        return str.__str__(category)
    if isinstance(category, np.generic):
        category = category.item()
    for kind in bool, int, float:
        if isinstance(category, kind):
            return kind(category)
    raise TypeError(f"{where} must have categories that are text or numbers, not {category!r}")


def is_null(value: Any) -> bool:
    """None, NaN, and their like in pandas and in masked arrays."""
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, float | np.floating) and value != value


def cells_in(values: Any) -> Iterable[Any]:
    """A column's cells as Python's own values."""
    if type(values) is np.ndarray and values.dtype.kind in "fmM":
        return cells_of(values) if values.dtype.kind == "f" else values
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(values, method):
            return getattr(values, method)()  # type: ignore[no-any-return]
    return values  # type: ignore[no-any-return]


def distinct_cells(values: Any) -> tuple[Any, Any]:
    """Each row's place among some values, and those. If that is not cheap, None and the column."""
    if hasattr(values, "factorize") and values.dtype != object:
        return values.factorize()  # type: ignore[no-any-return]
    if type(values) is np.ndarray and values.dtype.kind in "biu":
        distinct, places = np.unique(values, return_inverse=True)
        return places, distinct
    return None, values


def number_column(values: Any) -> Any:
    """An array of numbers with NaN for each null, or None if the cells must be read one by one."""
    is_coded = str(getattr(values, "type", "")).startswith("dictionary")
    if is_coded or isinstance(values, np.ma.MaskedArray) or not hasattr(values, "__array__"):
        return None
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "biufmM":
        return None
    if array.dtype.kind in "mM":
        return (array - EPOCH if array.dtype.kind == "M" else array) / SECOND
    return array


def is_number_matrix(table: Any, width: int) -> bool:
    return type(table) is np.ndarray and table.dtype.kind in "biuf" and table.shape[1:] == (width,)


def _names_in(table: Any) -> list[Any] | None:
    """None if its columns have only positions, as those of a pandas frame made from an array do."""
    if isinstance(table, Mapping):
        return list(table)
    names = (
        list(table.columns) if hasattr(table, "iloc") and table.ndim == 2 else column_names(table)
    )
    return None if names is None or names == [*range(len(names))] else names


def _column(table: Any, name: str) -> Any:
    values = table[name]
    if isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__len__"):
        raise TypeError(f"{name!r} must be a column with a value for each row, not {values!r}")
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"{name!r} must be one column, not several")
    return values


def _place(row: int) -> str:
    return f"row {row}: " if row >= 0 else ""


def absent(argument: str, name: str, present: Iterable[Any], row: int) -> ValueError:
    from difflib import get_close_matches

    spellings = {str(key).casefold(): key for key in present}
    close = get_close_matches(name.casefold(), spellings, 1)
    hint = f", but has {spellings[close[0]]!r}" if close else ""
    return ValueError(
        f"{_place(row)}{argument} lacks the feature {name!r}{hint}. Give None for a value that is "
        "not known"
    )


def wrong_width(argument: str, needed: int, given: int, row: int) -> ValueError:
    return ValueError(f"{_place(row)}{argument} needs {needed} features, not {given}")


def row_values(argument: str, names: Sequence[str] | None, context: Any, row: int) -> Iterable[Any]:
    """One context's values, in the order of `names` if both have names."""
    if getattr(context, "ndim", len(getattr(context, "shape", ()))) > 1:
        raise ValueError(
            f"{_place(row)}{argument} must be one row, not a table of the shape {context.shape}: "
            "the methods that end in _many take tables"
        )
    if hasattr(context, "_asdict") and names is not None:
        context = context._asdict()
    elif isinstance(context, np.void) and context.dtype.names:
        context = {name: context[name] for name in context.dtype.names}
    if hasattr(context, "keys") and names is not None:
        keys = context.keys()
        for name in names:
            if name not in keys:
                raise absent(argument, name, keys, row)
        return [context[name] for name in names]
    if isinstance(context, Mapping):
        raise TypeError(
            f"{_place(row)}{argument} was declared as a number of features, which have no names: "
            "give a sequence, or declare a dict"
        )
    if isinstance(context, str | bytes | Set) or not hasattr(context, "__len__"):
        raise TypeError(f"{_place(row)}{argument} must be a dict or a sequence, not {context!r}")
    return cells_in(context)


def columns_for(
    argument: str, names: Sequence[str] | None, width: int, table: Any
) -> tuple[int, list[Any]] | None:
    """A table's number of rows, and the column of each feature; or None for a sequence of rows."""
    if isinstance(table, list | tuple):
        return None
    if names is not None and (found := _names_in(table)) is not None:
        for name in names:
            if name not in found:
                raise absent(argument, name, found, -1)
        columns = [_column(table, name) for name in names]
        rows = len(_column(table, found[0]) if isinstance(table, Mapping) and found else table)
        rows = len(columns[0]) if columns else rows
        for name, values in zip(names, columns, strict=True):
            if len(values) != rows:
                raise ValueError(f"{name!r} has {len(values):,} rows where {rows:,} are needed")
        return rows, columns
    if len(getattr(table, "shape", ())) != 2:
        if getattr(table, "dtype", None) == np.dtype(object):
            return None
        raise TypeError(
            f"{argument} must be a table, a 2-D array or a list of rows, not "
            + (
                f"the shape {table.shape}"
                if hasattr(table, "shape")
                else f"a {type(table).__name__}"
            )
        )
    if table.shape[1] != width:
        raise wrong_width(argument, width, table.shape[1], -1)
    if hasattr(table, "iloc"):
        return len(table), [values for _, values in table.items()]
    if isinstance(table, np.ndarray):
        return len(table), list(table.T)
    return len(table), [table[name] for name in getattr(table, "column_names", table.columns)]
