"""examples/service.py under a real gunicorn, on loopback."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest

import cbandit as cb

if sys.platform == "win32":
    pytest.skip("gunicorn does not run on Windows", allow_module_level=True)
for package in ("fastapi", "gunicorn", "redis", "uvicorn_worker"):
    pytest.importorskip(package)

EXAMPLES = Path(__file__).parents[1] / "examples"
PATIENCE = 90  # Only a test that fails waits for this many seconds.


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


class OnSQLite:
    def __init__(self, folder):
        self.folder, self.settings = folder, {}
        self.store = cb.stores.SQLiteStore(folder / "banners.db", "banners")

    def remembered(self):
        with closing(sqlite3.connect(self.folder / "visitors.db", timeout=PATIENCE)) as db:
            return {key for (key,) in db.execute("SELECT key FROM memory")}

    @contextmanager
    def outage(self):
        with closing(sqlite3.connect(self.store.path, timeout=PATIENCE)) as db:
            db.execute("ALTER TABLE cbandit RENAME COLUMN value TO hidden")
            yield
            db.execute("ALTER TABLE cbandit RENAME COLUMN hidden TO value")


class OnRedis:
    def __init__(self, server, client):
        self.server, self.client = server, client
        self.settings = {"BANNERS_REDIS_URL": f"redis://127.0.0.1:{server.port}/1"}
        self.store = cb.stores.RedisStore(client, "banners")

    def remembered(self):
        return {key.decode() for key in self.client.keys("banners:*")}

    @contextmanager
    def outage(self):
        self.server.kill()
        try:
            yield
        finally:
            self.server.start()


@pytest.fixture(params=["sqlite", "redis"])
def backend(request, tmp_path):
    if request.param == "sqlite":
        yield OnSQLite(tmp_path)
        return
    server = request.getfixturevalue("server")
    with server.client(db=1) as client:
        client.flushdb()
        yield OnRedis(server, client)


def ask(connection, path, expected=200):
    connection.request("GET" if path == "/status" else "POST", path)
    response = connection.getresponse()
    body = response.read()
    assert response.status == expected, body
    return json.loads(body)


class Service:
    """Two workers. A connection that is kept alive stays with one, so a test can pick either."""

    def __init__(self, folder, settings):
        self.log, self.connections = folder / "log", []
        inherited = {name: value for name, value in os.environ.items() if "BANNERS_" not in name}
        with socket.create_server(("127.0.0.1", 0)) as listener, self.log.open("ab") as log:
            # Without this option, each answer on a kept connection waits for a delayed ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.port = listener.getsockname()[1]
            command = (
                f"-m gunicorn service:app --bind fd://{listener.fileno()} --workers 2 "
                "-k uvicorn_worker.UvicornWorker --no-control-socket "
                f"--keep-alive 600 --timeout 600 --graceful-timeout {PATIENCE}"
            )
            self.process = subprocess.Popen(
                [sys.executable, *command.split(), "--pythonpath", EXAMPLES],
                cwd=folder,
                env=inherited | settings,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                process_group=0,
            )

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def workers(self):
        """A connection to each worker, by its process id."""
        found = {}

        def both_have_answered():
            self.connections.append(connection := self.connect())
            if found.setdefault(ask(connection, "/status")["worker"], connection) is not connection:
                connection.close()
            return len(found) == 2

        until(both_have_answered)
        return found

    def ask_anyone(self, path):
        """A worker that is leaving hangs up on requests that it has not read, so this retries."""

        def answer():
            with closing(self.connect()) as connection, suppress(ConnectionError):
                return ask(connection, path)

        return until(answer)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        assert not exists(-self.process.pid)

    def logged(self, event):
        lines = [line.partition(f" banners {event} ") for line in self.log.read_text().splitlines()]
        visits = [json.loads(visit) for _, found, visit in lines if found]
        return Counter((visit["banner"], visit["propensity"]) for visit in visits)

    def close(self):
        for connection in self.connections:
            connection.close()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait(PATIENCE)
        print(self.log.read_text())  # pytest shows this if the test has failed.


def exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


class Visitors:
    """What the clients saw. Each answer must agree with the earlier ones."""

    def __init__(self):
        self.choices, self.clicked = {}, set()

    def show(self, visitor, send):
        answers = send(f"/banner/{visitor}")
        assert sum(answer["counted"] for answer in answers) == (visitor not in self.choices)
        for answer in answers:
            choice = answer["banner"], answer["propensity"]
            assert self.choices.setdefault(visitor, choice) == choice

    def click(self, visitor, send):
        is_first = visitor in self.choices and visitor not in self.clicked
        assert sum(answer["counted"] for answer in send(f"/click/{visitor}")) == is_first
        if is_first:
            self.clicked.add(visitor)


def to(*connections):
    """A function that sends one request to all of these workers at once."""

    def send(path):
        with ThreadPoolExecutor(len(connections)) as pool:
            return list(pool.map(lambda connection: ask(connection, path), connections))

    return send


def drive(visitors, workers, prefix):
    first, second = workers.values()
    for number in range(30):
        visitor, (one, other) = f"{prefix}-{number}", (first, second)[:: (-1) ** number]
        visitors.click(visitor, to(one))  # The visitor is still unknown.
        visitors.show(visitor, to(one, other) if number % 3 == 0 else to(one))
        if number % 5 < 2:
            visitors.click(visitor, to(other) if number % 5 == 0 else to(one, other))
            visitors.click(visitor, to(one))
    for visitor in visitors.choices:
        visitors.show(visitor, to(first, second))


def totals(policy):
    clicks = np.nan_to_num(policy.means) * policy.counts
    return [
        Counter(dict(zip(policy.arms, column.round(6).tolist(), strict=True)))
        for column in (policy.counts, clicks)
    ]


# With an hour between syncs, clicks are sure to overtake their showings, and workers sync only as
# they start and stop.
@pytest.mark.parametrize("interval", ["0.05", "3600"])
def test_each_visitor_and_click_counts_once_through_a_reload(backend, tmp_path, interval):
    visitors = Visitors()
    settings = backend.settings | {"BANNERS_SYNC_SECONDS": interval}
    with closing(Service(tmp_path, settings)) as service:
        old = service.workers()
        drive(visitors, old, "before")
        early = list(visitors.choices)

        def twice(path):
            return [service.ask_anyone(path), service.ask_anyone(path)]

        def visit_until_the_old_workers_have_gone():
            visitors.show(visitor := f"during-{len(visitors.choices)}", twice)
            if len(visitors.choices) % 2:
                visitors.click(visitor, twice)
            return not any(map(exists, old))

        service.process.send_signal(signal.SIGHUP)
        until(visit_until_the_old_workers_have_gone)
        new = service.workers()
        assert len(old | new) == 4
        drive(visitors, new, "after")
        for visitor in early[::2]:  # Some of these clicks are late, and the others are repeats.
            visitors.click(visitor, to(*new.values()))
        service.stop()

    shown = list(visitors.choices.values())
    clicked = [visitors.choices[visitor] for visitor in visitors.clicked]
    counts, clicks = totals(backend.store.load())
    assert counts == Counter(banner for banner, _ in shown)
    assert clicks == Counter(banner for banner, _ in clicked)
    assert service.logged("shown") == Counter(shown)
    assert service.logged("clicked") == Counter(clicked)
    assert all(0.02 <= propensity < 1 for _, propensity in shown)
    assert len(backend.remembered()) == len(shown) + len(clicked)


def test_status_follows_the_other_worker_and_an_outage(backend, tmp_path):
    settings = backend.settings | {"BANNERS_SYNC_SECONDS": "0.05"}
    with closing(Service(tmp_path, settings)) as service:
        one, other = service.workers().values()
        ask(one, f"/banner/{'x' * 101}", expected=422)
        figures = ask(other, "/status")["banners"]
        assert list(figures.values()) == [{"shown": 0, "click_rate": None}] * 3

        figures[ask(one, "/banner/a")["banner"]] = {"shown": 1, "click_rate": 1.0}
        ask(one, "/click/a")
        until(lambda: ask(other, "/status")["banners"] == figures)

        with backend.outage():
            assert "cannot use" in until(lambda: ask(other, "/status")["sync_error"])
            during = ask(other, "/status")
        assert during["banners"] == figures
        until(lambda: ask(other, "/status")["sync_error"] is None)
        assert ask(other, "/status")["last_synced"] > during["last_synced"]


def test_a_visitor_is_forgotten_and_then_counts_anew(backend, tmp_path):
    settings = backend.settings | {"BANNERS_MEMORY_SECONDS": "1"}
    with closing(Service(tmp_path, settings)) as service:

        def counts(path):
            return service.ask_anyone(path)["counted"]

        assert counts("/banner/once")
        for _ in range(2):
            until(lambda: counts("/banner/often") and counts("/click/often"))
        assert "banners:visitor:once" not in backend.remembered()
        assert not counts("/click/once")
