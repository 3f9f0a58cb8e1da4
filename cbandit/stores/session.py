"""What each kind of store must do, which is only to read and write bytes, and a sync through it."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from cbandit.core.policy import Policy
from cbandit.stores.errors import StoreError
from cbandit.stores.exchange import Exchange


class Found(NamedTuple):
    """One bandit's bytes, which are all empty if the store does not have it."""

    stamp: bytes  # It is new with each summary.
    summary: bytes
    queue: list[bytes]  # Parcels whose senders lost a race to write.


class Write(NamedTuple):
    old_stamp: bytes
    merged: list[bytes]  # The parcels that were on the queue.
    stamp: bytes
    summary: bytes
    parcel: Callable[[], bytes]  # What to queue instead, if another worker has written meanwhile.


class Session(Protocol):
    """A store's fields. The names of a bandit's all end in its slot, which is "" for the one that
    has no key. Every method raises StoreUnavailableError if it fails."""

    def read(self, stamps: Mapping[str, bytes | None]) -> dict[str, Found]:
        """These slots, but for those that still have these stamps and no queue."""

    def write(self, writes: Mapping[str, Write]) -> set[str]:
        """Returns the slots that had changed since they were read."""

    def fetch(self, fields: list[str]) -> dict[str, bytes]: ...

    def slots(self) -> list[str]: ...

    def delete(self, slot: str) -> None: ...


def new_stamp() -> bytes:
    return os.urandom(8).hex().encode()


def sync_slots(
    policies: Mapping[str, Policy],
    name: str,
    opened: AbstractContextManager[Session],
    rejoin: bool,
    errors: dict[str, Exception],
) -> dict[str, Policy]:
    """Sync these by one read and at most one write. Those that are refused go into `errors`.

    Returns those that have more to send, since they have now learned rewards that they held. Each
    step is taken for all bandits before the next, which is kinder to the processor's caches.
    """

    def each[T](slots: Iterable[str], step: Callable[[str], T]) -> dict[str, T]:
        results = {}
        for slot in slots:
            try:
                results[slot] = step(slot)
            except (StoreError, TypeError) as error:
                errors[slot] = error
        return results

    exchanges = each(policies, lambda slot: Exchange(policies[slot], name + slot, rejoin))
    news: dict[str, bool] = {}  # For each bandit that has merged, whether the store must change.
    merged: dict[str, bool] = {}  # The same, once the session has ended well.
    try:
        with opened as session:
            found = session.read({slot: exchange.stamp for slot, exchange in exchanges.items()})
            busy = [s for s, exchange in exchanges.items() if s in found or not exchange.is_idle]
            stamps = each(busy, lambda slot: exchanges[slot].read(found.get(slot), session.fetch))
            news = each(stamps, lambda slot: exchanges[slot].merge(session.fetch))
            writes = {
                slot: Write(
                    stamps[slot],
                    found[slot].queue if slot in found else [],
                    new_stamp(),
                    exchanges[slot].sealed_summary(),
                    exchanges[slot].sealed_parcel,
                )
                for slot in news
                if news[slot]
            }
            queued = session.write(writes) if writes else set()
        merged = news
    finally:
        for slot in exchanges.keys() - merged.keys():
            exchanges[slot].abandon(news.get(slot, False))
    stamps |= {slot: b"" if slot in queued else write.stamp for slot, write in writes.items()}
    return {slot: policies[slot] for slot in news if exchanges[slot].finish(stamps[slot] or None)}
