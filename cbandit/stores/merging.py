"""Merging, for every store. Nothing here touches a policy or a network.

A store keeps a summary, with the sum of all entries, and each writer's latest entry. A higher
version replaces the entry and moves the sum by the difference, so sending anything twice, late or
out of order is harmless. docs/format.md specifies the records.
"""

from collections.abc import Callable
from os import urandom
from typing import NamedTuple
from zlib import crc32

from cbandit.core.history.tally import FOLDED, Entry, Keys, Record, Tally, checked_entry
from cbandit.core.inputs.checks import real_between
from cbandit.core.upgrade import upgrade
from cbandit.format import VERSION, FormatError, decode, encode_parts
from cbandit.stores.errors import MergeError, StoreError
from cbandit.stores.roster import Roster

MAGIC = b"CBSTORE"  # One byte for the version follows it, where every release looks for that.


def _seal(record: Record) -> bytes:
    return b"".join([MAGIC, bytes([VERSION]), *encode_parts(record)])


class Parcel(NamedTuple):
    """What a worker sends: the ancestors that the store may lack, and then its own entry."""

    roster: Roster
    entries: list[Entry]

    def sealed(self) -> bytes:
        entries = [entry.record(self.roster.settings.keys) for entry in self.entries]
        return _seal({"roster": self.roster.record(), "entries": entries})


class Merger:
    """A store's contents as they were read, into which parcels are merged."""

    def __init__(
        self, parcel: Parcel, floor: float, strict: bool, level: Callable[[Record, Record], None]
    ) -> None:
        self.floor, self.strict, self.level = floor, strict, level
        self.mine, self.like = parcel.roster, parcel.entries[-1].tally  # They show what to expect.

    def unseal(self, kind: str, data: bytes) -> Record:
        if len(data) < 12 or not data.startswith(MAGIC):
            raise StoreError("the store holds something else under this name: choose another")
        if data[7] > VERSION:
            raise StoreError(
                f"the store has layout version {data[7]}, and this cbandit reads up to {VERSION}: "
                "upgrade cbandit"
            )
        if data[7] == 1 and crc32(data[12:]).to_bytes(4, "little") == data[8:12]:
            return upgrade(kind, data[12:], self.like.schema)
        try:
            return decode(memoryview(data)[8:])
        except FormatError as error:
            raise StoreError(f"the store is damaged or was edited ({error})") from error

    def read(self, summary: bytes | None, entries: dict[bytes, bytes]) -> None:
        self.stored = {writer.decode(): data for writer, data in entries.items()}
        self.known: dict[str, Entry] = {}  # The stored entries decoded so far, and the new ones.
        self.changed: set[str] = set()
        self.differs = False  # Whether there is anything to write back.
        if summary is None:
            self.epoch, self.revision = None, 0.0
            self.roster, self.totals = self.mine, self.like.zeroed()
            return
        record = self.unseal("summary", summary)
        self.epoch = str(record["epoch"])
        self.revision = real_between("revision", record["revision"], 0, 1e18)
        self.roster = self.mine.read(record["roster"], len(summary))
        keys = self.roster.settings.keys
        self.totals = self.like.read(record["totals"], len(summary), keys).on(keys)

    def read_entry(self, record: Record, size: int, usual: Keys | None = None) -> Entry:
        return checked_entry(record, self.like.read(record, size, usual))

    def entry_of(self, writer: str) -> Entry | None:
        if writer not in self.known and (data := self.stored.get(writer)):
            self.known[writer] = self.read_entry(self.unseal("entry", data), len(data))
        return self.known.get(writer)

    def merge(self, parcel: Parcel) -> None:
        """All of it, or nothing and a MergeError."""
        roster = self.roster.united(parcel.roster, self.floor, self.strict)
        totals, changed = self.totals.on(roster.settings.keys), {}
        if totals is not self.totals:
            self.level_newcomers(roster.settings)
        for entry in parcel.entries:
            if news := _news(entry, self.entry_of(entry.writer), totals.keys):
                totals, changed[entry.writer] = totals.joined(news), entry
        if changed or roster is not self.roster or self.epoch is None:
            self.epoch = self.epoch or urandom(8).hex()
            self.roster, self.totals, self.differs = roster, totals, True
            self.known |= changed
            self.changed |= changed.keys()

    def level_newcomers(self, settings: Tally) -> None:
        """The policy's hook may change the settings of the arms that are new to the store."""
        rows = [row for key, row in settings.keys.rows.items() if key not in self.totals.keys.rows]
        arriving = {name: cells[rows] for name, cells in settings.columns.items()}
        self.level(self.totals.columns | self.roster.settings.columns, arriving)
        for name, cells in arriving.items():
            settings.columns[name][rows] = cells

    def merge_queue(self, queue: list[bytes]) -> None:
        """Parcels whose senders lost a race to write. One that no longer fits is passed over: its
        sender keeps the evidence, and hears the reason at its next sync."""
        for data in queue:
            record, self.differs = self.unseal("parcel", data), True
            try:
                roster = self.mine.read(record["roster"], len(data))
                keys = roster.settings.keys
                entries = [self.read_entry(entry, len(data), keys) for entry in record["entries"]]
                self.merge(Parcel(roster, entries))
            except MergeError:
                continue

    def sealed(self) -> tuple[bytes, dict[bytes, bytes]]:
        """The new summary, and the entries that have changed."""
        summary = {
            "epoch": self.epoch,
            "revision": self.revision + 1,
            "roster": self.roster.record(),
            "totals": self.totals.record(self.roster.settings.keys),
        }
        entries = {writer.encode(): _seal(self.known[writer].record()) for writer in self.changed}
        return _seal(summary), entries


def _news(entry: Entry, known: Entry | None, keys: Keys) -> Tally | None:
    """What the entry adds, on these keys, to the one that the store has for its writer."""
    if known is None:
        return entry.tally if entry.version != 0 else None
    if FOLDED not in (entry.version, known.version):
        return (
            entry.tally.on(keys).joined(known.tally, -1) if entry.version > known.version else None
        )
    if entry.version == known.version and entry.tally.on(keys).equals(known.tally.on(keys)):
        return None
    raise MergeError(
        "this policy and the store hold different parts of one history, and its overlap can no "
        "longer be told: it was replaced by set_totals(), or passed through many saves or copies "
        "with no sync. Start every worker from the same file or totals, in a store with a new name"
    )
