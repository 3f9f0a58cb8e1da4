from itertools import count

import pytest

from cbandit.stores import RedisStore, SQLiteStore

NAMES = (f"bandit {number}" for number in count())


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path):
    """Makes connections to one new bandit, or to another by name."""
    fresh = next(NAMES)
    if request.param == "sqlite":
        return lambda name=fresh: SQLiteStore(tmp_path / "store.db", name)
    server = request.getfixturevalue("server")
    return lambda name=fresh: RedisStore(server.client(), name)


@pytest.fixture
def store(connect):
    return connect()


@pytest.fixture
def local(tmp_path):
    """One store is enough for what only merging decides."""
    with SQLiteStore(tmp_path / "local.db", "bandit") as store:
        yield store
