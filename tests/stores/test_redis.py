"""Races, outages and failovers of a real server."""

import pytest
import redis
import redis.asyncio
from mishaps import contents, interrupted, restore
from redis.backoff import NoBackoff
from redis.retry import Retry
from support import taught

import cbandit as cb
from cbandit.stores import MergeError, RedisStore, StoreUnavailableError


@pytest.fixture
def connect(server, request):
    return lambda: RedisStore(server.client(), request.node.name)


def race(store, policy, meanwhile):
    """Sync, with meanwhile() between the read and the write. Returns the number of commands."""
    commands, execute = [], store.client.execute_command
    store.client.execute_command = lambda *x, **options: (
        commands.append(x) or execute(*x, **options)
    )
    with interrupted(store, midway=meanwhile):
        store.sync(policy)
    return len(commands)


def test_only_a_blocking_client_is_taken(tmp_path):
    for client in "a URL", redis.asyncio.Redis(unix_socket_path=str(tmp_path / "unused")):
        with pytest.raises(TypeError, match="blocking client"):
            RedisStore(client, "bandit")


def test_an_outage_loses_nothing(server):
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
    assert store.load().rounds == 3


@pytest.mark.parametrize(
    "kind", [redis.exceptions.RedisClusterException, type("Valkey", (Exception,), {})]
)
def test_errors_of_other_clients_are_store_errors(store, kind):
    def refuse(*_, **__):
        raise kind("no node answers")

    store.client.execute_command = refuse
    with pytest.raises(StoreUnavailableError, match="no node answers"):
        store.sync(taught())


@pytest.mark.parametrize("client_retries", [0, 1])
def test_a_write_whose_reply_is_lost_counts_once(server, monkeypatch, client_retries):
    retry = Retry(NoBackoff(), client_retries)
    client = server.client(retry=retry)
    store, parse, lost = RedisStore(client, f"lost {client_retries}"), client.parse_response, []

    def lose_first_write(*arguments, **options):
        reply = parse(*arguments, **options)
        if reply == [1] and not lost:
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
    assert policy.rounds == store.load().rounds == 2


def test_a_worker_that_loses_a_race_does_not_try_again(connect, store):
    store.sync(reader := cb.UCB(2))
    loser = cb.UCB(2)
    for lap in range(1, 4):
        assert race(connect(), taught(10, loser), lambda: store.sync(taught())) == 2
        assert store.load().rounds == 11 * lap
        assert b"parcels" in contents(store)
        store.sync(reader)
        assert reader.rounds == 11 * lap
        assert b"parcels" not in contents(store)


def test_a_race_between_unlike_founders(connect, store):
    loser = cb.Exp3(2)
    loser.update(0, 1.0, 0.5)
    race(connect(), loser, lambda: store.sync(taught()))
    with pytest.raises(MergeError, match="Exp3"):
        store.sync(loser)
    assert (type(store.load()), store.load().rounds) == (cb.UCB, 1)


def test_a_key_that_is_deleted_during_a_sync(connect, store):
    store.sync(policy := taught())
    with pytest.raises(StoreUnavailableError, match="emptied"):
        race(connect(), taught(1, policy), lambda: restore(store, {}))
    store.sync(policy)
    assert store.load().rounds == 2


def test_a_long_queue(connect, store):
    """Many new workers read the same summary, and then all but the first lose the race."""
    store.sync(taught())
    late, stale = connect(), []
    execute = late.client.execute_command

    def read_only_once(*command, **options):
        if len(command) > 5:
            return execute(*command, **options)
        stale[:] = stale or execute(*command, **options)
        return stale

    late.client.execute_command = read_only_once
    for _ in range(300):
        late.sync(taught())
    fields = contents(store)
    restore(store, fields | {b"parcels": fields[b"parcels"] * 20})  # Clients may send one twice.
    store.sync(policy := taught())
    assert policy.rounds == store.load().rounds == 302
    assert b"parcels" not in contents(store)


def test_a_failover_between_the_read_and_the_write(connect, store):
    """The new primary has the same summary, but another queue of another length."""
    first, second, third = taught(10), taught(100).copy(), taught(1000)
    race(connect(), second, lambda: store.sync(taught()))
    replica = contents(store)
    restore(store, {})
    race(connect(), first, lambda: restore(store, {k: replica[k] for k in (b"stamp", b"summary")}))
    race(connect(), third, lambda: restore(store, replica))
    assert store.load().rounds == 1111
    for worker in first, second, third, first:
        store.sync(worker)
    assert first.rounds == 1111


def test_any_number_of_bandits_take_two_round_trips(connect, store):
    policies = {key: taught(key % 3) for key in range(2500)}
    assert race(connect(), policies, list) == 2
    assert race(connect(), policies, list) == 1
    store.sync({2499: taught(5), 1000: taught(5)})
    assert race(connect(), policies, list) == 1
    assert (policies[2499].rounds, policies[1000].rounds) == (5, 6)
