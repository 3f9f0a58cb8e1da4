"""Syncing at an interval on a background thread, which is restarted in each forked worker."""

import logging
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, Self

from cbandit.core.inputs.checks import positive
from cbandit.core.state.lock import in_each_child, notice_fork

log = logging.getLogger("cbandit.stores")
LAST_WORDS = 5.0  # The seconds for which a terminated child may go on, to sync.


class BackgroundSync:
    """The context manager that `Store.keep_synced` returns, for `with` or `async with`.

    The syncs on entry and exit raise if they fail. A failure in between is logged to the
    "cbandit.stores" logger, and the sync is tried again after the interval.

    Args:
        sync: The function that does one sync.
        interval: The seconds between syncs.

    Attributes:
        error: The latest failure in the background, or None once a sync has succeeded.
        last_synced: When a sync last succeeded, in Unix seconds; or None.

    Raises:
        RuntimeError: If it is entered while it is already running.

    Example:
        >>> policy = cb.Thompson(2)
        >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
        >>> with store.keep_synced(policy, interval=1.0) as background:
        ...     policy.update(policy.select(), 1.0)
        >>> background.error is None
        True
    """

    _running: ClassVar[set[BackgroundSync]] = set()

    def __init__(self, sync: Callable[[], None], interval: float) -> None:
        self._sync = sync
        self._interval = positive("interval", interval, 1e6)
        self.error: Exception | None = None
        self.last_synced: float | None = None

    def __enter__(self) -> Self:
        if self in self._running:
            raise RuntimeError("this background sync is already running")
        self._sync_now()
        self._start()
        self._running.add(self)
        processes = sys.modules.get("multiprocessing")
        if processes and processes.parent_process():  # It may be a Pool's initializer.
            self._flush_when_process_ends()
            _flush_when_terminated()
        return self

    def __exit__(self, *_: object) -> None:
        notice_fork()
        try:
            self._stopping.set()
            self._thread.join()
            self._sync_now()
        finally:  # Until now, a SIGTERM must still wait for a sync.
            self._running.discard(self)

    async def __aenter__(self) -> Self:
        from asyncio import to_thread

        return await to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        from asyncio import to_thread

        await to_thread(self.__exit__)

    def _sync_now(self) -> None:
        self._sync()
        self.error, self.last_synced = None, time.time()

    def _start(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cbandit sync", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        # The first pause has jitter, so that workers that start together do not sync together.
        pause = self._interval * random.SystemRandom().uniform(0.5, 1)
        while not self._stopping.wait(pause):
            pause = self._interval
            self._sync_or_log()

    def _sync_or_log(self) -> None:
        try:
            self._sync_now()
        except Exception as error:
            if type(error) is not type(self.error):
                notes = " ".join([str(error), *getattr(error, "__notes__", ())])
                log.warning("background sync failed, and will keep trying: %s", notes)
            self.error = error

    def _flush_when_process_ends(self) -> None:
        """A child seldom leaves the `with` block, and multiprocessing skips atexit handlers. It
        does wait for threads that are not daemons, so one of those syncs after the main thread."""

        def flush() -> None:
            threading.main_thread().join()
            if self in self._running:
                self.__exit__()

        threading.Thread(target=flush, name="cbandit flush", daemon=False).start()


def _restart_all() -> None:
    """Threads do not survive a fork."""
    for background in list(BackgroundSync._running):
        background._start()
        background._flush_when_process_ends()


def _flush_when_terminated() -> None:
    """A Pool ends its workers by SIGTERM. Unless the program handles that, sync first, and then
    end as it would have. The sync has its own thread, since this one may hold a policy's lock."""

    def flush_and_end(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        deadline = time.monotonic() + LAST_WORDS
        try:
            for background in list(BackgroundSync._running):
                thread = threading.Thread(target=background._sync_or_log, daemon=True)
                thread.start()
                thread.join(deadline - time.monotonic())
        finally:
            os.kill(os.getpid(), number)

    if BackgroundSync._running and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        with suppress(ValueError):  # Only the main thread can set a handler.
            signal.signal(signal.SIGTERM, flush_and_end)


in_each_child(_restart_all)
if hasattr(os, "register_at_fork"):  # A server that forks without these hooks has its own handlers.
    os.register_at_fork(after_in_child=_flush_when_terminated)
