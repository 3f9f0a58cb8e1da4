"""What happens to stores in operation, done from outside."""

import sqlite3
from contextlib import closing, contextmanager

from cbandit.stores import RedisStore, StoreUnavailableError


def contents(store):
    if isinstance(store, RedisStore):
        return store.client.hgetall(store.key)
    with closing(sqlite3.connect(store.path)) as database:
        rows = database.execute("SELECT field, value FROM cbandit WHERE name = ?", [store.name])
        return {field.encode(): value for field, value in rows}


def restore(store, fields):
    if isinstance(store, RedisStore):
        store.client.delete(store.key)
        for field, value in fields.items():
            store.client.hset(store.key, field, value)
        return
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute("DELETE FROM cbandit WHERE name = ?", [store.name])
        rows = [(store.name, field.decode(), value) for field, value in fields.items()]
        database.executemany("INSERT INTO cbandit VALUES (?, ?, ?)", rows)


def fail():
    raise StoreUnavailableError("the connection broke")


def nothing():
    pass


@contextmanager
def interrupted(store, before=nothing, midway=nothing, after=nothing):
    """The store's next use calls these: first, between its read and its write, and at the end."""

    @contextmanager
    def open_once(writing):
        del store._open
        before()
        with store._open(writing) as session:
            write = session.write
            session.write = lambda writes: (midway(), write(writes))[1]
            yield session
        after()

    store._open = open_once
    try:
        yield store
    finally:
        vars(store).pop("_open", None)


def size_of(store):
    return sum(len(field) + len(value) for field, value in contents(store).items())
