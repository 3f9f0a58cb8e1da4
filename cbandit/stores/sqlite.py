"""A store in a SQLite file, for the processes of one host.

Each sync opens the file and closes it again, and workers take turns. So between syncs there is no
connection for a fork to inherit, and no journal that could be applied to a file put in its place.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

from cbandit.core.inputs.checks import positive
from cbandit.stores.errors import StoreError, StoreUnavailableError
from cbandit.stores.session import Found, Write
from cbandit.stores.store import Store

CREATE = """
CREATE TABLE IF NOT EXISTS cbandit (
    name TEXT NOT NULL, field TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (name, field)
)"""
HAS_TABLE = "SELECT 1 FROM sqlite_master WHERE name = 'cbandit'"
ROWS = "SELECT field, CAST(value AS BLOB) FROM cbandit WHERE name = ? AND field BETWEEN ? AND ?"
WRITE = "INSERT OR REPLACE INTO cbandit VALUES (?, ?, ?)"
LAST = "\U0010ffff"  # It sorts after any field's name.


class _Rows:
    """One store's rows, within a transaction. A file that has none may have no connection."""

    def __init__(self, connection: sqlite3.Connection | None, name: str) -> None:
        self.connection, self.name = connection, name

    def between(self, first: str, last: str) -> dict[str, bytes]:
        return dict(
            self.connection.execute(ROWS, (self.name, first, last)) if self.connection else ()
        )

    def change(self, statement: str, rows: list[tuple[str] | tuple[str, bytes]]) -> None:
        assert self.connection
        self.connection.executemany(statement, [(self.name, *row) for row in rows])

    def read(self, stamps: Mapping[str, bytes | None]) -> dict[str, Found]:
        stored = self.between(f"stamp{min(stamps, default='')}", f"stamp{max(stamps, default='')}")
        return {
            slot: Found(stamp, self.fetch([f"summary{slot}"]).get(f"summary{slot}", b""), [])
            for slot, known in stamps.items()
            if (stamp := stored.get(f"stamp{slot}", b"")) != known
        }

    def write(self, writes: Mapping[str, Write]) -> set[str]:
        self.change(WRITE, [(f"stamp{slot}", each.stamp) for slot, each in writes.items()])
        self.change(WRITE, [(f"summary{slot}", each.summary) for slot, each in writes.items()])
        return set()

    def fetch(self, fields: list[str]) -> dict[str, bytes]:
        return {
            name: value for field in fields for name, value in self.between(field, field).items()
        }

    def slots(self) -> list[str]:
        return [field.removeprefix("stamp") for field in self.between("stamp", f"stamp{LAST}")]

    def delete(self, slot: str) -> None:
        if slot:
            fields = [(f"stamp{slot}",), (f"summary{slot}",)]
            self.change("DELETE FROM cbandit WHERE name = ? AND field = ?", [*fields])
        else:  # Only this bandit can have fields of format version 1.
            self.change("DELETE FROM cbandit WHERE name = ? AND field NOT LIKE ?", [("%:%",)])


@contextmanager
def _turn(folder: str, timeout: float) -> Iterator[None]:
    """SQLite locks a file and not its name, so this locks the folder. Windows needs no such lock,
    since it does not let an open file be replaced."""
    if sys.platform == "win32" or not os.access(folder, os.R_OK):
        yield
        return
    import fcntl

    descriptor, deadline, pause = os.open(folder, os.O_RDONLY), time.monotonic() + timeout, 1e-4
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise TimeoutError("the database is locked") from None
                time.sleep(pause := min(2 * pause, 0.005))
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing would not do it if a child had a copy.
        os.close(descriptor)


class SQLiteStore(Store):
    """A store in a SQLite file, for the processes of one host.

    Args:
        path: The database, on a local disk. The first sync makes it if need be.
        name: Workers that give the same name learn together.
        timeout: The seconds that a sync may wait for its turn.

    Raises:
        ValueError: If `path` is empty or ":memory:", or `timeout` is not positive.

    Example:
        >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
        >>> store.sync(cb.Thompson(2))
    """

    def __init__(self, path: str | os.PathLike[str], name: str, *, timeout: float = 10.0) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise ValueError("workers cannot share a database in memory: give the path of a file")
        self.path = os.path.abspath(path)
        self._timeout = positive("timeout", timeout, 1e6)
        super().__init__(name)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy this store's bandits into another database, while workers go on.

        Args:
            path: It is made if need be. What it had under this store's name is replaced.

        Raises:
            StoreError: If this store is empty, or either file cannot be used. Nothing changes.

        Example:
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> store.sync(cb.Thompson(2))
            >>> store.backup("backup.db")
        """
        self._copy_to(SQLiteStore(path, self.name, timeout=self._timeout))

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Replace this store's bandits by those of a backup. Workers that are running then add all
        that they have seen since, so stop them first if that is to be lost.

        Args:
            path: A file that backup() wrote.

        Raises:
            StoreError: If it has nothing under this store's name, or either file cannot be used.

        Example:
            >>> store = cb.stores.SQLiteStore("bandits.db", "homepage")
            >>> store.sync(cb.Thompson(2))
            >>> store.backup("backup.db")
            >>> store.restore("backup.db")
        """
        SQLiteStore(path, self.name, timeout=self._timeout)._copy_to(self)

    def _copy_to(self, other: SQLiteStore) -> None:
        with self._mutex, self._open(writing=False) as source:
            fields = source.between("", LAST)
        if not fields:
            raise StoreError(f"{self!r} is empty, so there is nothing to copy")
        with other._mutex, other._open(writing=True) as target:
            target.change("DELETE FROM cbandit WHERE name = ? AND field >= ?", [("",)])
            target.change(WRITE, [*fields.items()])

    def close(self) -> None:
        """Wait for any sync under way. The store has no connection between syncs.

        Example:
            >>> cb.stores.SQLiteStore("bandits.db", "homepage").close()
        """
        with self._mutex:
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        return partial(type(self), timeout=self._timeout), (self.path, self.name)

    def __repr__(self) -> str:
        return f"SQLiteStore({self.path!r}, {self.name!r})"

    @contextmanager
    def _open(self, writing: bool) -> Iterator[_Rows]:
        path = os.path.realpath(self.path)
        if not (writing or os.path.exists(path)):
            yield _Rows(None, self.name)
            return
        uri = f"{Path(path).as_uri()}?mode={'rwc' if writing else 'rw'}"
        connect = partial(
            sqlite3.connect, uri, timeout=self._timeout, isolation_level=None, uri=True
        )
        try:
            with _turn(os.path.dirname(path), self._timeout), closing(connect()) as connection:
                file = os.stat(path)
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute("PRAGMA fullfsync = ON")
                with connection:  # This commits, or rolls back on an error.
                    connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    if writing:
                        connection.execute(CREATE)
                    has_table = writing or connection.execute(HAS_TABLE).fetchone()
                    yield _Rows(connection if has_table else None, self.name)
                if not os.path.samestat(file, os.stat(path)):
                    raise OSError("the file was replaced in the middle of a sync")
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailableError(f"cannot use {self.path!r}: {error}") from error
