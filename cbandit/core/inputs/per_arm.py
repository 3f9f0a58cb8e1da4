"""Whether an argument with a value for each arm carries labels, and which arm each value is for.

Containers are known by their attributes, so that no dataframe library is imported.
"""

from numbers import Number
from typing import Any

import numpy as np

from cbandit.core.inputs.arrays import column, float_column, is_bare
from cbandit.core.inputs.checks import real_between
from cbandit.core.inputs.float_labels import Roundings, as_written, cells_of, nearest_hint
from cbandit.core.inputs.labels import UnknownArmError

PLAIN_LABELS = frozenset({str, int})
REQUIRED: Any = object()
BY_POSITION = "to go by position, pass a list or .to_numpy()"


def split_labels(
    name: str, values: Any, arms: Any = None, *, source: Any = None, series: bool = False
) -> tuple[list[Any] | None, Any]:
    """The labels that `values` carries, or None, and the values without them.

    `arms` is the column of arms that the values are for, if that is known, and `source` is the
    argument that it was made from. With `series`, each arm has a column of values, not one.
    """
    if is_bare(values):
        return None, values
    if hasattr(values, "iloc") and values.ndim == 1:
        if _same_rows(values, source):
            return None, values
        labels = _index_labels(name, values.index, arms)
        if labels is not None and values.hasnans:  # NumPy reads None as NaN, but not pandas.NA.
            values = values.to_numpy(object, na_value=None)
        return labels, values
    if hasattr(values, "_fields"):
        return _field_labels(list(values._fields), arms), list(values)
    if hasattr(values, "iloc"):
        labels = _index_labels(name, values.columns, arms)
        columns = [cells for _, cells in values.items()] if labels else []
    elif hasattr(values, "keys"):
        labels = list(values.keys())
        return labels, [values[label] for label in labels]
    else:
        labels = column_names(values)
        columns = [values[label] for label in labels or ()]
    if labels is None:
        return None, values
    if series or not hasattr(values, "shape") or values.shape == ():
        return labels, columns
    if len(values) != 1:
        raise ValueError(f"{name} needs one value for each arm, not a table of {len(values)} rows")
    return labels, [column(name, cells)[0] for cells in columns]


def split_table(
    name: str, table: Any, arms: Any = None, *, source: Any = None
) -> tuple[list[Any] | None, Any]:
    """The labels of a table's columns and those columns, or else None and its rows."""
    if isinstance(table, list | tuple) and table and not is_bare(table[0]):
        labels = split_labels(name, table[0], arms)[0]
        if labels is not None:
            return labels, list(zip(*(in_order(name, row, labels) for row in table), strict=True))
    return split_labels(name, table, arms, source=source, series=True)


def split_rows(name: str, rows: Any) -> tuple[list[Any] | None, Any]:
    """`split_labels` for a row of values an arm. The columns of a dataframe are then not arms."""
    if hasattr(rows, "columns"):
        return _index_labels(name, rows.index) if hasattr(rows, "iloc") else None, rows
    return split_labels(name, rows, series=True)


def in_order(
    name: str,
    values: Any,
    arms: Any,
    *,
    source: Any = None,
    series: bool = False,
    default: Any = REQUIRED,
) -> Any:
    """The values in the order of `arms`. Those without labels are returned as they are."""
    labels, values = split_labels(name, values, arms, source=source, series=series)
    return values if labels is None else arranged(name, labels, values, arms, default)


def numbers_in_order(
    name: str, values: Any, arms: Any, limits: tuple[float, float], **options: Any
) -> Any:
    """`in_order` for a number within these limits for each arm, as an array."""
    numbers = float_column(name, in_order(name, values, arms, **options))
    if len(numbers) != len(arms):
        raise ValueError(f"{name} has {len(numbers):,} numbers, but there are {len(arms):,} arms")
    within = (limits[0] <= numbers) & (numbers <= limits[1])
    if not within[row := within.argmin()]:
        real_between(f"the entry for {arms[row]!r} in {name}", float(numbers[row]), *limits)
    return numbers


def columns_in_order(columns: dict[str, Any], arms: Any, source: Any) -> list[Any]:
    """`in_order` for several arguments whose rows belong together. None stands for itself."""
    ordered, moved, unlabelled = [], [], []
    for name, given in columns.items():
        labels, values = split_labels(name, given, arms, source=source)
        if labels is not None and _listed(labels) != _listed(arms):
            values = arranged(name, labels, values, arms)
            moved.append(name)
        elif labels is None and given is not None:
            unlabelled.append(name)
        ordered.append(values)
    if moved and unlabelled:
        raise ValueError(
            f"{moved[0]} is labelled in another order than arms, so {unlabelled[0]}, which has no "
            "labels, could follow either: give labels to both, or to neither"
        )
    return ordered


def arranged(name: str, labels: list[Any], values: Any, arms: Any, default: Any = REQUIRED) -> Any:
    """Values that have these labels, in the order of `arms`. An arm with none gets `default`."""
    arms = _listed(arms)
    if not PLAIN_LABELS.issuperset(map(type, labels)):
        labels = [*map(Roundings(arms).label_for, labels)]
    if labels == arms:
        return values
    by_label, known = dict(zip(labels, values, strict=True)), set(arms)
    if len(by_label) < len(labels) or len(known) < len(arms):
        raise ValueError(
            f"{name} cannot be matched to the arms by label, because one is repeated; {BY_POSITION}"
        )
    for label in labels:
        if label not in known:
            raise UnknownArmError(
                f"{name} has an entry for {label!r}, which is not one of the arms"
                f"{nearest_hint(label, arms)}; {BY_POSITION}"
            )
    if default is REQUIRED and len(labels) < len(arms):
        absent = next(arm for arm in arms if arm not in by_label)
        raise ValueError(f"{name} has no entry for the arm {absent!r}")
    return [by_label.get(arm, default) for arm in arms]


def _index_labels(name: str, index: Any, arms: Any = None) -> list[Any] | None:
    """The labels in a pandas index, or None if it only tells rows apart."""
    if index.nlevels > 1 and arms is not None:
        levels = (_listed(index.get_level_values(level)) for level in range(index.nlevels))
        if _listed(arms) in levels:
            return None
    labels = _cells(index)
    if not any(isinstance(label, str | Number | tuple) for label in labels):  # such as dates
        return None
    if index.name is not None or index.dtype.kind not in "iu":
        return labels

    # Integers without a name are what pandas numbers rows with, and they outlive a filter or sort.
    is_default = labels == list(range(len(labels)))
    if arms is None:
        return None if is_default else labels
    arms = _listed(arms)
    if set(labels).isdisjoint(arms):
        return None
    if labels == arms or len(labels) != len(arms):
        return labels
    if is_default and set(labels) != set(arms):
        return None
    raise ValueError(
        f"the integers that index {name} could be arms or row numbers, which give different "
        f"answers: to go by label, name the index or pass .to_dict(); {BY_POSITION}"
    )


def _field_labels(fields: list[str], arms: Any) -> list[str] | None:
    """Of a named tuple, which puts a number such as _1 in place of a name that it cannot spell."""
    if arms is None:
        return fields
    in_place = all(f == arm or f[0] == "_" for f, arm in zip(fields, arms, strict=False))
    if set(fields).isdisjoint(arms) or (in_place and len(fields) == len(arms)):
        return None
    return fields


def _same_rows(values: Any, source: Any) -> bool:
    """Whether the arms are a column of the same pandas frame, whatever indexes that."""
    if not hasattr(source, "iloc"):
        return False
    return bool(values.index.names == source.index.names and values.index.equals(source.index))


def column_names(table: Any) -> list[Any] | None:
    """Of an Arrow table, a Polars frame, or a NumPy structured array or one of its records."""
    if isinstance(table, np.ndarray | np.void):
        names = table.dtype.names
    else:
        names = getattr(table, "column_names", None) or getattr(table, "columns", None)
    if not names or all(name == f"column_{i}" for i, name in enumerate(names)):  # Polars's default
        return None
    return list(names)


def _cells(labels: Any) -> list[Any]:
    """Of a sequence, an array or a pandas index, whose own tolist() would widen a float32."""
    if not hasattr(labels, "dtype"):
        return list(labels)
    array = np.asarray(labels)
    cells: list[Any] = cells_of(array) if array.dtype.kind == "f" else labels.tolist()
    return cells


def _listed(arms: Any) -> list[Any]:
    cells = _cells(arms)
    return cells if PLAIN_LABELS.issuperset(map(type, cells)) else [*map(as_written, cells)]
