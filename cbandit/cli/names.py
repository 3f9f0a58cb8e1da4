"""A file holds only text. This module matches its names to arms and categories of any type."""

import math
from collections.abc import Collection, Container, Sequence
from contextlib import suppress

import numpy as np

from cbandit.cli.tables.numbers import MISSING
from cbandit.cli.tables.table import Table, folded, tidy


def number_or_name(name: str) -> str | float:
    """An integer is read as one, because a float may not hold all of its digits."""
    with suppress(ValueError):
        return int(name)
    with suppress(ValueError):
        if math.isfinite(number := float(name)):
            return number
    return name


def refuse_missing_numbers(table: Table, column: str) -> None:
    """Among names, NA may be a country. Among numbers, it can only stand for a missing one."""
    names, codes = table.labels[column].names, table.labels[column].codes
    words = [code for code, name in enumerate(names) if isinstance(number_or_name(name), str)]
    if 0 < len(words) < len(names) and all(MISSING.fullmatch(names[code]) for code in words):
        row = int(np.isin(codes, words).argmax())
        raise ValueError(
            f"{table.where(row)}: {column} is {names[codes[row]]!r}, where the other arms are "
            "numbers; fill it in or delete the row"
        )


def with_numbers(
    shares: dict[str | float, float], logged: Container[str]
) -> dict[str | float, float]:
    """A share for 20 should find the rows of 20.0, so a name that no row has may be a number."""
    numbered = {
        name if name in logged else number_or_name(str(name)): share
        for name, share in shares.items()
    }
    if len(numbered) < len(shares):
        raise ValueError("--target names one number twice: a split names each arm once")
    return numbered


def differ_only_in_case(names: Collection[str | float]) -> bool:
    """Whether any two do, in which case the user means them to be told apart."""
    return len({folded(str(name)) for name in names}) < len(names)


def as_labels(names: Sequence[str], arms: Sequence[str | float]) -> list[str | float]:
    """Where a name spells one of the target's arms, use that arm."""
    by_text = {tidy(str(arm)): arm for arm in arms}
    if len(by_text) < len(arms):
        raise ValueError("two of the target's arms look alike as text; use cbandit.evaluate")
    by_number: dict[str | float, float] = {arm: arm for arm in arms if not isinstance(arm, str)}
    if not differ_only_in_case(arms):
        by_form = {folded(text): arm for text, arm in by_text.items()}
        by_text |= {name: by_form[key] for name in names if (key := folded(name)) in by_form}
    has_floats = float in map(type, arms)

    def label(name: str) -> str | float:
        if name in by_text or not by_number:
            return by_text.get(name, name)
        number = number_or_name(name.removesuffix(".0"))  # A dataframe may write arm 3 as 3.0.
        # Among floats, other numbers stay numbers too, so that evaluate() can refuse a near miss.
        return by_number.get(number, number if has_floats else name)

    return [label(name) for name in names]


def natural_order(label: str | float) -> tuple[float, str]:
    """Sort numbers by size, and then names. A setting such as weights follows this order."""
    text = str(label)
    return len(text) if text.isdigit() else float("inf"), text
