"""Syncing at an interval on a background thread, which is restarted in each forked worker."""

import logging
import random
import threading
from collections.abc import Callable
from typing import ClassVar, Self

from cbandit.core.inputs.checks import positive

log = logging.getLogger("cbandit.stores")


class BackgroundSync:
    """The context manager that `Store.keep_synced` returns.

    The syncs on entry and exit raise if they fail. A failure in between is logged to the
    "cbandit.stores" logger, and the sync is tried again after the interval.

    Args:
        sync: The function that does one sync.
        interval: The seconds between syncs.

    Attributes:
        error: The latest failure in the background, or None once a sync has succeeded.

    Raises:
        RuntimeError: If it is entered while it is already running.

    Example:
        >>> policy = cb.Thompson(2)
        >>> with cb.stores.SQLiteStore("bandits.db", "homepage") as store:
        ...     with store.keep_synced(policy, interval=1.0) as background:
        ...         policy.update(policy.select(), 1.0)
        >>> background.error is None
        True
    """

    _running: ClassVar[set[BackgroundSync]] = set()

    def __init__(self, sync: Callable[[], None], interval: float) -> None:
        self._sync = sync
        self._interval = positive("interval", interval, 1e6)
        self.error: Exception | None = None

    def __enter__(self) -> Self:
        if self in self._running:
            raise RuntimeError("this background sync is already running")
        self._sync()
        self._start()
        self._running.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._running.discard(self)
        self._stopping.set()
        self._thread.join()
        self._sync()
        self.error = None

    def _start(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cbandit sync", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        # The first pause has jitter, so that workers that start together do not sync together.
        pause = self._interval * random.SystemRandom().uniform(0.5, 1)
        while not self._stopping.wait(pause):
            pause = self._interval
            try:
                self._sync()
                self.error = None
            except Exception as error:
                if type(error) is not type(self.error):
                    log.warning("background sync failed, and will keep trying: %s", error)
                self.error = error

    def _flush_when_child_ends(self) -> None:
        """Sync a last time when a forked worker's main thread ends.

        Such a worker seldom leaves the `with` block, and multiprocessing skips atexit handlers.
        It does wait for threads that are not daemons, so this method runs on one.
        """
        threading.main_thread().join()
        if self in self._running:
            self.__exit__()

    @classmethod
    def _restart_all(cls) -> None:
        """Start the threads again in a child process, since threads do not survive a fork."""
        for background in cls._running:
            background._start()
            threading.Thread(target=background._flush_when_child_ends, daemon=False).start()
