"""Which changes a store has: for each recent writer, the version up to which it has them all.

A writer that has gone is forgotten in time, and a horizon then says how old a change must be for
the store to be unsure of it. Changes that were copied can come again much later, from a file, so
their receipts are kept apart and for longer.
"""

from collections.abc import Iterable
from itertools import chain
from time import time_ns
from typing import Any, NamedTuple

import numpy as np

from cbandit.core.history.changes import Change, Place

MOST_COPIED = 2000
MOST_RECENT = 4000  # Beyond the fewest, a writer is recent for an hour.
FEWEST_RECENT = 64
RECENT_MICROSECONDS = 3600 * 10**6


def now() -> int:
    return time_ns() // 1000


class Register(NamedTuple):
    versions: dict[int, int]  # By writer, with the one heard from longest ago first.
    horizon: int  # The highest version that has been forgotten.

    def updated(self, places: Iterable[Place], most: int, fewest: int) -> Register:
        versions, horizon, recent = dict(self.versions), self.horizon, now() - RECENT_MICROSECONDS
        for writer, version in places:
            versions[writer] = max(version, versions.pop(writer, 0))
        for writer in list(versions) if len(versions) > fewest else ():
            if len(versions) <= (most if versions[writer] > recent else fewest):
                break
            horizon = max(horizon, min(versions.pop(writer), now()))  # Its clock may be wrong.
        return Register(versions, horizon)


class Receipts(NamedTuple):
    recent: Register = Register({}, 0)
    copied: Register = Register({}, 0)

    def version(self, writer: int) -> int:
        return max(self.recent.versions.get(writer, 0), self.copied.versions.get(writer, 0))

    def has_or_had(self, writer: int, version: int) -> bool:
        return version <= max(self.version(writer), self.recent.horizon, self.copied.horizon)

    def renewed(self, writer: int) -> Receipts:
        """With a copied writer as the latest to be heard from, if it could be forgotten soon."""
        versions = self.copied.versions
        if writer not in versions or len(versions) < MOST_COPIED // 2:
            return self
        return self.with_places((), [(writer, versions[writer])])

    def reach(self, change: Change) -> Place | None:
        """The furthest place within the change that the store has, if any."""
        for writer, first, last in reversed(change.steps):
            if (version := self.version(writer)) >= first:
                return writer, min(version, last)
        return None

    def count_received(self, changes: tuple[Change, ...]) -> tuple[int, Place | None]:
        """How many of these changes the store has whole, and its reach into the next."""
        for i in reversed(range(len(changes))):
            if place := self.reach(changes[i]):
                return (i + 1, None) if place == changes[i].end else (i, place)
        return 0, None

    def may_have_forgotten(self, change: Change) -> bool:
        is_old_copy = change.copied and change.start[1] <= self.copied.horizon
        return is_old_copy or 0 < change.sent <= self.recent.horizon

    def with_changes(self, changes: Iterable[Change]) -> Receipts:
        recent: dict[int, int] = {}
        copied: dict[int, int] = {}
        for change in changes:
            for writer, _, last in change.steps:
                was_copied = change.copied or writer in copied or writer in self.copied.versions
                (copied if was_copied else recent)[writer] = last
        return self.with_places(recent.items(), copied.items())

    def with_places(self, recent: Iterable[Place], copied: Iterable[Place]) -> Receipts:
        return Receipts(
            self.recent.updated(recent, MOST_RECENT, FEWEST_RECENT) if recent else self.recent,
            self.copied.updated(copied, MOST_COPIED, MOST_COPIED) if copied else self.copied,
        )

    def include(self, other: Receipts) -> bool:
        return all(
            version <= max(self.version(writer), ours.horizon)
            for ours, theirs in zip(self, other, strict=True)
            for writer, version in theirs.versions.items() - ours.versions.items()
        )

    def are_apart_from(self, other: Receipts) -> bool:
        """Whether it is certain that the other has none of these changes."""
        return all(
            ours.horizon == 0
            and not any(other.version(w) or v <= theirs.horizon for w, v in ours.versions.items())
            for ours, theirs in zip(self, other, strict=True)
        )

    def record(self) -> Any:
        """Pairs of numbers. Each register is its length and horizon, and then its versions."""
        parts = [[(len(each.versions), each.horizon), *each.versions.items()] for each in self]
        return np.fromiter(chain.from_iterable(chain.from_iterable(parts)), np.uint64)


def read_receipts(record: Any) -> Receipts:
    if record.dtype != np.uint64:
        raise ValueError("the receipts are not whole numbers")
    pairs, registers = record.reshape(-1, 2).tolist(), []
    for _ in Receipts._fields:
        (length, horizon), *pairs = pairs
        registers.append(Register(dict(pairs[:length]), horizon))
        pairs = pairs[length:]
    return Receipts(*registers)
