"""A linear policy's arguments and results in users' terms: attributes, names and messages."""

from collections.abc import Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from cbandit.core.describe import abridge
from cbandit.core.inputs.features import Features
from cbandit.core.inputs.frames import features_of
from cbandit.core.inputs.per_arm import REQUIRED, arranged


def attributes_given(arms: Any, declaration: Any, values: Any) -> tuple[Any, Any]:
    """The declaration of the attributes and the arms' values, or two Nones if they have none."""
    if isinstance(arms, Mapping):
        if values is not None:
            raise TypeError("give the attributes as the values of arms, or as attribute_values")
        values = arms
    if values is None and declaration is not None:
        raise TypeError(
            "with attributes, arms must be a dict such as {'boots': {'price': 80}}, or else "
            "attribute_values must be a table with a row for each arm"
        )
    if values is not None and declaration is None:
        declaration = features_of(list(values.values()) if _is_by_arm(values, arms) else values)
    if declaration is not None and Features("attributes", declaration).n == 0:
        raise ValueError("the arms' attributes have no features: give the arms as a list")
    return declaration, values


def _is_by_arm(values: Any, arms: Any) -> bool:
    """A dict may also be a table, whose keys are features."""
    if not isinstance(values, Mapping):
        return False
    labels = set(arms) if hasattr(arms, "__len__") else range(arms)
    return values is arms or any(key in labels for key in values)


def attribute_rows(
    features: Features, values: Any, labels: Sequence[Any], arms: Any, partly: bool = False
) -> tuple[Sequence[Any], Any]:
    """The labels that have values, and a coded row for each. They are all of the labels, unless a
    dict by label is empty or may give them `partly`."""
    if isinstance(values, Mapping) and not values:
        return (), np.empty((0, features.n))
    if values is arms:
        values = list(values.values())
    elif _is_by_arm(values, labels):
        default = None if partly else REQUIRED
        values = arranged("attributes", list(values), list(values.values()), labels, default)
        if partly:
            labels = [label for label, row in zip(labels, values, strict=True) if row is not None]
            values = [row for row in values if row is not None]
    elif hasattr(values, "iloc") and _is_indexed_by_arm(values, labels, arms):
        order = arranged("attributes", list(values.index), range(len(values)), labels)
        values = values.iloc[list(order)]
    rows = features.read_many(values)
    if len(rows) != len(labels):
        raise ValueError(f"the attributes have {len(rows):,} rows, for {len(labels):,} arms")
    return labels, rows


def _is_indexed_by_arm(frame: Any, labels: Sequence[Any], arms: Any) -> bool:
    """Unless the arms are one of its columns, or its index only numbers its rows."""
    if hasattr(arms, "iloc") and arms.index.equals(frame.index):
        return False
    is_numbered = frame.index.name is None and frame.index.dtype.kind == "i"
    return not is_numbered or set(frame.index) == set(labels)


def only_labels(arms: Any) -> Any:
    if isinstance(arms, Mapping):
        raise TypeError("this policy was made without attributes, so give the arms as a list")
    return arms


def as_saved(features: Features) -> Any:
    """The declaration as plain data."""
    declaration = features.declaration
    if isinstance(declaration, int):
        return declaration
    return {name: "float" if kind is float else kind for name, kind in declaration.items()}


def described(context: Features, attributes: Features) -> str:
    """Sums can be shared only if their columns are the same, in the same order."""
    saved = as_saved(context), as_saved(attributes)
    text = f"context={abridge(saved[0])}" + (f", attributes={abridge(saved[1])}" * bool(saved[1]))
    return f"{text} (checksum {crc32(ascii(saved).encode()):08x})"


def too_wide(context: int, attributes: int, limit: int) -> str:
    """Each of the three counts includes the constant."""
    if attributes == 1:
        return (
            f"context comes to {context - 1:,} columns, and the limit is {limit - 1:,}. A number "
            "is one, and so is each category, but for those of the feature that has the most"
        )
    return (
        f"context comes to {context:,} columns and attributes to {attributes:,}, and their product "
        f"can be at most {limit:,}. Each has a constant, and a column for each number and category"
    )


def by_arm(labels: Sequence[Any], features: Features, effects: list[Any]) -> dict[Any, Any]:
    """A number's effects are an array over the arms, and a category's are a list of such arrays."""
    declaration = features.declaration
    if isinstance(declaration, int):
        declaration = dict.fromkeys(range(declaration), float)  # type: ignore[arg-type]
    result: dict[Any, Any] = {label: {} for label in labels}
    for (name, kind), effect in zip(declaration.items(), effects, strict=True):
        for label, cells in zip(labels, np.transpose(effect).tolist(), strict=True):
            result[label][name] = cells if kind is float else dict(zip(kind, cells, strict=True))
    return result
