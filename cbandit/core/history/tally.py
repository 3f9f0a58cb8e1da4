"""Evidence apart from any policy: numbers for each arm that can be added, subtracted and stored.

The objects of this package never change once made, so policies and threads share them freely. Each
gives a plain record for cbandit.format, and raises ValueError or TypeError on one that it cannot
have given.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from cbandit.core.engine.clock import kept_share
from cbandit.core.engine.lateness import UNSURE
from cbandit.core.history.origin import Origin, read_origin
from cbandit.core.inputs.checks import whole
from cbandit.core.inputs.labels import checked_label
from cbandit.core.state.spread import spread_between

Record = dict[str, Any]
AGELESS = frozenset({"rounds", "selections"})
SIZE = attrgetter("size")
FEW_ARMS = 64  # With no more arms than this, leaving rows out saves less than it costs.


def label_of(key: Any) -> Any:
    return key[0] if type(key) is tuple else key


def revivals_of(key: Any) -> int:
    return int(key[1]) if type(key) is tuple else 0


def is_same(scalar: Any, other: Any) -> bool:
    return bool(np.array_equal(scalar, other) if type(scalar) is np.ndarray else scalar == other)


def _zero_like(scalar: Any) -> Any:
    return np.zeros_like(scalar) if type(scalar) is np.ndarray else 0.0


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

    def find(self, keys: Sequence[Any]) -> Any:
        """The row of each of these keys, or -1."""
        if type(self.arms) is range and {int}.issuperset(map(type, keys)):
            return np.array([key if key in self.arms else -1 for key in keys], np.intp)
        return np.array([self.rows.get(key, -1) for key in keys], np.intp)

    def revived(self, revivals: dict[Any, int]) -> Keys:
        return Keys([(key, revivals[key]) if key in revivals else key for key in self.arms])

    def record(self, usual: Keys | None = None) -> Any:
        """It is None for the `usual` keys, which the reader will have."""
        return None if usual and usual.same(self) else np.frombuffer(self.text, np.uint8)

    def read(self, stored: Any, size: int) -> Keys:
        """The stored keys, for which None stands for these. The data has `size` bytes in all."""
        import json

        if stored is None or (text := memoryview(stored).tobytes()) == self.text:
            return self
        arms = json.loads(text)
        whole("the number of arms", len(arms) if type(arms) is list else arms, 0, size)
        return Keys([*map(_checked_key, arms)] if type(arms) is list else range(arms))


def _checked_key(key: Any) -> Any:
    if type(key) is not list:
        return checked_label(key)
    label, revivals = key
    return checked_label(label), whole("revivals", revivals, 1, 2**32)


class Clock(NamedTuple):
    """The time that evidence refers to, and how it ages from there. All in seconds; 0 for none."""

    time: float
    half_life: float
    lag: float


class Tally(NamedTuple):
    """Some of a policy's fields, by name. Those that it lacks count as 0."""

    keys: Keys
    columns: dict[str, Any]
    scalars: dict[str, Any]  # Numbers, and the arrays of the policy as a whole.
    spreads: dict[str, Any]  # For each column that is a spread, the names of its count and total.
    clock: Clock | None = None
    origin: Origin | None = None

    @property
    def size(self) -> int:
        arrays = sum(map(np.size, self.scalars.values())) if self.origin else 0
        return sum(map(SIZE, self.columns.values())) + arrays

    def same(self, other: Tally) -> bool:
        ours, theirs = self.columns, other.columns
        return (
            self.keys.same(other.keys)
            and (self.scalars.keys(), ours.keys()) == (other.scalars.keys(), theirs.keys())
            and all(is_same(x, other.scalars[name]) for name, x in self.scalars.items())
            and all(np.array_equal(ours[name], theirs[name], equal_nan=True) for name in ours)
        )

    def zeroed(self) -> Tally:
        columns = {name: np.zeros_like(cells) for name, cells in self.columns.items()}
        scalars = {name: _zero_like(x) for name, x in self.scalars.items()}
        return Tally(self.keys, columns, scalars, self.spreads, self.clock)

    def on(self, keys: Keys, absent: float = 0.0) -> Tally:
        """With a row for each of these keys and no other. New rows are filled with `absent`."""
        if self.keys.same(keys):
            return self
        places, columns = keys.find(self.keys.arms), {}
        kept = places >= 0
        for name, cells in self.columns.items():
            columns[name] = np.full((len(keys.arms), *cells.shape[1:]), absent)
            columns[name][places[kept]] = cells[kept]
        return Tally(keys, columns, self.scalars, self.spreads, self.clock, self.origin)

    def revived(self, revivals: dict[Any, int]) -> Tally:
        """With the rows of these labels taken to be of arms that were revived this often."""
        return self._replace(keys=self.keys.revived(revivals))

    def trimmed(self) -> Tally:
        """Without its rows of zeros, if they are most of many."""
        n_arms = len(self.keys.arms)
        if n_arms <= FEW_ARMS:
            return self
        used = [cells.reshape(n_arms, -1).any(axis=1) for cells in self.columns.values()]
        rows = np.flatnonzero(np.any(used, axis=0))
        if 4 * len(rows) > n_arms:
            return self
        keys = Keys([self.keys.arms[row] for row in rows.tolist()])
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return Tally(keys, columns, self.scalars, self.spreads, self.clock, self.origin)

    def scaled(self, kept: float, kept_unsure: float, clock: Clock | None) -> Tally:
        """Once it has aged by this factor, and its unsure zeros by the second besides."""
        if kept == 1 and (kept_unsure == 1 or UNSURE not in self.columns):
            return self if clock == self.clock else self._replace(clock=clock)
        columns = {
            name: cells * (kept * kept_unsure if name == UNSURE else kept)
            for name, cells in self.columns.items()
        }
        scalars = {name: x if name in AGELESS else x * kept for name, x in self.scalars.items()}
        return Tally(self.keys, columns, scalars, self.spreads, clock, self.origin)

    def at(self, clock: Clock | None) -> Tally:
        """Aged by that clock's rules, to its time. Going back in time changes only the date."""
        if clock is None or self.clock is None:
            return self.scaled(1.0, 1.0, clock or self.clock)
        kept = kept_share(clock.half_life, self.clock.time, clock.time)
        seconds = max(clock.time - self.clock.time, 0.0)
        return self.scaled(kept, math.exp(-seconds / clock.lag) if clock.lag else 1.0, clock)

    def about(self, origin: Origin) -> Tally:
        """With its sums of products moved to this origin."""
        if self.origin is None or self.origin.same(origin):
            return self._replace(origin=origin)
        columns, scalars = (self.origin.moved(each, origin) for each in self[1:3])
        return self._replace(columns=columns, scalars=scalars, origin=origin)

    def aligned(self, other: Tally) -> tuple[Tally, Tally]:
        """Both about one origin, which is ours wherever we have one."""
        if other.origin is None:
            return self, other
        origin = self.origin.completed(other.origin) if self.origin else other.origin
        return self._replace(origin=origin), other.about(origin)

    def joined(self, other: Tally, sign: float = 1.0) -> Tally:
        """The evidence of both, or with a sign of -1 this without the other; on these keys."""
        if self.clock != other.clock:
            clock = _later(self.clock, other.clock)
            return self.at(clock).joined(other.at(clock), sign)
        if other.origin and not (self.origin and self.origin.same(other.origin)):
            return Tally.joined(*self.aligned(other), sign)
        theirs = other.on(self.keys).columns
        if sign < 0:
            theirs = {name: -cells for name, cells in theirs.items()}
        columns = {name: cells + theirs.get(name, 0.0) for name, cells in self.columns.items()}
        for name, moments in self.spreads.items():
            sides = [side[moment] for side in (self.columns, theirs) for moment in moments]
            columns[name] += spread_between(*sides)
        scalars = {name: x + sign * other.scalars.get(name, 0) for name, x in self.scalars.items()}
        return Tally(self.keys, columns, scalars, self.spreads, self.clock, self.origin)

    def widened(self, other: Tally, bounds: Sequence[float] | None) -> Tally:
        """With the fields of the other too. A spread that was not kept is taken to be the largest
        possible, as if every reward were at one of the `bounds`, like a click."""
        columns = dict(self.columns)
        for name in other.columns.keys() - columns.keys():
            columns[name] = np.zeros((len(self.keys.arms), *other.columns[name].shape[1:]))
            if bounds and name in other.spreads:
                (low, high), (count, total) = bounds, map(self.columns.get, other.spreads[name])
                if count is not None and total is not None:
                    mean = np.divide(total, count, out=columns[name], where=count != 0)
                    columns[name] = (low + high - mean) * total - low * high * count
        scalars = {name: _zero_like(x) for name, x in other.scalars.items()} | self.scalars
        return self._replace(columns=columns, scalars=scalars, spreads=other.spreads | self.spreads)

    def record(self, usual: Keys | None = None) -> Record:
        record = {"keys": self.keys.record(usual), "columns": self.columns, "scalars": self.scalars}
        if self.spreads:
            record["spreads"] = self.spreads
        if self.clock:
            record["clock"] = [*self.clock]
        if self.origin:
            record["origin"] = self.origin.record()
        return record


def _later(ours: Clock | None, theirs: Clock | None) -> Clock | None:
    """The later time and its lag, with our half-life."""
    if ours is None or theirs is None:
        return ours or theirs
    later = max(theirs, ours)
    return Clock(later.time, ours.half_life, later.lag or ours.lag or theirs.lag)


def read_tally(record: Record, size: int, usual: Keys, gaps: bool = False) -> Tally:
    """From data of `size` bytes. With `gaps`, NaN may stand for a number that is not known."""
    keys, columns = usual.read(record["keys"], size), {**record["columns"]}
    for name, cells in columns.items():
        if cells.dtype != float or len(cells) != len(keys.arms) or cells.ndim > 2:
            raise ValueError(f"the field {name!r} has the wrong type or shape")
        if np.isinf(cells).any() if gaps else not np.isfinite(cells).all():
            raise ValueError(f"the field {name!r} is not finite")
    scalars, spreads = {**record["scalars"]}, {**record.get("spreads", {})}
    if not all(map(_is_finite, scalars.values())):
        raise ValueError("a field is not finite")
    for name, (count, total) in spreads.items():
        if not columns[name].ndim == columns[count].ndim == columns[total].ndim == 1:
            raise ValueError(f"the spread {name!r} has the wrong shape")
    origin = read_origin(record["origin"]) if "origin" in record else None
    return Tally(keys, columns, scalars, spreads, read_clock(record), origin)


def _is_finite(scalar: Any) -> bool:
    return bool(np.isfinite(scalar).all()) if type(scalar) is np.ndarray else math.isfinite(scalar)


def read_clock(record: Record) -> Clock | None:
    clock = Clock(*map(float, record["clock"])) if "clock" in record else None
    if clock and not (all(map(math.isfinite, clock)) and min(clock[1:]) >= 0):
        raise ValueError("a clock is impossible")
    return clock
