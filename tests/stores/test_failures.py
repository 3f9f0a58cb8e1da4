"""Stores that are down, lose replies, come back empty or hold something else."""

import os
import sqlite3
from contextlib import closing

import pytest
import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry
from support import in_child, needs_fork

import cbandit as cb
from cbandit.format import VERSION
from cbandit.stores import (
    MergeError,
    RedisStore,
    SQLiteStore,
    StoreError,
    StoreResetError,
    StoreUnavailableError,
)


def contents(store):
    if isinstance(store, RedisStore):
        return store.client.hgetall(store.key)
    with closing(sqlite3.connect(store.path)) as database:
        rows = database.execute("SELECT field, value FROM cbandit")
        return {field.encode(): value for field, value in rows}


def restore(store, fields):
    if isinstance(store, RedisStore):
        store.client.delete(store.key)
        for field, value in fields.items():
            store.client.hset(store.key, field, value)
        return
    with closing(sqlite3.connect(store.path)) as database, database:
        database.execute("DELETE FROM cbandit")
        rows = [(store.name, field.decode(), value) for field, value in fields.items()]
        database.executemany("INSERT INTO cbandit VALUES (?, ?, ?)", rows)


def taught(rewards=1, policy=None):
    policy = policy or cb.UCB(2)
    policy.update_many([0] * rewards, [1.0] * rewards)
    return policy


def rounds_in(store):
    store.sync(policy := cb.UCB(2))
    return policy.rounds


@pytest.mark.parametrize("rolled_back", [False, True])
def test_loss_is_noticed_and_workers_refill_the_store(store, rolled_back):
    warm = taught(100)
    first, second = warm.copy(), warm.copy()
    store.sync(first)
    backup = contents(store) if rolled_back else {}
    for worker in first, second, first, second:
        store.sync(taught(1, worker))
    restore(store, backup)
    for worker in first, second:
        before = worker.to_bytes()
        with pytest.raises(StoreResetError, match="rejoin=True"):
            store.sync(worker)
        assert worker.to_bytes() == before
        store.sync(worker, rejoin=True)
    store.sync(first)
    assert first.rounds == second.rounds == 104


def test_a_lost_warm_start_is_noticed_after_others_have_written(store):
    other = taught(1)
    store.sync(other)
    backup, worker = contents(store), taught(100).copy()
    store.sync(worker)
    restore(store, backup)
    for _ in range(5):
        store.sync(taught(1, other))
    with pytest.raises(StoreResetError):
        store.sync(worker)
    store.sync(worker, rejoin=True)
    store.sync(worker)
    assert worker.rounds == 106


def test_store_does_not_grow_with_traffic(store):
    workers, sizes = [cb.UCB(2), cb.UCB(2)], set()
    for _ in range(20):
        for worker in workers:
            store.sync(taught(1000, worker))
        sizes.add(sum(map(len, contents(store).values())))
    assert len(sizes) == 1


def test_names_and_labels_are_only_data(connect):
    names = ["'); DROP TABLE cbandit; --", "]] redis.call('FLUSHALL') --", "{é}\n*", "summary"]
    for rewards, name in enumerate(names, 1):
        policy = cb.UCB([*names, "\0\ud800", -(10**30)])
        policy.update_many([name] * rewards, [1] * rewards)
        connect(name).sync(policy)
    for rewards, name in enumerate(names, 1):
        connect(name).sync(reader := cb.UCB([name]))
        assert (set(reader.arms), reader.counts[0]) == (set(policy.arms), rewards)


def test_damaged_foreign_and_newer_contents_are_refused(store):
    store.sync(policy := taught())
    sound = contents(store)
    summary = sound[b"summary"]
    for value, reason in [
        (summary[:-1] + bytes([summary[-1] ^ 1]), "damaged"),
        (b"someone else's data", "something else"),
        (summary[:7] + bytes([VERSION + 1]) + summary[8:], "upgrade cbandit"),
    ]:
        restore(store, sound | {b"summary": value})
        with pytest.raises(StoreError, match=reason):
            store.sync(policy)
    restore(store, sound)
    store.sync(policy)
    assert policy.rounds == 1


def test_bad_arguments(tmp_path, local):
    with pytest.raises(ValueError, match="in memory"):
        SQLiteStore(":memory:", "bandit")
    with pytest.raises(TypeError, match="must be a str"):
        SQLiteStore(tmp_path / "db", 7)
    with pytest.raises(TypeError, match="takes a policy"):
        local.sync(cb.UCB)
    with pytest.raises(ValueError, match="interval"):
        local.keep_synced(cb.UCB(2), 0)
    for client in "a URL", redis.asyncio.Redis(unix_socket_path=str(tmp_path / "unused")):
        with pytest.raises(TypeError, match="blocking client"):
            RedisStore(client, "bandit")


def test_sqlite_file_that_is_locked_or_foreign(tmp_path):
    store = SQLiteStore(tmp_path / "db", "bandit", timeout=0.02)
    store.sync(policy := taught())
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailableError, match="locked"):
            store.sync(taught(1, policy))
    store.sync(policy)
    assert rounds_in(store) == 2
    (tmp_path / "arms.csv").write_text("arm,reward\n" * 99)
    with pytest.raises(StoreUnavailableError, match="not a database"):
        SQLiteStore(tmp_path / "arms.csv", "bandit").sync(policy)


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be deleted")
def test_sqlite_file_that_is_deleted(tmp_path):
    store = SQLiteStore(tmp_path / "db", "bandit")
    store.sync(policy := taught())
    for path in tmp_path.iterdir():
        path.unlink()
    with pytest.raises(StoreResetError):
        store.sync(policy)


def test_redis_outage_loses_nothing(server):
    store = RedisStore(server.client(decode_responses=True), "outage")
    store.sync(policy := taught())
    server.kill()
    try:
        with pytest.raises(StoreUnavailableError):
            store.sync(taught(1, policy))
        policy.update(policy.select(), 1.0)
    finally:
        server.start()
    store.sync(policy)
    assert rounds_in(store) == 3


@pytest.mark.parametrize("client_retries", [0, 1])
def test_redis_write_whose_reply_is_lost_counts_once(server, monkeypatch, client_retries):
    retry = Retry(NoBackoff(), client_retries)
    client = server.client(retry=retry, retry_on_error=[redis.ConnectionError])  # for redis-py 5
    store, parse, lost = RedisStore(client, f"lost {client_retries}"), client.parse_response, []

    def lose_first_write(*arguments, **options):
        reply = parse(*arguments, **options)
        if reply == 1 and not lost:
            lost.append(reply)
            raise redis.ConnectionError("the reply was lost")
        return reply

    monkeypatch.setattr(client, "parse_response", lose_first_write)
    policy = taught()
    if not client_retries:
        with pytest.raises(StoreUnavailableError):
            store.sync(policy)
    store.sync(policy)
    store.sync(taught(1, policy))
    assert lost
    assert policy.rounds == rounds_in(store) == 2


def race(server, name, policy, meanwhile):
    """Sync, with meanwhile() between the read and the write. Returns the number of commands."""
    client, commands = server.client(), []
    execute = client.execute_command

    def intercept(*arguments, **options):
        commands.append(arguments)
        if len(commands) == 2:
            meanwhile()
        return execute(*arguments, **options)

    client.execute_command = intercept
    RedisStore(client, name).sync(policy)
    return len(commands)


def test_redis_worker_that_loses_a_race_does_not_try_again(server):
    store, loser = RedisStore(server.client(), "race"), taught(10)
    for lap in range(1, 4):
        assert race(server, "race", loser, lambda: store.sync(taught())) == 2
        assert contents(store)[b"queue"]
        assert rounds_in(store) == 11 * lap
        assert not contents(store)[b"queue"]
        taught(10, loser)


def test_redis_race_between_unlike_founders(server):
    store, loser = RedisStore(server.client(), "founders"), taught(5, cb.Thompson(2))
    race(server, "founders", loser, lambda: store.sync(taught()))
    assert rounds_in(store) == 1
    with pytest.raises(MergeError):
        store.sync(loser)


def test_redis_key_deleted_during_a_sync(server):
    store = RedisStore(server.client(), "deleted")
    store.sync(policy := taught())
    with pytest.raises(StoreUnavailableError, match="deleted"):
        race(server, "deleted", taught(1, policy), lambda: restore(store, {}))
    assert not contents(store)


@needs_fork
def test_sync_from_a_signal_handler_during_a_sync_does_not_hang(tmp_path):
    class Interrupted(SQLiteStore):
        def _exchange(self, exchange):
            with pytest.raises(StoreUnavailableError, match="signal handler"):
                self.sync(policy)
            return super()._exchange(exchange)

    def work():
        Interrupted(tmp_path / "db", "bandit").sync(policy)
        SQLiteStore(tmp_path / "db", "bandit").sync(other := cb.UCB(2))
        return other.rounds

    policy = cb.UCB(2)
    policy.update(0, 1.0)
    assert in_child(work, 10) == 1
