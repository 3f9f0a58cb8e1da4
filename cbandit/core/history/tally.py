"""Evidence apart from any policy: numbers for each arm that can be added, subtracted and stored.

These objects never change once made, so policies and threads share them freely. Each gives a plain
record for cbandit.format, and raises ValueError or TypeError on one that it cannot have given.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cbandit.core.inputs.checks import real_between, whole
from cbandit.core.inputs.labels import checked_label
from cbandit.core.state.schema import Properties, Schema
from cbandit.core.state.spread import spread_between

Record = dict[str, Any]
FOLDED = -1.0  # The version of an entry that replaces a whole history, which began with its writer.


class Keys:
    """The arms that a tally's rows stand for. A key is a label, or (label, times revived)."""

    def __init__(self, arms: range | list[Any]) -> None:
        self.arms = arms

    @cached_property
    def rows(self) -> dict[Any, int]:
        return {key: row for row, key in enumerate(self.arms)}

    @cached_property
    def text(self) -> bytes:
        """Keys are stored as text, so that a reader who has the same ones need not parse them."""
        import json

        arms = self.arms if type(self.arms) is list else len(self.arms)
        return json.dumps(arms, separators=(",", ":")).encode()

    def same(self, other: Keys) -> bool:
        return self.arms is other.arms or self.arms == other.arms

    def read(self, stored: Any, size: int) -> Keys:
        """The stored keys, for which None stands for these. The data has `size` bytes in all."""
        import json

        if stored is None or memoryview(stored).tobytes() == self.text:
            return self
        arms = json.loads(stored.tobytes())
        whole("the number of arms", len(arms) if type(arms) is list else arms, 1, size)
        return Keys([*map(_checked_key, arms)] if type(arms) is list else range(arms))


def _checked_key(key: Any) -> Any:
    if type(key) is not list:
        return checked_label(key)
    label, revivals = key
    return checked_label(label), whole("revivals", revivals, 1, 2**53)


class Tally(NamedTuple):
    """Some of a policy's fields, by name."""

    keys: Keys
    columns: dict[str, Any]
    scalars: dict[str, float]
    schema: Schema

    def zeroed(self) -> Tally:
        columns = {name: np.zeros_like(cells) for name, cells in self.columns.items()}
        return Tally(self.keys, columns, dict.fromkeys(self.scalars, 0.0), self.schema)

    def on(self, keys: Keys, absent: float = 0.0) -> Tally:
        """With a row for each of these keys and no other. New rows are filled with `absent`."""
        if self.keys.same(keys):
            return self
        rows = np.array([self.keys.rows.get(key, -1) for key in keys.arms])
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        for cells in columns.values():
            cells[rows < 0] = absent
        return Tally(keys, columns, self.scalars, self.schema)

    def joined(self, other: Tally, sign: float = 1.0) -> Tally:
        """The evidence of both, or with a sign of -1 this without the other; on these keys."""
        other = other.on(self.keys)
        theirs = other.columns if sign > 0 else {name: -x for name, x in other.columns.items()}
        columns = {name: cells + theirs[name] for name, cells in self.columns.items()}
        for name in columns:
            if moments := self.schema.columns[name].moments:
                columns[name] += spread_between(
                    *[side[moment] for side in (self.columns, theirs) for moment in moments]
                )
        scalars = {name: x + sign * other.scalars[name] for name, x in self.scalars.items()}
        return Tally(self.keys, columns, scalars, self.schema)

    def equals(self, other: Tally) -> bool:
        return (
            self.keys.same(other.keys)
            and self.scalars == other.scalars
            and all((cells == other.columns[name]).all() for name, cells in self.columns.items())
        )

    def record(self, usual: Keys | None = None) -> Record:
        """The keys are left out if they are the `usual` ones, which the reader will have."""
        keys = None if usual and usual.same(self.keys) else np.frombuffer(self.keys.text, np.uint8)
        return {"keys": keys, "columns": self.columns, "scalars": self.scalars}

    def read(self, record: Record, size: int, usual: Keys | None = None) -> Tally:
        """The recorded tally, which has the same fields as this one."""
        keys = (usual or self.keys).read(record["keys"], size)
        columns = _with_defaults(record["columns"], self.columns, self.schema.columns)
        scalars = _with_defaults(record["scalars"], self.scalars, self.schema.scalars)
        for name, cells in columns.items():
            shape = len(keys.arms), *self.columns[name].shape[1:]
            columns[name] = np.full(shape, cells) if type(cells) is float else cells
            if np.shape(columns[name]) != shape or not np.isfinite(columns[name]).all():
                raise ValueError(f"the field {name!r} is not finite, or has the wrong shape")
            columns[name] = np.asarray(columns[name], float)
        scalars = {name: real_between(name, x, -1e308, 1e308) for name, x in scalars.items()}
        return Tally(keys, columns, scalars, self.schema)


def _with_defaults(given: Record, names: Record, fields: Mapping[str, Properties]) -> Record:
    if unknown := {**given}.keys() - names.keys():
        raise ValueError(f"this policy has no field {unknown.pop()!r}")
    return {name: given.get(name, fields[name].default) for name in names}


class Entry(NamedTuple):
    """All that one writer had learned by some moment. A higher version includes a lower one."""

    writer: str
    version: float
    tally: Tally

    def record(self, usual: Keys | None = None) -> Record:
        return {"writer": self.writer, "version": self.version, **self.tally.record(usual)}


def checked_entry(record: Record, tally: Tally) -> Entry:
    writer = int(record["writer"], 16).to_bytes(16).hex()
    return Entry(writer, real_between("version", record["version"], FOLDED, 1e300), tally)
