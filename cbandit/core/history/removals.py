"""How often each recently removed label has been removed, as a store remembers it.

An arm is current while it has been revived at least as often as its label has been removed. That
stops a worker with an old list of arms from bringing one back. Labels are kept as hashes, in the
order of their removal, so that thousands of them add little to a sync.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbandit.core.history.tally import Record

MOST_REMOVALS = 10_000


def _hashed(labels: Collection[Any]) -> Any:
    from hashlib import blake2b

    # Equal numbers are one label.
    plain = (int(x) if type(x) is float and x.is_integer() else x for x in labels)
    digests = [blake2b(ascii(label).encode(), digest_size=8).digest() for label in plain]
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


class Removals(NamedTuple):
    hashes: Any = np.zeros(0, np.uint64)
    times: Any = np.zeros(0, np.uint32)

    @classmethod
    def of(cls, times: Mapping[Any, int]) -> Removals:
        return cls(_hashed(times), np.fromiter(times.values(), np.uint32))

    def times_of(self, labels: Collection[Any]) -> list[int]:
        if not (len(self.hashes) and labels):
            return [0] * len(labels)
        times: list[int] = self._look_up(_hashed(labels)).tolist()
        return times

    def _look_up(self, hashes: Any) -> Any:
        rows = np.flatnonzero(np.isin(self.hashes, hashes))
        found = dict(zip(self.hashes[rows].tolist(), self.times[rows].tolist(), strict=True))
        return np.array([found.get(each, 0) for each in hashes.tolist()], np.uint32)

    def joined(self, other: Removals) -> Removals:
        """The larger counts, which are this very object if the other adds nothing."""
        if not (len(other.hashes) and (newer := other.times > self._look_up(other.hashes)).any()):
            return self
        older = ~np.isin(self.hashes, other.hashes[newer])
        most = max(MOST_REMOVALS, len(self.hashes))  # An upgraded store may have more.
        parts = zip(self, other, strict=True)
        return Removals(*(np.r_[ours[older], theirs[newer]][-most:] for ours, theirs in parts))

    def record(self) -> Record | None:
        return self._asdict() if len(self.hashes) else None


def read_removals(record: Record | None) -> Removals:
    hashes, times = removals = Removals(**record or {})
    if (hashes.dtype, times.dtype, hashes.shape) != (np.uint64, np.uint32, (len(times),)):
        raise ValueError("the removals have the wrong type or shape")
    return removals
