"""Which arm a float or a Decimal stands for, given that it may have been rounded on its way."""

import math
from bisect import bisect
from collections.abc import Iterable
from typing import Any

import numpy as np

EXACT_INTS = 2**53  # From here on, one float stands for several integers.
NARROW_FLOATS: tuple[type[Any], ...] = (np.float32, np.float16)
ARITHMETIC_ERROR = 1e-12  # Thousands of operations on floats stay within this relative error.
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def is_decimal(value: object) -> bool:
    """It is known by a method, so that importing cbandit does not import decimal."""
    return hasattr(value, "is_snan")


def as_written(value: Any) -> Any:
    """A float of any width or a Decimal as the Python number that is written the same way.

    So the float32 that holds 9.98999977 gives 9.99. Any other value is returned as it is, and so
    is a Decimal that no float is written like.
    """
    if isinstance(value, NARROW_FLOATS):
        return float(np.format_float_scientific(value))  # str() would heed the print options.
    if not (isinstance(value, np.floating) or is_decimal(value)):
        return value
    number = float(value)
    if isinstance(value, float) or not math.isfinite(number):
        return number
    if abs(number) >= EXACT_INTS and value == int(value):
        return int(value)
    if is_decimal(value) and value != type(value)(repr(number)) and value != number:
        return value
    return number


def number_label(value: Any) -> float:
    """The label that a float of any width or a Decimal gives to a new arm."""
    number: float = as_written(value)
    if is_decimal(number):
        raise ValueError(f"the arm label {value!r} has more digits than a float holds: round it")
    if number != number:
        raise ValueError("an arm label cannot be NaN, which marks a missing value")
    if abs(number) == math.inf:
        raise ValueError(f"an arm label cannot be infinity, as {value} is")
    return number + 0  # This turns -0.0 into 0.0.


def cells_of(values: Any) -> list[Any]:
    """An array's cells. Narrow floats keep their type, which tells how they were rounded."""
    return list(values) if values.dtype.type in NARROW_FLOATS else values.tolist()


def _numbers(labels: Iterable[Any], largest: float = math.inf) -> list[float]:
    return [label for label in labels if isinstance(label, int | float) and abs(label) <= largest]


class Roundings:
    """The numbers among some labels, by what each becomes in a type of float."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self.numbers = _numbers(labels)
        self.tables: dict[type, dict[float, list[float]]] = {}  # Each is made when first needed.

    def add(self, label: Any) -> None:
        self.numbers += _numbers([label])
        for kind in self.tables:
            self._enter(kind, [label])

    def _enter(self, kind: type, labels: list[Any]) -> None:
        table = self.tables.get(kind, {})
        for number in _numbers(labels, float(np.finfo(kind).max)):
            alike = table.setdefault(float(kind(number)), [])
            if number not in alike:
                alike.append(number)
        self.tables[kind] = table

    def label_for(self, value: Any) -> Any:
        """The one label that rounds to a float, or else the value as it is written."""
        kind: type = np.float64 if isinstance(value, float) else type(value)
        if kind is not np.float64 and kind not in NARROW_FLOATS:
            return as_written(value)
        if kind not in self.tables:
            self._enter(kind, self.numbers)
        alike = self.tables[kind].get(float(value))
        if alike is None:
            return as_written(value)
        if len(alike) > 1:
            rival = f"the arm {alike[1]!r}"
        elif isinstance(alike[0], int) and abs(value) >= 2 ** (np.finfo(kind).nmant + 1):
            rival = "the integers next to it"
        else:
            return alike[0]
        raise ValueError(
            f"a {kind.__name__} cannot tell the arm {alike[0]!r} from {rival}: keep the labels in "
            "a type that holds them exactly, such as int64 or float64"
        )


def _is_near_miss(label: float, arm: float) -> bool:
    """Whether two unequal numbers differ only as arithmetic or a float32 would make them."""
    if max(abs(label), abs(arm)) > LARGEST_FLOAT32 or label % 1 == arm % 1 == 0:
        return False
    return math.isclose(label, arm, rel_tol=ARITHMETIC_ERROR) or _is_float32_of(label, arm)


def _is_float32_of(first: float, second: float) -> bool:
    """Whether either is what a float32 makes of the other, widened or written out."""
    narrow = np.float32(first)
    forms = float(narrow), as_written(narrow)
    return bool(narrow == np.float32(second)) and (first in forms or second in forms)


def find_near_miss(labels: Iterable[Any], arms: Iterable[Any]) -> float | None:
    """The first of some labels, which are not arms, that is a near miss for one."""
    numbers = sorted(_numbers(arms))
    for label in _numbers(labels):
        above = bisect(numbers, label)
        if any(_is_near_miss(label, arm) for arm in numbers[max(above - 1, 0) : above + 1]):
            return label
    return None


def nearest_hint(label: object, arms: Iterable[Any]) -> str:
    """For the message about an unknown label: the nearest arm, if rounding may be to blame."""
    if not isinstance(label, int | float) or not abs(label) <= LARGEST_FLOAT32:
        return ""
    numbers = _numbers(arms, LARGEST_FLOAT32)
    if not numbers or not any(isinstance(number, float) for number in [label, *numbers]):
        return ""
    nearest = min(numbers, key=lambda arm: abs(arm - label))
    if not _is_near_miss(label, nearest):
        return f" (the nearest is {nearest!r})"
    is_close = math.isclose(label, nearest, rel_tol=ARITHMETIC_ERROR)
    cause = "was computed" if is_close else "has been through a float32"
    return f" (the nearest is {nearest!r}; if one of the two {cause}, round it)"
