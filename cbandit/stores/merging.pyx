"""Merging, for every store. Nothing here touches a policy or a network.

A store keeps a summary, with the sum of all entries, and each writer's latest entry. A higher
version replaces the entry and moves the sum by the difference, so sending anything twice, late or
out of order is harmless. Arms merge by how often each label has been removed, which only grows.
docs/format.md specifies the bytes.
"""

cimport cython
from libc.math cimport INFINITY, fabs

from cbandit.core.history.tally cimport (
    Entry,
    Keys,
    Reader,
    make_keys,
    make_reader,
    make_tally,
    put_entry,
    put_number,
    put_tally,
    put_text,
    tally_column,
)
from cbandit.core.inputs.checks cimport whole
from cbandit.core.inputs.labels cimport checked_label

import json
from os import urandom
from zlib import crc32

from cbandit.stores.errors import MergeError, StoreError

cdef bytes MAGIC = b"CBSTORE"
cdef enum:
    LAYOUT = 1
    HEADER = 12  # the magic, the layout's version and a checksum


cdef bytes seal(list parts):
    cdef bytes body = b"".join(parts)
    return b"%b%c%b%b" % (MAGIC, LAYOUT, crc32(body).to_bytes(4, "little"), body)


cdef Reader unseal(bytes data):
    if len(data) < HEADER or not data.startswith(MAGIC):
        raise StoreError("the store holds something else under this name: choose another")
    if data[7] > LAYOUT:
        raise StoreError(
            f"the store has layout version {data[7]}, and this cbandit reads up to {LAYOUT}: "
            "upgrade cbandit"
        )
    if crc32(memoryview(data)[HEADER:]).to_bytes(4, "little") != data[8:HEADER]:
        raise StoreError("the store is damaged or was edited: a checksum does not match")
    cdef Reader reader = make_reader(data)
    reader.take(HEADER)
    return reader


@cython.final
@cython.no_gc
cdef class Removals:
    pass


@cython.final
@cython.no_gc
cdef class Roster:
    pass


@cython.final
@cython.no_gc
cdef class Parcel:
    pass


cdef Removals make_removals(dict times):
    cdef Removals removals = Removals.__new__(Removals)
    removals.times = times
    removals.text = json.dumps(list(times.items())).encode() if times else b""
    return removals


cdef Removals read_removals(bytes text):
    cdef Removals removals = Removals.__new__(Removals)
    removals.text = text
    removals.times = {
        checked_label(label): whole("removals", times, 1, 1LL << 53)
        for label, times in (json.loads(text) if text else ())
    }
    return removals


cdef int put_roster(list parts, Roster roster) except -1:
    put_text(parts, roster.signature)
    put_text(parts, roster.removals.text)
    put_number(parts, roster.lowest)
    put_number(parts, roster.highest)
    return put_tally(parts, roster.settings, None)


cdef Roster read_roster(Reader reader, Roster mine):
    cdef Roster roster = Roster.__new__(Roster)
    roster.signature = reader.text()
    if roster.signature != mine.signature:
        refuse_signature(json.loads(roster.signature), json.loads(mine.signature))
    cdef bytes removals = reader.text()
    roster.removals = mine.removals if removals == mine.removals.text else read_removals(removals)
    roster.lowest = reader.number()
    roster.highest = reader.number()
    roster.settings = reader.tally(mine.settings.shape, mine.settings.keys)
    if roster.settings.keys.n > reader.data.len:  # A tally of these arms always follows.
        raise ValueError("a roster has more arms than data")
    return roster


cdef int refuse_signature(dict stored, dict mine) except -1:
    names = [name for name in stored | mine if stored.get(name) != mine.get(name)]
    there, here = [
        side["class"] if "class" in names else ", ".join([f"{n}={side.get(n)}" for n in names])
        for side in (stored, mine)
    ]
    raise MergeError(
        f"the store is shared by policies with {there}, and this one has {here}: make every "
        "worker's policy alike, or give this one a store with another name"
    )


cdef bytes encode_parcel(Parcel parcel):
    cdef list parts = []
    put_roster(parts, parcel.roster)
    for entry in parcel.entries:
        put_entry(parts, entry, parcel.roster.settings.keys)
    return seal(parts)


cdef object label_of(object key):
    return key[0] if type(key) is tuple else key


cdef bint is_alive(object key, dict removals) except -1:
    return (key[1] if type(key) is tuple else 0) >= removals.get(label_of(key), 0)


cdef Keys living_keys(Keys first, Keys second, dict removals, double floor):
    arms = [*first.as_tuple(), *[key for key in second.as_tuple() if first.row_of(key) < 0]]
    arms = [key for key in arms if is_alive(key, removals)]
    if not arms:
        raise MergeError("between them, the workers have removed every arm: add a new one")
    if floor * len(arms) > 1 + 1e-12:
        raise MergeError(
            f"between them, the workers have {len(arms)} arms, too many for min_probability="
            f"{floor}: remove some"
        )
    return make_keys(arms)


cdef Tally with_handicaps(Tally settings, Tally theirs, Py_ssize_t column):
    """`settings`, or a copy in which their handicaps replace those of 0."""
    cdef Tally result = settings
    cdef Py_ssize_t row
    for row in range(settings.keys.n):
        if tally_column(settings, column)[row] == 0 and tally_column(theirs, column)[row] != 0:
            if result is settings:
                result = make_tally(settings.keys, settings.shape).joined(settings, 1.0)
            tally_column(result, column)[row] = tally_column(theirs, column)[row]
    return result


cdef class Merger:
    cdef int read(self, bytes summary, dict entries) except -1:
        self.stored, self.changed, self.differs = entries, {}, False
        self.epoch = self.roster = self.totals = None
        self.revision = 0
        if summary is None:
            return 0
        cdef Reader reader = unseal(summary)
        self.epoch = reader.text()
        self.revision = reader.number()
        self.roster = read_roster(reader, self.parcel.roster)
        cdef Keys keys = self.roster.settings.keys
        self.totals = reader.tally(self.shape, keys).on(keys)
        return 0

    cdef object entry_of(self, bytes writer):
        if writer in self.changed:
            return self.changed[writer]
        entry = self.stored.get(writer)
        if type(entry) is bytes:
            entry = unseal(entry).entry(self.shape, self.parcel.roster.settings.keys)
            self.stored[writer] = entry
        return entry

    cdef Roster unite(self, Roster first, Roster second):
        """Where both have an arm, its settings are those of the first; which is the result itself
        if the second adds nothing. But a handicap of 0 gives way: it comes from a worker that was
        made with an arm which others added later, and whose history it does not have."""
        cdef Keys keys = first.settings.keys, others = second.settings.keys
        cdef Removals removals = first.removals
        cdef dict newer = {} if second.removals is removals else {
            label: times for label, times in second.removals.times.items()
            if times > removals.times.get(label, 0)
        }
        if newer:
            removals = make_removals(removals.times | newer)
        if newer or not keys.same(others):
            keys = living_keys(keys, others, removals.times, self.floor)
        cdef Tally settings = first.settings.on(keys), theirs = second.settings.on(keys)
        cdef Py_ssize_t row, j
        if self.handicap >= 0:
            settings = with_handicaps(settings, theirs, self.handicap)
        for row in range(0 if settings.equals(theirs) else keys.n):
            key = row if keys.listed is None else keys.listed[row]
            is_new = first.settings.keys.row_of(key) < 0  # then `settings` is a copy
            for j in range(settings.shape.columns):
                if is_new:
                    tally_column(settings, j)[row] = tally_column(theirs, j)[row]
                elif (
                    self.strict and tally_column(settings, j)[row] != tally_column(theirs, j)[row]
                    and others.row_of(key) >= 0
                ):
                    raise MergeError(
                        f"the arm {label_of(key)!r} has another prior or weight in the store than "
                        "in this policy: make every worker's policy alike, or remove the arm"
                    )
        if (
            settings is first.settings and not newer
            and first.lowest <= second.lowest and first.highest >= second.highest
        ):
            return first
        cdef Roster both = Roster.__new__(Roster)
        both.signature, both.settings, both.removals = first.signature, settings, removals
        both.lowest = min(first.lowest, second.lowest)
        both.highest = max(first.highest, second.highest)
        return both

    cdef int merge(self, Parcel parcel) except -1:
        """All of it, or nothing and a MergeError."""
        cdef Roster roster = parcel.roster
        cdef Tally totals
        cdef Entry entry, known
        cdef dict changed = {}
        if self.roster is None:
            totals = make_tally(roster.settings.keys, self.shape)
        else:
            roster = self.unite(self.roster, roster)
            totals = self.totals.on(roster.settings.keys)
            if self.handicap >= 0 and totals is not self.totals:
                level_newcomers(self, roster.settings)
        for entry in parcel.entries:
            known = self.entry_of(entry.writer)
            if known is None:
                if entry.folded or entry.version > 0:
                    totals, changed[entry.writer] = totals.joined(entry.tally, 1.0), entry
            elif known.folded or entry.folded:
                if not (known.folded and entry.folded and (
                    known.tally.on(totals.keys).equals(entry.tally.on(totals.keys))
                )):
                    refuse_history()
            elif entry.version > known.version:
                totals = totals.joined(entry.tally.on(totals.keys).joined(known.tally, -1.0), 1.0)
                changed[entry.writer] = entry
        if changed or roster is not self.roster:
            self.epoch = self.epoch or urandom(8).hex().encode()
            self.roster, self.totals, self.differs = roster, totals, True
            self.changed.update(changed)
        return 0

    cdef int merge_queue(self, list queue) except -1:
        """Parcels whose senders lost a race to write. One that no longer fits is passed over: its
        sender keeps the evidence, and hears the reason at its next sync."""
        cdef Reader reader
        cdef Parcel parcel
        for data in queue:
            reader, parcel, self.differs = unseal(data), Parcel.__new__(Parcel), True
            try:
                parcel.roster, parcel.entries = read_roster(reader, self.parcel.roster), []
                while reader.has_more():
                    parcel.entries.append(reader.entry(self.shape, parcel.roster.settings.keys))
                self.merge(parcel)
            except MergeError:
                continue
        return 0

    cdef bytes summary(self):
        cdef list parts = []
        put_text(parts, self.epoch)
        put_number(parts, self.revision + 1)
        put_roster(parts, self.roster)
        put_tally(parts, self.totals, self.roster.settings.keys)
        return seal(parts)

    cdef dict changed_entries(self):
        cdef dict sealed = {}
        cdef list parts
        for writer, entry in self.changed.items():
            parts = []
            put_entry(parts, entry, None)
            sealed[writer] = seal(parts)
        return sealed


cdef int level_newcomers(Merger merger, Tally settings) except -1:
    """An arm from a worker that was behind, or had just started, begins level with the store's
    leader as add_arm() would have it, and not with a head start of every loss so far. Masks can
    make losses drift below 0, so the later of two levels is the one further from 0."""
    cdef const double* loss = tally_column(merger.totals, merger.loss)
    cdef double* handicap = tally_column(merger.roster.settings, merger.handicap)
    cdef double least = INFINITY
    cdef Py_ssize_t row
    for row in range(merger.totals.keys.n):
        least = min(least, loss[row] + handicap[row])
    handicap = tally_column(settings, merger.handicap)
    for row, key in enumerate(settings.keys.as_tuple()):
        if merger.totals.keys.row_of(key) < 0 and fabs(least) > fabs(handicap[row]):
            handicap[row] = least
    return 0


cdef int refuse_history() except -1:
    raise MergeError(
        "this policy and the store hold different parts of one history, and its overlap can no "
        "longer be told: it was replaced by set_totals(), or passed through many saves or copies "
        "with no sync. Start every worker from the same file or totals, in a store with a new name"
    )
