"""The base of every store. A subclass supplies a `Session`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from numbers import Integral

from cbandit.core.inputs.checks import flag
from cbandit.core.policy import Policy
from cbandit.core.state.lock import Mutex
from cbandit.stores.background import BackgroundSync
from cbandit.stores.errors import StoreUnavailableError
from cbandit.stores.exchange import has_synced
from cbandit.stores.merging import afresh
from cbandit.stores.reading import policy_of, summary_in
from cbandit.stores.records import Summary
from cbandit.stores.session import Found, Session, Write, new_stamp, sync_slots

type Key = str | int
type Bandits = Policy | Mapping[str, Policy] | Mapping[int, Policy] | Mapping[Key, Policy]


@lru_cache(maxsize=1 << 16, typed=True)
def _slot(key: Key | None) -> str:
    if isinstance(key, bool) or not (key is None or isinstance(key, str | Integral)):
        raise TypeError(f"a bandit's key must be a str or an int, not {key!r}")
    return "" if key is None else f":{json.dumps(key if isinstance(key, str) else int(key))}"


class Store(ABC):
    """The base of `SQLiteStore` and `RedisStore`, through which workers pool what they learn.

    It holds one bandit, or many under keys. Threads may share a store.

    Args:
        name: Workers that give the same name learn together.

    Raises:
        TypeError: If `name` is not a str.

    Example:
        >>> policy = cb.Thompson(2)
        >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
        >>> policy.update(0, 1.0)
        >>> store.sync(policy)
        >>> store.load().rounds
        1
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a store's name must be a str, not {name!r}")
        self.name, self._quoted = name, json.dumps(name)
        # A fork waits for this lock. A sync never holds it and a policy's lock at once.
        self._mutex = Mutex()

    def sync(self, policy: Bandits, *, rejoin: bool = False) -> None:
        """Send what this worker has learned, and take in what all the others have sent.

        If the store has lost anything that the policy saw in it, this also refills it. After a
        StoreError the policy keeps all that it has learned, and it is safe to sync again.

        Args:
            policy: This worker's policy, which is updated in place, or a mapping from keys (str or
                int) to policies. If one of those is refused, the others still sync.
            rejoin: Whether to go ahead where an error has said that this is the way on.

        Raises:
            StoreUnavailableError: If the store cannot be read or written.
            StoreResetError: If the policy follows a bandit with another name or key.
            MergeError: If the policy's evidence is of another kind, or cannot be shared.
            StoreError: If what is stored is damaged, or is from a newer cbandit.

        Example:
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> store.sync({"de": cb.Gittins(3), "fr": cb.Gittins(3)})
        """
        flag("rejoin", rejoin)
        keyed = list(policy.items()) if isinstance(policy, Mapping) else [(None, policy)]
        policies: dict[str, Policy] = {}
        errors: dict[str, Exception] = {}
        for key, each in keyed:
            try:
                policies[_slot(key)] = each
            except TypeError as error:
                errors[f":{key!r}"] = error
        for _ in range(2):
            if policies:
                policies = sync_slots(policies, self._quoted, self._session(True), rejoin, errors)
        for slot, first in errors.items():
            if slot:
                first.add_note(f"This is the bandit {slot[1:]}, of {len(errors):,} that failed.")
            raise first

    def keep_synced(
        self, policy: Bandits, interval: float = 1.0, *, rejoin: bool = False
    ) -> BackgroundSync:
        """Return a context manager that syncs on entry, at an interval, and on exit.

        Args:
            policy: As in sync(). Other threads may go on using the policies, and changing the
                mapping. A policy that leaves the mapping is synced one last time.
            interval: The seconds between syncs.
            rejoin: As in sync().

        Returns:
            A `BackgroundSync`, for `with` or `async with`. Nothing is synced until it is entered.

        Raises:
            ValueError: If `interval` is not positive.

        Example:
            >>> policy = cb.Thompson(2)
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> with store.keep_synced(policy, interval=1.0) as background:
            ...     policy.update(policy.select(), 1.0)
            >>> background.error is None
            True
        """
        if not isinstance(policy, Mapping):
            return BackgroundSync(lambda: self.sync(policy, rejoin=rejoin), interval)
        known: dict[int, tuple[Key, Policy]] = {}  # By id, since a key may get another policy.

        def sync_all() -> None:
            present = {id(each): (key, each) for key, each in list(policy.items())}
            known.update(present)
            try:
                self.sync(dict(present.values()), rejoin=rejoin)
            finally:
                if departed := known.keys() - present.keys():
                    self._sync_departed(known, departed, rejoin)

        return BackgroundSync(sync_all, interval)

    def _sync_departed(
        self, known: dict[int, tuple[Key, Policy]], departed: set[int], rejoin: bool
    ) -> None:
        """A bandit that has been deleted stays so. Only an outage is worth another try."""
        stored = set(self.keys())
        for which in departed:
            key, policy = known.pop(which)
            try:
                if key in stored or not has_synced(policy):
                    self.sync({key: policy}, rejoin=rejoin)
            except StoreUnavailableError:
                known[which] = key, policy
                raise

    def load(self, key: Key | None = None) -> Policy:
        """A policy as the store has it, of the kind that the newest worker has. It writes nothing.

        Args:
            key: Which of many bandits.

        Raises:
            KeyError: If the store has no such bandit.
            StoreError: As in sync(), or if the policy's class has not been imported.

        Example:
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> store.sync({"de": cb.UCB(["a", "b"])})
            >>> store.load("de").arms
            ('a', 'b')
        """
        with self._session(writing=False) as session:
            summary = self._summary(session, key)[1]
        return policy_of(summary, self._quoted + _slot(key))

    def keys(self) -> list[Key]:
        """The keys of the bandits that were synced in a mapping, in order. It writes nothing.

        Raises:
            StoreUnavailableError: If the store cannot be read.

        Example:
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> store.sync({"fr": cb.UCB(2), "de": cb.UCB(2)})
            >>> store.keys()
            ['de', 'fr']
        """
        with self._session(writing=False) as session:
            keys = [json.loads(slot[1:]) for slot in session.slots() if slot]
        return sorted(keys, key=lambda key: (type(key) is str, key))

    def reset(self, key: Key | None = None) -> None:
        """Start a bandit afresh, with the same arms. Each running worker follows at its next sync,
        and gives up what it had not sent.

        Args:
            key: Which of many bandits.

        Raises:
            KeyError, StoreError: As in load().

        Example:
            >>> store, policy = cb.stores.SQLiteStore("bandits.db", "homepage"), cb.UCB(2)
            >>> policy.update(0, 1.0)
            >>> store.sync(policy)
            >>> store.reset()
            >>> store.sync(policy)
            >>> policy.rounds
            0
        """
        for _ in range(100):
            with self._session(writing=True) as session:
                found, summary = self._summary(session, key)
                write = Write(
                    found.stamp, found.queue, new_stamp(), afresh(summary).sealed(), bytes
                )
                if not session.write({_slot(key): write}):
                    return
        raise StoreUnavailableError("other workers kept writing first: try again")

    def delete(self, key: Key | None = None) -> None:
        """Remove a bandit that no worker syncs any more, if it is there. One that did would refill
        it, so use reset() for that.

        Args:
            key: Which of many bandits.

        Raises:
            StoreUnavailableError: If the store cannot be written.

        Example:
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> store.sync({"de": cb.UCB(2)})
            >>> store.delete("de")
            >>> store.keys()
            []
        """
        with self._session(writing=True) as session:
            session.delete(_slot(key))

    def _summary(self, session: Session, key: Key | None) -> tuple[Found, Summary]:
        found = session.read({_slot(key): None})[_slot(key)]
        if not found.summary:
            which = "without a key" if key is None else repr(key)
            raise KeyError(f"{self!r} has no bandit {which}; keys() lists those that it has")
        return found, summary_in(found.summary, found.queue, session.fetch)

    @contextmanager
    def _session(self, writing: bool) -> Iterator[Session]:
        if self._mutex.is_mine():
            raise StoreUnavailableError(
                "this thread is in the middle of a sync: have the signal handler set a flag, and "
                "sync after it has returned"
            )
        with self._mutex, self._open(writing) as session:
            yield session

    @abstractmethod
    def _open(self, writing: bool) -> AbstractContextManager[Session]:
        """Unless `writing`, it must leave no trace, not even an empty store."""
