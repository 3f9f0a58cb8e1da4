"""Real processes: forked, killed, and syncing in the background."""

import ctypes
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from mishaps import fail, interrupted
from support import in_child, needs_fork, taught, wait_until

import cbandit as cb
from cbandit.stores import RedisStore, SQLiteStore, StoreUnavailableError

pytestmark = [
    needs_fork,
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
WORKERS, BATCHES, BATCH, ARMS = 8, 50, 2500, 10  # a million updates


def rounds_in(store):
    store.sync(reader := cb.UCB(ARMS))
    return reader.rounds


def test_forked_workers_count_their_inheritance_once(store):
    policy = cb.UCB(ARMS)

    def learn_and_sync():
        policy.update(1, 1.0)
        store.sync(policy)
        return policy.rounds

    policy.add_totals([0], [100], [50])
    assert [in_child(learn_and_sync) for _ in range(2)] == [101, 102]
    assert learn_and_sync() == 103
    policy.update(2, 1.0)
    assert in_child(learn_and_sync) == 105
    assert learn_and_sync() == 106


def test_threads_that_learn_and_sync_one_policy(connect):
    policy = cb.UCB(ARMS)

    def work(_):
        store = connect()
        for _ in range(30):
            policy.update(policy.select(), 1.0)
            store.sync(policy)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4), timeout=30))
    assert policy.rounds == rounds_in(connect()) == 120


def test_background_sync_goes_on_after_a_fork_and_flushes(store):
    policy = cb.UCB(ARMS)

    def learn_and_wait():
        policy.update(0, 1.0)
        wait_until(lambda: rounds_in(store) == policy.rounds)
        return True

    with store.keep_synced(policy, 0.001):
        for forks in range(1, 6):
            assert in_child(learn_and_wait)
            wait_until(lambda forks=forks: policy.rounds == forks)
    with store.keep_synced(policy, 1000):
        policy.update(0, 1.0)
    assert rounds_in(store) == 6


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # forking with threads is the point
def test_a_forked_worker_flushes_when_it_ends(store):
    policy = cb.UCB(ARMS)
    with store.keep_synced(policy, 1000):
        child = multiprocessing.get_context("fork").Process(target=policy.update, args=(0, 1.0))
        child.start()
        child.join(30)
        child.kill()
        assert child.exitcode == 0
        assert rounds_in(store) == 1


def in_unannounced_child(work):
    """Fork as uWSGI does, without Python's hooks. Returns the bytes that work() gives."""
    reader, writer = os.pipe()
    if (child := ctypes.PyDLL(None).fork()) == 0:
        try:
            signal.alarm(30)
            os.write(writer, work())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb") as pipe:
        return pipe.read()


def test_a_fork_that_skips_the_hooks_is_noticed(local):
    def serve():
        arms = policy.select_many(20)
        local.sync(taught(1, policy))
        return arms.tobytes()

    local.sync(policy := taught(100, cb.Thompson(1000)))
    taught(10, policy)
    draws = {in_unannounced_child(serve) for _ in range(4)} | {serve()}
    assert len(draws) == 5
    assert local.load().rounds == 115


POOL = """
import multiprocessing, sys
import cbandit as cb

policy = cb.UCB(2)
background = cb.stores.SQLiteStore(sys.argv[1], "bandit").keep_synced(policy, 1000)

def join():
    background.__enter__()

def learn(_):
    policy.update(0, 1.0)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[2])
    with background, context.Pool(2, None if sys.argv[2] == "fork" else join) as pool:
        pool.map(learn, range(1000))
    print(policy.rounds)
"""


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_the_workers_of_a_pool_flush_when_it_ends_them(tmp_path, method):
    (tmp_path / "pool.py").write_text(POOL, "ascii")
    command = [sys.executable, tmp_path / "pool.py", tmp_path / "db", method]
    assert subprocess.check_output(command, timeout=60).split() == [b"1000"]


def test_background_sync_outlasts_an_outage(tmp_path, caplog):
    class Flaky(SQLiteStore):
        down = False

        def _open(self, writing):
            return fail() if self.down else super()._open(writing)

    store, policy = Flaky(tmp_path / "db", "bandit"), cb.UCB(ARMS)
    with store.keep_synced(policy, 0.002) as background:
        store.down = True
        wait_until(lambda: background.error)
        policy.update(0, 1.0)
        store.down = False
        wait_until(lambda: background.error is None and rounds_in(store) == 1)
    assert len(caplog.records) == 1


def batch(worker, number):
    world = np.random.default_rng([worker, number])
    return world.integers(ARMS, size=BATCH), world.integers(5, size=BATCH) / 4


def work_through_mishaps(store, worker, folder, fatal):
    """Checkpoints each batch, loses one reply in five, and may die in a sync's transaction."""
    saved = sorted(folder.glob(f"{worker}-*"))
    policy, first = cb.load(saved[-1]), int(saved[-1].name[2:])
    luck = np.random.default_rng([worker, first])

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def synced():
        mishap = {"after": fail} if luck.random() < 0.2 else {}
        if fatal and number == first + 10:
            mishap = {"midway" if worker % 2 else "after": die}
        with suppress(StoreUnavailableError), interrupted(store, **mishap):
            return store.sync(policy) is None

    for number in range(first, BATCHES):
        policy.update_many(*batch(worker, number))
        policy.save(folder / f"{worker}-{number + 1:03}")
        wait_until(synced)


def test_eight_workers_and_a_million_updates_add_up(connect, tmp_path, request):
    warm = cb.UCB(ARMS)
    warm.add_totals([0], [1000], [500])
    for worker in range(WORKERS):
        warm.save(tmp_path / f"{worker}-000")
    context, store = multiprocessing.get_context("fork"), connect()
    for fatal in True, True, False:
        processes = [
            context.Process(target=work_through_mishaps, args=(store, worker, tmp_path, fatal))
            for worker in range(WORKERS)
        ]
        try:
            for process in processes:
                process.start()
            if isinstance(store, RedisStore) and not fatal:
                wait_until(lambda: rounds_in(store) > 600_000)
                request.getfixturevalue("server").kill()
                request.getfixturevalue("server").start()
            for process in processes:
                process.join(60)
            assert {process.exitcode for process in processes} == {-signal.SIGKILL if fatal else 0}
        finally:
            for process in processes:
                process.kill()
    for worker in range(WORKERS):
        for number in range(BATCHES):
            warm.update_many(*batch(worker, number))
    store.sync(reader := cb.UCB(ARMS))
    assert reader.rounds == 1_001_000
    assert (reader.counts == warm.counts).all()
    assert (reader.means == warm.means).all()


def test_example(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "workers.py"
    subprocess.run([sys.executable, example, tmp_path], check=True, timeout=60)
    names = runpy.run_path(str(example))
    with SQLiteStore(tmp_path / "bandits.db", "banner") as store:
        store.sync(policy := names["make_policy"]())
    assert policy.rounds == names["WORKERS"] * names["REQUESTS"]
    assert policy.best_arm == "green"
