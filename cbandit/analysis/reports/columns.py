"""Columns of arms, periods and units, as a number for each row and the distinct values."""

import re
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.reports.tallying import number_keys, number_objects
from cbandit.core.inputs.arrays import column
from cbandit.core.inputs.float_labels import cells_of
from cbandit.core.inputs.labels import checked_label

type Codes = NDArray[np.int32]
type Arm = str | float

MOST_ARMS = 1_000_000
MOST_ROWS = 2**31 - 1
YEAR_FIRST = re.compile(r"\d{4}\D\D?\d\d(?!\d)")  # Such text sorts in order of time.


class Numbered(NamedTuple):
    """A column that a file's reader has numbered already. Every distinct value is in some row."""

    codes: Codes
    distinct: NDArray[Any]


def numbered(name: str, values: Any, rows: int | None = None) -> tuple[Codes, NDArray[Any]]:
    """Each row's position among the distinct values, and those values, in order of appearance."""
    if isinstance(values, Numbered):
        return values
    if not hasattr(values, "__array__") or isinstance(values, np.ndarray):
        values = column(name, values)
    elif getattr(values, "ndim", 1) != 1 or hasattr(values, "columns"):
        raise ValueError(f"{name} must be one column, not a table")
    if rows is not None and len(values) != rows:
        raise ValueError(f"{name} has {len(values):,} rows where {rows:,} are needed")
    if not 0 < len(values) <= MOST_ROWS:
        raise ValueError(f"{name} has {len(values):,} rows; a report takes 1 to {MOST_ROWS:,}")
    codes, distinct = _number(name, values)
    if distinct.dtype.kind == "O":
        missing = np.array([*map(_is_missing, distinct)])
    else:
        missing = distinct != distinct
    if missing.any():
        row = np.argmax(codes == missing.argmax())
        raise ValueError(f"row {row} of {name} is missing; fill it in or leave the row out")
    return codes, distinct


def _number(name: str, values: Any) -> tuple[Codes, NDArray[Any]]:
    # A dataframe numbers its own text, where NumPy would first make a string for each row.
    if hasattr(values, "factorize") and not isinstance(values.dtype, np.dtype):  # pandas
        codes, distinct = values.factorize(use_na_sentinel=False)
        if getattr(distinct, "tz", None):
            distinct = distinct.tz_localize(None)
        return codes.astype(np.int32), np.asarray(distinct)
    if hasattr(values, "replace_strict") and not values.dtype.is_numeric():  # Polars
        if not values.dtype.is_temporal() and not values.null_count():
            distinct = values.unique(maintain_order=True)
            codes = values.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32))
            return np.ascontiguousarray(codes, np.int32), np.asarray(distinct)
    elif hasattr(values, "dictionary_encode") and str(values.type).endswith("string"):  # Arrow
        encoded = values.dictionary_encode(null_encoding="encode")
        encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
        return np.asarray(encoded.indices), np.asarray(encoded.dictionary)
    values = column(name, values)
    if isinstance(values, list) or values.dtype.kind not in "biufMmU":
        try:
            codes, cells = number_objects(values)
        except TypeError as error:
            raise TypeError(f"{name} must hold text, numbers or dates: {error}") from None
        return codes, np.fromiter(cells, object, len(cells))
    keys = values + values.dtype.type(0) if values.dtype.kind == "f" else values  # -0.0 is 0.0.
    if keys.itemsize < 4:
        keys = keys.view(f"u{keys.itemsize}").astype(np.uint32)
    codes, firsts = number_keys(
        np.require(keys, None, ["C", "A"]).view(np.uint32).reshape(len(keys), -1)
    )
    return codes, values[firsts]


def _is_missing(value: Any) -> bool:
    """None, NaN, NaT and pandas.NA, which is neither equal nor unequal to itself."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def numbered_arms(values: Any, *, sort: bool) -> tuple[Codes, tuple[Arm, ...]]:
    """Each row's position among the arms, and their labels. Numbers sort before text."""
    codes, distinct = numbered("arms", values)
    if len(distinct) > MOST_ARMS:
        raise ValueError(
            f"arms has {len(distinct):,} different labels, and a report takes {MOST_ARMS:,}; "
            "is it the right column?"
        )
    labels = []
    for code, cell in enumerate(cells_of(distinct)):
        try:
            labels.append(bool(cell) if isinstance(cell, bool | np.bool_) else checked_label(cell))
        except (TypeError, ValueError) as error:
            raise ValueError(f"row {np.argmax(codes == code)} of arms: {error}") from None
    arms = list(dict.fromkeys(labels))
    if sort:
        arms.sort(key=lambda arm: (isinstance(arm, str), arm))
    if arms != labels:
        position = {arm: place for place, arm in enumerate(arms)}
        codes = np.array([position[label] for label in labels], np.int32)[codes]
    return codes, tuple(arms)


def numbered_periods(values: Any, rows: int) -> tuple[Codes, NDArray[Any]]:
    """In order of time. Text that does not start with a year stays in order of appearance."""
    codes, distinct = numbered("period", values, rows)
    if distinct.dtype.kind in "OU":
        is_text = [isinstance(cell, str) for cell in distinct]
        if any(is_text) and not (all(is_text) and all(map(YEAR_FIRST.match, distinct))):
            return codes, distinct
    try:
        order = np.argsort(distinct, kind="stable")
    except TypeError as error:
        raise TypeError(f"period must hold values of one kind: {error}") from None
    if (np.diff(order) < 0).any():
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order))
        codes = rank[codes]
    return codes, distinct[order]


def period_labels(distinct: NDArray[Any]) -> tuple[Any, ...]:
    """As Python's own dates, times, numbers or text."""
    if distinct.dtype.kind == "M":
        days = distinct.astype("datetime64[D]")
        distinct = days if (days == distinct).all() else distinct.astype("datetime64[us]")
    cells = (cell.item() if isinstance(cell, np.generic) else cell for cell in distinct.tolist())
    return tuple(
        cell if isinstance(cell, str | int | float | date) else str(cell) for cell in cells
    )
