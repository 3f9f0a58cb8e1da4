"""A store in a SQLite file, for the processes of one host."""

import os
import sqlite3
import time
from functools import partial
from typing import Self

from cbandit.core.inputs.checks import positive
from cbandit.stores.errors import StoreUnavailableError
from cbandit.stores.exchange import Exchange
from cbandit.stores.store import Store

CREATE = """
CREATE TABLE IF NOT EXISTS cbandit (
    name TEXT NOT NULL, field TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (name, field)
)"""
READ = "SELECT CAST(value AS BLOB) FROM cbandit WHERE name = ? AND field = ?"
WRITE = "INSERT INTO cbandit VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value"


class SQLiteStore(Store):
    """A store in a SQLite file, for the processes of one host. A `with` block closes it.

    Args:
        path: The database, on a local disk. The first sync makes it if need be.
        name: The bandit's name. Workers that give the same name learn together.
        timeout: The seconds that a sync may wait for its turn to write.

    Raises:
        ValueError: If `path` is empty or ":memory:", or `timeout` is not positive.

    Example:
        >>> policy = cb.Thompson(2)
        >>> with cb.stores.SQLiteStore("bandits.db", "homepage") as store:
        ...     policy.update(0, 1.0)
        ...     store.sync(policy)
        ...     store.sync(newcomer := cb.Thompson(2))
        >>> newcomer.rounds
        1
    """

    _connection: sqlite3.Connection | None = None

    def __init__(self, path: str | os.PathLike[str], name: str, *, timeout: float = 10.0) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise ValueError("workers cannot share a database in memory: give the path of a file")
        self.path = os.path.abspath(path)
        self._timeout = positive("timeout", timeout, 1e6)
        self._file: tuple[int, int] | None = None
        super().__init__(name)

    def close(self) -> None:
        """Close the connection. Another sync would open it again.

        Example:
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> store.sync(cb.Thompson(2))
            >>> store.close()
        """
        with self._lock:
            self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        """Another process gets a connection of its own."""
        return partial(type(self), timeout=self._timeout), (self.path, self.name)

    def __repr__(self) -> str:
        return f"SQLiteStore({self.path!r}, {self.name!r})"

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    _before_fork = __del__ = _disconnect  # SQLite's file locks do not survive a fork.

    def _identify_file(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_dev, status.st_ino

    def _connect(self) -> sqlite3.Connection:
        """Reuse the connection, unless its file has been deleted or replaced.

        An open connection would otherwise go on writing to a file that no other worker can see.
        """
        if self._connection is not None and self._identify_file() == self._file:
            return self._connection
        self._disconnect()
        self._connection = connection = sqlite3.connect(
            self.path, timeout=self._timeout, isolation_level=None, check_same_thread=False
        )
        deadline = time.monotonic() + self._timeout
        while True:  # SQLite's timeout does not cover the lock for a change of journal mode.
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(CREATE)
        self._file = self._identify_file()
        return connection

    def _exchange(self, exchange: Exchange) -> bool:
        try:
            with self._connect() as connection:  # This commits, or rolls back on an error.
                connection.execute("BEGIN IMMEDIATE")
                found = {
                    field: value
                    for field in (b"summary", *exchange.writers)
                    for (value,) in connection.execute(READ, (self.name, field.decode()))
                }
                if merged := exchange.combine(found.pop(b"summary", None), found, []):
                    summary, entries = merged
                    fields = [(b"summary", summary), *entries.items()]
                    connection.executemany(WRITE, [(self.name, f.decode(), v) for f, v in fields])
        except sqlite3.Error as error:
            self._disconnect()
            raise StoreUnavailableError(f"cannot sync with {self.path!r}: {error}") from error
        return True
