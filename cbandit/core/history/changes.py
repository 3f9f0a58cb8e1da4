"""What writers have learned, in numbered changes, so that each is counted once whoever brings it.

A writer is one policy object. It seals what it has learned into a change whenever it syncs, or is
saved, copied or forked. A copy keeps the changes that no store is known to have, and adds its own.
So a policy's changes are a path through a tree, of which a store always has the first part.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cbandit.core.history.tally import Keys, Record, Tally, read_tally
from cbandit.core.inputs.checks import flag, whole

MOST_CHANGES = 16  # A policy that has more joins two of them.
FEWEST_CHANGES = 3  # It keeps this many apart whatever their size,
SMALL_CELLS = 1024  # and more only while they are no larger than this, or than its statistics.
MOST_STEPS = 1000  # One change remembers this many writers: its first, and its latest.

Place = tuple[int, int]  # A writer and one of its versions.


class Step(NamedTuple):
    """A writer's versions from `first` to `last`. A version is a time in microseconds."""

    writer: int
    first: int
    last: int


class Change(NamedTuple):
    steps: tuple[Step, ...]  # There are several once changes have been joined.
    tally: Tally
    began: int = 0  # The time of the seal before it, or else that of its writer's start.
    copied: bool = False  # Another policy or a file may hold it too.
    sent: int = 0  # If it was sent before it was copied, the version that a receipt would have.
    boundary: bool = False  # A store may have all up to its end, and no more.
    baseline: bool = False  # It came from set_totals(), so it may overlap with anything.
    entry: str | None = None  # In format version 1, the name of the entry that it was.

    @property
    def start(self) -> Place:
        return self.steps[0].writer, self.steps[0].first

    @property
    def end(self) -> Place:
        return self.steps[-1].writer, self.steps[-1].last

    @property
    def joinable(self) -> bool:
        return not self.baseline and self.entry is None

    def may_join(self, later: Change) -> bool:
        return (
            self.joinable and later.joinable and self.copied == later.copied and not self.boundary
        )

    def then(self, later: Change, keys: Keys) -> Change:
        """This change and the next as one, without arms that are not among the keys."""
        *earlier, last = self.steps
        if last.writer == later.steps[0].writer:
            steps = (*earlier, later.steps[0]._replace(first=last.first), *later.steps[1:])
        else:
            steps = self.steps + later.steps
        return Change(
            steps[:1] + steps[1:][1 - MOST_STEPS :],
            self.tally.on(keys).widened(later.tally, None).joined(later.tally).trimmed(),
            self.began,
            self.copied,
            max(self.sent, later.sent),
            later.boundary,
        )

    def revived(self, revivals: dict[Any, int]) -> Change:
        return self._replace(tally=self.tally.revived(revivals))

    def record(self, usual: Keys) -> Record:
        record = {"steps": np.array(self.steps, np.uint64), "tally": self.tally.record(usual)}
        return record | {name: x for name, x in zip(self._fields[2:], self[2:], strict=True) if x}


def read_change(record: Record, size: int, usual: Keys, tally: Tally | None = None) -> Change:
    """Given a tally, the record need not have one."""
    steps = record["steps"]
    if steps.dtype != np.uint64 or not 0 < len(steps) <= MOST_STEPS:
        raise ValueError("a change has no writers, or too many")
    return Change(
        tuple(map(Step._make, steps.tolist())),
        tally or read_tally(record["tally"], size, usual),
        entry=record.get("entry") and int(record["entry"], 16).to_bytes(16).hex(),
        began=whole("began", record.get("began", 0), 0, 2**62),
        sent=whole("sent", record.get("sent", 0), 0, 2**62),
        **{
            name: flag(name, record.get(name, False)) for name in ("copied", "boundary", "baseline")
        },
    )


def latest(changes: Sequence[Change], like: Tally) -> tuple[Change, ...]:
    """The last change, and those before it that fit beside statistics `like` this."""
    if like.size * MOST_CHANGES <= SMALL_CELLS:
        return tuple(changes[-MOST_CHANGES:])
    room, first = max(like.size, SMALL_CELLS), len(changes) - 1
    while first > max(len(changes) - MOST_CHANGES, 0):
        if (room := room - changes[first].tally.size) < 0:
            break
        first -= 1
    return tuple(changes[first:])


def compacted(changes: Sequence[Change], like: Tally) -> tuple[Change, ...]:
    """Join neighbours until the changes are few, for a policy whose statistics are `like` this.

    A store that has only a part of a joined change needs a mark to tell which. So the boundaries
    go first at which a store is least likely to stand: those within one writer's work, and then the
    oldest but for the first. Those at which this policy's own syncs may have left it always stay.
    """
    changes = list(changes)
    while len(changes) > max(FEWEST_CHANGES, len(latest(changes, like))):
        boundaries = [
            (earlier.end[0] != later.start[0], i == 0, i)
            for i, (earlier, later) in enumerate(pairwise(changes))
            if earlier.may_join(later)
        ]
        if not boundaries:
            break
        i = min(boundaries)[-1]
        changes[i : i + 2] = [changes[i].then(changes[i + 1], like.keys)]
    return tuple(changes)
