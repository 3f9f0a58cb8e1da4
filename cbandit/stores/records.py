"""What a store keeps of a bandit, what a worker sends to it, and their bytes.

docs/format.md specifies both.
"""

from typing import Any, NamedTuple

import numpy as np

from cbandit.core.history.changes import Change, Place, read_change
from cbandit.core.history.removals import Removals, read_removals
from cbandit.core.history.tally import Clock, Keys, Record, Tally, read_clock, read_tally
from cbandit.core.history.view import View, read_view
from cbandit.core.inputs.checks import pair
from cbandit.format import VERSION, FormatError, decode, encode_parts
from cbandit.stores.errors import StoreError

MAGIC = b"CBSTORE"  # One byte for the version follows it, where every release looks for that.
STATISTICS = "the arms' statistics"  # The evidence of every policy that needs nothing else.
NO_KEYS = Keys([])
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


class Profile(NamedTuple):
    """What kind of policy a worker has."""

    evidence: str  # Workers must agree on this,
    bounds: tuple[float, float] | None  # and on the range of rewards if they have one.
    recipe: bytes  # Its class, settings and attributes, encoded, for Store.load().

    def record(self) -> Record:
        recipe = np.frombuffer(self.recipe, np.uint8) if self.recipe else None
        return {
            "evidence": self.evidence,
            "bounds": self.bounds and [*self.bounds],
            "recipe": recipe,
        }


def read_profile(record: Record) -> Profile:
    bounds, recipe = record["bounds"] and pair("bounds", record["bounds"]), record["recipe"]
    return Profile(str(record["evidence"]), bounds, b"" if recipe is None else recipe.tobytes())


class Settings(NamedTuple):
    """The fields that merge otherwise than by adding. NaN stands for a value that no one gave."""

    values: Tally = Tally(NO_KEYS, {}, {}, {})
    column_rules: dict[str, str] = {}  # noqa: RUF012  By name, one of those in roster.py.
    scalar_rules: dict[str, str] = {}  # noqa: RUF012

    def record(self, usual: Keys | None) -> Record:
        values = self.values if self.values.columns else self.values._replace(keys=usual or NO_KEYS)
        return self._asdict() | {"values": values.record(usual)}


NO_SETTINGS = Settings()


def read_settings(record: Record, size: int, usual: Keys) -> Settings:
    values = read_tally(record["values"], size, usual, gaps=True)
    return Settings(values, {**record["column_rules"]}, {**record["scalar_rules"]})


class Mark(NamedTuple):
    """The sum of one line of changes, for a later copy of it that no longer has them apart."""

    start: Place
    end: Place
    tally: Tally

    def record(self, usual: Keys) -> Record:
        return {"places": [*self.start, *self.end], **self.tally.record(usual)}


def read_mark(record: Record, size: int, usual: Keys) -> Mark:
    first_writer, first, last_writer, last = map(int, record["places"])
    return Mark((first_writer, first), (last_writer, last), read_tally(record, size, usual))


class Summary(NamedTuple):
    profile: Profile
    view: View
    settings: Settings = NO_SETTINGS  # On the view's keys.
    marks: tuple[Mark, ...] = ()
    other_eras: tuple[Tally, ...] = ()  # The same evidence by other clocks. See eras.py.

    @property
    def keys(self) -> Keys:
        return self.view.totals.keys

    def sealed(self) -> bytes:
        return _seal(
            {
                "profile": self.profile.record(),
                "view": self.view.record(),
                "settings": self.settings.record(self.keys),
                "marks": [mark.record(self.keys) for mark in self.marks],
                "other_eras": [era.record(self.keys) for era in self.other_eras],
            }
        )


def read_summary(data: bytes, usual: Keys) -> Summary:
    record, size = _unseal(data), len(data)
    view = read_view(record["view"], size, usual)
    keys = view.totals.keys
    settings = read_settings(record["settings"], size, keys)
    marks = tuple(read_mark(mark, size, keys) for mark in record["marks"])
    other_eras = tuple(read_tally(era, size, keys) for era in record["other_eras"])
    settings = settings._replace(values=settings.values.on(keys, np.nan))
    return Summary(read_profile(record["profile"]), view, settings, marks, other_eras)


class Parcel(NamedTuple):
    """What a worker has that a store lacks. Merging it twice does no harm."""

    profile: (
        Profile  # It has a recipe only in a worker's first sync, and then replaces the store's.
    )
    settings: Settings
    added: Keys
    removals: Removals
    since: int | None  # That of its view, or None if it has never synced.
    view: View | None = None  # It is sent only if the store has lost some of it.
    after: Place | None = None  # The store must have this before it takes the changes.
    changes: tuple[Change, ...] = ()
    mark: Mark | None = None
    clock: Clock | None = None  # The worker's, if its evidence ages by one.

    def sealed(self) -> bytes:
        """Most parcels have only changes, so what is empty is left out."""
        keys = self.changes[-1].tally.keys if self.changes else self.added
        record = {
            "keys": keys.record(),
            "profile": self.profile.record(),
            "settings": None if self.settings is NO_SETTINGS else self.settings.record(keys),
            "added": self.added.record(NO_KEYS),
            "removals": self.removals.record(),
            "since": self.since,
            "view": self.view and self.view.record(keys),
            "after": self.after and [*self.after],
            "changes": [change.record(keys) for change in self.changes],
            "mark": self.mark and self.mark.record(keys),
            "clock": self.clock and [*self.clock],
        }
        return _seal({name: part for name, part in record.items() if part is not None})


def read_parcel(data: bytes, usual: Keys) -> Parcel:
    record, size = _unseal(data), len(data)
    keys = usual.read(record["keys"], size)
    return Parcel(
        read_profile(record["profile"]),
        read_settings(record["settings"], size, keys) if "settings" in record else NO_SETTINGS,
        NO_KEYS.read(record.get("added"), size),
        read_removals(record.get("removals")),
        record.get("since"),
        read_view(record["view"], size, keys) if "view" in record else None,
        record.get("after"),
        tuple(read_change(change, size, keys) for change in record["changes"]),
        read_mark(record["mark"], size, keys) if "mark" in record else None,
        read_clock(record),
    )


def _seal(record: Record) -> bytes:
    return b"".join([MAGIC, bytes([VERSION]), *encode_parts(record)])


def version_of(data: bytes) -> int:
    if len(data) < 12 or not data.startswith(MAGIC):
        raise StoreError("the store holds something else under this name: choose another")
    if data[7] > VERSION:
        raise StoreError(
            f"the store has layout version {data[7]}, and this cbandit reads up to {VERSION}: "
            "upgrade cbandit"
        )
    return data[7]


def damaged(reason: Any) -> StoreError:
    return StoreError(f"the store is damaged or was edited ({reason})")


def _unseal(data: bytes) -> Record:
    version_of(data)
    try:
        return decode(memoryview(data)[8:])
    except FormatError as error:
        raise damaged(error) from error
