"""Shared learning: what a sync costs, and what syncing rarely costs in regret."""

import shutil
import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import cbandit
from benchmarks.harness import (
    Missing,
    Table,
    Work,
    at_most,
    duration,
    figure,
    race,
    repeat,
    seconds,
)
from cbandit.stores import RedisStore, SQLiteStore, Store

ARMS = 100
LABELS = [f"arm {number}" for number in range(ARMS)]
WORKERS, ROUNDS = 8, 2000  # for regret: rounds a worker
MEANS = np.array([0.5, 0.45, 0.45, 0.4, 0.4, 0.4, 0.3, 0.3, 0.3, 0.3])


def run(effort: float) -> Iterator[Table]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "bandits.db")
        with closing(sqlite3.connect(Path(folder, "bare.db"), isolation_level=None)) as bare:
            bare.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "CREATE TABLE counter (n); INSERT INTO counter VALUES (0)"
            )
            write = partial(bare.execute, "UPDATE counter SET n = n + 1")
            yield syncs("SQLite", partial(SQLiteStore, path), "committed write", write, effort)
        yield serving(partial(SQLiteStore, path), effort)
        with redis_server(folder) as client:
            yield syncs("Redis", partial(RedisStore, client), "PING", client.ping, effort)
            yield regret(partial(RedisStore, client), max(2, round(10 * effort)))


@contextmanager
def redis_server(folder: str) -> Iterator[Any]:
    import redis

    if shutil.which("redis-server") is None:
        raise Missing("redis-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            client = redis.Redis("127.0.0.1", port)
            for _ in range(100):
                try:
                    client.ping()
                    break
                except redis.ConnectionError:
                    time.sleep(0.05)
            yield client
        finally:
            server.kill()


def syncs(
    kind: str, connect: Callable[[str], Store], bare: str, call: Callable[[], object], effort: float
) -> Table:
    table = Table(
        f"A sync of {ARMS} named arms through {kind}; two workers take turns, each with news",
        ["policy", "past workers", bare, "sync", f"sync / {bare}"],
    )
    cases = (cbandit.Thompson, 0), (cbandit.Thompson, 500), (cbandit.GaussianThompson, 0)
    for make, past in (*cases, (cbandit.Exp3, 0)):
        store = connect(f"{make.__name__} {past}")
        for _ in range(past):
            taking_turns(store, [make(LABELS)])(1)
        contenders = {
            "bare": repeat(call),
            "sync": taking_turns(store, [make(LABELS), make(LABELS)]),
        }
        times = race(contenders, effort, laps=9)
        ratio = at_most(times["sync"] / times["bare"], 5)
        table.add(make.__name__, past, *map(duration, times.values()), ratio)
    return table


def taking_turns(store: Store, workers: list[Any]) -> Work:
    def work(n: int) -> None:
        for turn in range(n):
            policy = workers[turn % len(workers)]
            policy.update(LABELS[turn % ARMS], turn % 2, 0.5)
            store.sync(policy)

    return work


def serving(connect: Callable[[str], Store], effort: float) -> Table:
    table = Table(
        f"select + update on {ARMS} arms, with a background sync through SQLite every 0.1 s",
        ["policy", "alone", "syncing", "syncing / alone"],
    )
    rounds = max(1000, int(2_000_000 * effort))
    for make in cbandit.UCB, cbandit.Thompson, cbandit.Exp3:
        alone, syncing = [], []
        for lap in range(5):  # with one seed and no other worker, both make the same choices
            alone.append(seconds(partial(play, make(ARMS, seed=0), rounds)))
            policy = make(ARMS, seed=0)
            with connect(f"serving {make.__name__} {lap}").keep_synced(policy, 0.1):
                syncing.append(seconds(partial(play, policy, rounds)))
        times = [duration(1e9 * min(laps) / rounds) for laps in (alone, syncing)]
        table.add(make.__name__, *times, at_most(min(syncing) / min(alone), 1.1))
    return table


def play(policy: Any, rounds: int) -> None:
    select, update = policy.select, policy.update
    for turn in range(rounds):
        arm = select()
        update(arm, turn % 128 < arm)


def regret(connect: Callable[[str], Store], runs: int) -> Table:
    table = Table(
        f"Total regret of {WORKERS} workers playing {ROUNDS:,} rounds each on {len(MEANS)} "
        f"Bernoulli arms: mean and standard error of {runs} runs",
        ["rounds of a worker between its syncs", "Thompson", "UCB(alpha=1)"],
    )
    names = map(str, count())
    for interval in None, 10, 30, 100, 300, 1000, ROUNDS:
        cells = []
        for make in cbandit.Thompson, partial(cbandit.UCB, alpha=1):
            totals = [team_regret(make, connect(next(names)), interval, run) for run in range(runs)]
            error = np.std(totals, ddof=1) / runs**0.5
            cells.append(f"{figure(float(np.mean(totals)))} ± {error:.0f}")
        table.add({None: "one policy serves all", ROUNDS: "never"}.get(interval, interval), *cells)
    return table


def team_regret(make: Any, store: Store, interval: int | None, run: int) -> float:
    """The workers play in rotation, and their syncs are spread over the interval."""
    team = [make(len(MEANS), seed=run * WORKERS + worker) for worker in range(WORKERS)]
    luck = np.random.default_rng(run).random((ROUNDS, WORKERS)).tolist()
    means, pulls = MEANS.tolist(), [0] * len(MEANS)
    for step in range(ROUNDS):
        for worker in range(WORKERS):
            policy = team[worker if interval else 0]
            arm = policy.select()
            policy.update(arm, luck[step][worker] < means[arm])
            pulls[arm] += 1
            if interval and interval < ROUNDS and step % interval == worker * interval // WORKERS:
                store.sync(policy)
    return float((MEANS.max() - MEANS) @ pulls)
