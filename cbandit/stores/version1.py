"""Stores and checkpoints of format version 1, which kept each writer's whole contribution.

The first write replaces such a store's summary. Its entries and its queue stay as they are, since
they tell what is new in a checkpoint of that time. docs/format.md specifies them.
"""

import json
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any
from zlib import crc32

import numpy as np

from cbandit.core.history.changes import Change, Step
from cbandit.core.history.receipts import Receipts
from cbandit.core.history.removals import Removals
from cbandit.core.history.tally import Keys, Record, Tally, read_tally
from cbandit.core.history.view import View
from cbandit.core.inputs.labels import checked_label
from cbandit.core.state.schema import Schema
from cbandit.core.upgrade import FOLDED, FOLDED_BIT, upgrade, version_number, writer_of
from cbandit.stores.errors import MergeError, StoreResetError
from cbandit.stores.merging import BASELINE, merged
from cbandit.stores.outbox import WAY_ON, Outbox
from cbandit.stores.records import NO_KEYS, Parcel, Summary, damaged, version_of

Fetch = Callable[[list[str]], dict[str, bytes]]  # It reads these of the bandit's fields.
Entry = tuple[
    float, Tally
]  # A version number or FOLDED, and all that a writer had learned by then.
JOINED = f"the store has a part of a history that this checkpoint has joined. {WAY_ON}"


def _unsealed(kind: str, data: bytes, schema: Schema) -> Record:
    if version_of(data) != 1 or crc32(data[12:]).to_bytes(4, "little") != data[8:12]:
        raise damaged("its checksum does not match")
    return upgrade(kind, data[12:], schema)


def _tally(record: Record, size: int, usual: Keys, schema: Schema) -> Tally:
    return read_tally(record, size, usual)._replace(spreads=schema.spreads)


def _entry(record: Record, size: int, usual: Keys, schema: Schema) -> Entry:
    version = FOLDED if record["version"] == FOLDED else version_number(record["version"])
    return version, _tally(record, size, usual, schema)


def _queued(queue: bytes, schema: Schema) -> Iterator[tuple[Record, dict[str, Entry]]]:
    """Each parcel's roster and entries. A piece of writers' names comes before each parcel."""
    pieces = []
    while queue:
        end = 4 + struct.unpack_from("<I", queue)[0]
        pieces.append(queue[4:end])
        queue = queue[end:]
    for data in pieces[1::2]:
        with suppress(ValueError):  # It is from a policy with other fields.
            record = _unsealed("parcel", data, schema)
            keys = NO_KEYS.read(record["roster"]["settings"]["keys"], len(data))
            entries = {e["writer"]: _entry(e, len(data), keys, schema) for e in record["entries"]}
            yield record["roster"], entries


def _stored(names: Iterable[str], fetch: Fetch, schema: Schema) -> dict[str, Entry]:
    entries = {}
    for name, data in fetch(list(names)).items():
        entries[name] = _entry(_unsealed("entry", data, schema), len(data), NO_KEYS, schema)
    return entries


def _news(entry: Entry, stored: Entry | None, keys: Keys) -> Tally:
    """What an entry adds to the stored one of its writer."""
    version, tally = entry[0], entry[1].on(keys)
    if stored is None:
        return tally
    if FOLDED not in (version, stored[0]):
        return tally.joined(stored[1], -1.0) if version > stored[0] else tally.zeroed()
    if version == stored[0] and tally.same(stored[1].on(keys)):
        return tally.zeroed()
    raise MergeError(JOINED)


def _take(entries: dict[str, Entry], stored: dict[str, Entry], keys: Keys) -> list[Tally]:
    news = [_news(entry, stored.get(name), keys) for name, entry in entries.items()]
    for name, entry in entries.items():
        stored[name] = max(stored.get(name, entry), entry, key=lambda each: each[0])
    return news


def signature_of(summary: bytes) -> Record:
    """The class and settings of the policies that wrote a summary."""
    start = 12 + 8 + int(struct.unpack_from("<d", summary, 12)[0]) + 8  # The epoch and revision.
    size = int(struct.unpack_from("<d", summary, start)[0])
    return dict(json.loads(summary[start + 8 : start + 8 + size]))


def migrated(data: bytes, fetch: Fetch, blank: Parcel, schema: Schema, level: Any) -> Summary:
    """With its queue merged. `blank` and `schema` are of a policy like those that wrote it."""
    record = _unsealed("summary", data, schema)

    def parcel_of(roster: Record, size: int) -> Parcel:
        pairs = json.loads(roster["removals"].tobytes() or b"[]")
        values = read_tally(roster["settings"], size, NO_KEYS)
        for name, cells in values.columns.items():
            if blank.settings.column_rules[name] != "own":
                cells[cells == schema.columns[name].default] = np.nan
        return blank._replace(
            settings=blank.settings._replace(values=values),
            added=values.keys,
            removals=Removals.of({checked_label(label): times for label, times in pairs}),
        )

    first = parcel_of(record["roster"], len(data))
    totals = _tally(record["totals"], len(data), first.added, schema)
    # This receipt stands for all that the store held, and tells its checkpoints that it is theirs.
    receipts = Receipts().with_places((), [(writer_of(record["epoch"]), 1)])
    summary = Summary(blank.profile, View(totals.on(first.added), receipts, first.removals))
    summary = merged(summary, first, level)
    queue = fetch(["queue"]).get("queue", b"")
    parcels = list(_queued(queue, schema))
    stored = _stored({name for _, entries in parcels for name in entries}, fetch, schema)
    for roster, entries in parcels:
        if roster["signature"] == record["roster"]["signature"]:
            with suppress(MergeError):
                grown = merged(summary, parcel_of(roster, len(queue)), level)
                totals = grown.view.totals
                for news in _take(entries, stored, grown.keys):
                    totals = totals.joined(news)
                summary = grown._replace(view=grown.view._replace(totals=totals))
    return summary


def resolved(
    outbox: Outbox, epoch: str | None, view: View, fetch: Fetch, schema: Schema, rejoin: bool
) -> Outbox:
    """With each entry of a checkpoint replaced by what it adds to the store's."""
    if epoch is not None and not view.receipts.version(writer_of(epoch)):
        if view.rounds and not (rejoin or view.receipts.version(BASELINE)):
            raise StoreResetError(
                f"this checkpoint is not from {outbox.name}, or that has been replaced since. If "
                "it is the same bandit, sync(policy, rejoin=True) keeps the larger totals"
            )
        steps = tuple(step for change in outbox.unsent for step in change.steps)
        return outbox._replace(unsent=(Change(steps, outbox.held, copied=True, baseline=True),))
    stored = _stored([change.entry for change in outbox.unsent if change.entry], fetch, schema)
    parcels = list(_queued(fetch(["queue"]).get("queue", b""), schema))
    stored = _stored({name for _, each in parcels for name in each}, fetch, schema) | stored
    for _, entries in parcels:
        with suppress(MergeError):
            _take(entries, stored, outbox.held.keys)
    try:
        unsent = [_resolved(change, stored, view, outbox.held.keys) for change in outbox.unsent]
    except MergeError:
        if not rejoin:
            raise
        unsent = [c._replace(tally=c.tally.zeroed()) if c.entry else c for c in outbox.unsent]
    return outbox._replace(unsent=tuple(unsent))


def _resolved(change: Change, stored: dict[str, Entry], view: View, keys: Keys) -> Change:
    if change.entry is None:
        return change
    writer, version = change.end
    is_folded = writer != writer_of(change.entry)
    entry = FOLDED if is_folded else version, change.tally
    # Another checkpoint may have brought a different part of a folded history.
    if view.receipts.version(writer ^ FOLDED_BIT) or (
        is_folded and view.receipts.version(writer) not in (0, version)
    ):
        raise MergeError(JOINED)
    known = stored.get(change.entry)
    first = min(int(known[0]) + 1, version) if known and not is_folded else 1
    return change._replace(steps=(Step(writer, first, version),), tally=_news(entry, known, keys))
