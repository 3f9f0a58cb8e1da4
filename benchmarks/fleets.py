"""Shared learning at scale: many bandits in one sync, many restarts, and arms that turn over."""

import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import cbandit
from benchmarks.harness import Table, at_most, duration, figure, seconds
from benchmarks.stores import redis_server
from cbandit.stores import RedisStore, SQLiteStore, Store

BANDITS, CHANGED = 1000, 50
LIVE, DAILY = 100, 10_000  # For turnover: the arms, and how many are replaced each day.
label = "item-{:012d}".format


def run(effort: float) -> Iterator[Table]:
    with TemporaryDirectory() as folder:
        sqlite = partial(SQLiteStore, Path(folder, "bandits.db"))
        yield restarts(sqlite, max(2, round(10_000 * effort)))
        yield turnover(sqlite("turnover"), max(1, round(180 * effort)))
        with redis_server(folder) as client:
            stores = {"SQLite": sqlite("many"), "Redis": RedisStore(client, "many")}
            yield many_bandits(stores, max(1, round(40 * effort)))


def many_bandits(stores: dict[str, Store], laps: int) -> Table:
    table = Table(
        f"One sync of {BANDITS:,} ten-arm Gittins bandits, {CHANGED} of them changed: "
        f"median of {laps}",
        ["changed by", *stores],
    )
    cases = {"no one": (0, 0), "this worker": (1, 0), "another": (0, 1), "both": (1, 1)}
    cells: dict[str, list[str]] = {case: [] for case in cases}
    for store in stores.values():
        ours, theirs = (
            {key: cbandit.Gittins(map(label, range(10))) for key in range(BANDITS)} for _ in "ab"
        )
        for worker in ours, theirs:
            store.sync(worker)
        for case, (here, there) in cases.items():
            times = []
            for lap in range(laps):
                keys = range(lap % (BANDITS // CHANGED), BANDITS, BANDITS // CHANGED)
                for policy in [ours[key] for key in keys] * here + [
                    theirs[k] for k in keys
                ] * there:
                    policy.update(policy.select(), lap % 2)
                store.sync(theirs)
                times.append(seconds(partial(store.sync, ours)))
            cells[case].append(at_most(1e3 * statistics.median(times), 20, " ms"))
    for case, row in cells.items():
        table.add(case, *row)
    return table


def restarts(connect: Callable[[str], SQLiteStore], workers: int) -> Table:
    table = Table(
        f"A store's bytes after {workers:,} workers have each started, learned and ended. All end "
        "within an hour, so all are recent; the limit is 3 times the first size and 100 for each",
        ["arms", "after the first", "after the last", "of the limit"],
    )
    for n_arms in 10, 1000:
        store, sizes = connect(f"restarts {n_arms}"), []
        for worker in range(workers):
            store.sync(policy := cbandit.Thompson(map(label, range(n_arms))))
            policy.update(policy.select(), 1.0)
            store.sync(policy)
            if worker in (0, workers - 1):
                sizes.append(size_of(store))
        share = at_most(sizes[1] / (3 * sizes[0] + 100 * workers), 1)
        table.add(n_arms, *(f"{size:,}" for size in sizes), share)
    return table


def size_of(store: SQLiteStore) -> int:
    with closing(sqlite3.connect(store.path)) as database:
        query = "SELECT sum(length(field) + length(value)) FROM cbandit WHERE name = ?"
        return int(database.execute(query, [store.name]).fetchone()[0])


def turnover(store: SQLiteStore, days: int) -> Table:
    table = Table(
        f"{LIVE} live arms, of which {DAILY:,} are replaced a day, through SQLite: medians of 9",
        ["day", "saved policy", "store", "sync after a replacement", "longest wait of select"],
    )
    policy, replaced = cbandit.Thompson(map(label, range(LIVE))), 0

    def replace(n: int) -> None:
        nonlocal replaced
        for old in range(replaced, replaced := replaced + n):
            policy.add_arm(label(old + LIVE))
            policy.remove_arm(label(old))

    for day in range(days + 1):
        store.sync(policy)
        if day in (0, days // 6, days):
            syncs, waits = [], []
            for _ in range(9):
                replace(1)
                syncs.append(seconds(partial(store.sync, policy)))
                replace(1)
                waits.append(longest_select(policy, Thread(target=store.sync, args=[policy])))
            sizes = [
                f"{figure(size / 1e3)} kB" for size in (len(policy.to_bytes()), size_of(store))
            ]
            wait = at_most(1e3 * statistics.median(waits), 5, " ms")
            table.add(day, *sizes, duration(1e9 * statistics.median(syncs)), wait)
        replace(DAILY)
    return table


def longest_select(policy: Any, sync: Thread) -> float:
    """A request comes every 0.2 ms. Its wait for the GIL counts, as does that for the policy."""
    longest, due = 0.0, time.perf_counter()
    sync.start()
    while sync.is_alive():
        policy.select()
        longest, due = max(longest, time.perf_counter() - due), time.perf_counter() + 2e-4
        time.sleep(2e-4)
    return longest
