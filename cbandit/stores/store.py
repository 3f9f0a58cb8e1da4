"""The base of every store. A subclass supplies `_exchange`, which only reads and writes bytes."""

import os
import threading
from abc import ABC, abstractmethod
from weakref import WeakSet

from cbandit.core.inputs.checks import flag
from cbandit.core.policy import Policy
from cbandit.stores.background import BackgroundSync
from cbandit.stores.errors import StoreUnavailableError
from cbandit.stores.exchange import Exchange

FORK_TIMEOUT = 30.0  # seconds


class Store(ABC):
    """The base of `SQLiteStore` and `RedisStore`, through which workers pool what they learn.

    Threads may share a store.

    Args:
        name: The bandit's name. Workers that give the same name learn together.

    Raises:
        TypeError: If `name` is not a str.

    Example:
        >>> policy = cb.Thompson(2)
        >>> with cb.stores.SQLiteStore("bandits.db", "homepage") as store:
        ...     policy.update(0, 1.0)
        ...     store.sync(policy)
        ...     store.sync(newcomer := cb.Thompson(2))
        >>> newcomer.rounds
        1
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a store's name must be a str, not {name!r}")
        self.name = name
        # The lock guards the connection. A sync never holds it and a policy's lock at once.
        self._lock = threading.RLock()
        # The lock is reentrant, so this flag is what stops a signal handler from nesting a sync.
        self._exchanging = False
        with _stores_lock:
            _stores.add(self)

    def sync(self, policy: Policy, *, rejoin: bool = False) -> None:
        """Send what this policy has learned, and take in what all the others have sent.

        After any StoreError the policy is unchanged, and it is safe to sync again.

        Args:
            policy: This worker's policy, which is updated in place.
            rejoin: Whether to refill a store that has lost what this policy last saw in it.

        Raises:
            StoreUnavailableError: If the store cannot be read or written.
            StoreResetError: If the store has been emptied, rolled back or replaced, without
                `rejoin`.
            MergeError: If the policy differs from those in the store, or cannot be shared.
            StoreError: If what is stored is damaged, or is from a newer cbandit.

        Example:
            >>> policy = cb.Thompson(2)
            >>> with cb.stores.SQLiteStore("bandits.db", "homepage") as store:
            ...     policy.update(0, 1.0)
            ...     store.sync(policy)
            ...     store.sync(newcomer := cb.Thompson(2))
            >>> newcomer.rounds
            1
        """
        exchange = Exchange(policy, flag("rejoin", rejoin))
        with self._lock:
            if self._exchanging:
                raise StoreUnavailableError(
                    "this thread is in the middle of a sync: have the signal handler set a flag, "
                    "and sync after it has returned"
                )
            try:
                self._exchanging = True
                written = self._exchange(exchange)
            finally:
                self._exchanging = False
        exchange.finish(written)

    def keep_synced(
        self, policy: Policy, interval: float = 1.0, *, rejoin: bool = False
    ) -> BackgroundSync:
        """Return a context manager that syncs on entry, at an interval, and on exit.

        Args:
            policy: This worker's policy, which other threads may go on using.
            interval: The seconds between syncs.
            rejoin: Whether to refill a store that has lost what this policy last saw in it.

        Returns:
            A `BackgroundSync`. Nothing is synced until it is entered.

        Raises:
            ValueError: If `interval` is not positive.

        Example:
            >>> policy = cb.Thompson(2)
            >>> with cb.stores.SQLiteStore("bandits.db", "homepage") as store:
            ...     with store.keep_synced(policy, interval=1.0) as background:
            ...         policy.update(policy.select(), 1.0)
            >>> background.error is None
            True
        """
        return BackgroundSync(lambda: self.sync(policy, rejoin=rejoin), interval)

    @abstractmethod
    def _exchange(self, exchange: Exchange) -> bool:
        """Read, combine and write. False if the parcel was queued for another worker to merge."""

    def _before_fork(self) -> None:  # noqa: B027
        """Give up whatever a child must not inherit."""


_stores: WeakSet[Store] = WeakSet()
_stores_lock = threading.Lock()
_paused: list[Store] = []


def _pause_stores() -> None:
    """Lock every store before a fork, so that the child inherits no connection in mid-call."""
    _stores_lock.acquire()
    for store in list(_stores):
        if store._lock.acquire(timeout=FORK_TIMEOUT):
            _paused.append(store)
            store._before_fork()


def _resume_in_parent() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _stores_lock.release()


def _resume_in_child() -> None:
    for store in _stores:
        store._lock, store._exchanging = threading.RLock(), False
    _paused.clear()
    _stores_lock.release()
    BackgroundSync._restart_all()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pause_stores, after_in_parent=_resume_in_parent, after_in_child=_resume_in_child
    )
