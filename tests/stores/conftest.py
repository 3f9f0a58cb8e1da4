import shutil
import socket
import subprocess
import time
from itertools import count

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from cbandit.stores import RedisStore, SQLiteStore


class Server:
    """A redis-server of our own on loopback, which writes every change to disk."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.start()

    def client(self, **options):
        options = {"port": self.port, "retry": Retry(NoBackoff(), 0)} | options
        return redis.Redis("127.0.0.1", socket_timeout=10, **options)

    def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --appendfsync always"
        self.process = subprocess.Popen(
            ["redis-server", *options.split(), "--save", "", "--dir", self.folder],
            stdout=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 20
        while True:
            try:
                with self.client() as client:
                    return client.ping()
            except redis.ConnectionError:
                if time.monotonic() > deadline or self.process.poll() is not None:
                    self.kill()
                    raise
                time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait(20)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if shutil.which("redis-server") is None:
        pytest.skip("redis-server is not installed")
    running = Server(tmp_path_factory.mktemp("server"))
    yield running
    running.kill()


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
