"""Workers that share a store agree with one policy that saw every row."""

from uuid import uuid4

import numpy as np
import pytest
from contextual.cases import (
    ARMS,
    CATALOGUE,
    NAMED,
    assert_same_model,
    batch,
    cases,
    each_policy,
    refitted,
    teach,
)
from contextual.dense import assert_solves
from mishaps import fail, interrupted, restore
from support import in_child, needs_fork, sync_all

import cbandit as cb
from cbandit.stores import MergeError, RedisStore, SQLiteStore, StoreUnavailableError

T, HOUR = 1.8e9, 3600.0


@pytest.fixture
def local(tmp_path):
    with SQLiteStore(tmp_path / "store.db", "bandit") as store:
        yield store


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    if request.param == "sqlite":
        return request.getfixturevalue("local")
    return RedisStore(request.getfixturevalue("server").client(), str(uuid4()))


def part(log, start, stop):
    return [column[start:stop] for column in log]


@cases()
@pytest.mark.parametrize("rows", [5, 70])
def test_workers_agree_with_a_solve_of_every_row(case, store, rows):
    log, workers = case.log(6 * rows), [case.make(seed=seed) for seed in range(3)]
    for turn, worker in enumerate(workers * 2):
        store.sync(teach(worker, *part(log, turn * rows, (turn + 1) * rows)))
    sync_all(store, *workers, newcomer := case.make())
    for policy in *workers, newcomer, store.load():
        assert (type(policy), policy.rounds) == (case.policy, 6 * rows)
        assert policy.settings == newcomer.settings
        assert_solves(case, policy, *log)
        assert_same_model(policy, batch(case.make(), *log), log[2][:5])


@cases(policies=[cb.AutoLinear])
def test_workers_with_different_origins(case, store):
    """Each worker's first timestamp and reward are its origin. One joins before it has any."""
    arms, rewards, visitors = case.log(600)
    name = 0 if case.shape == "plain" else "age"
    for visitor in visitors:
        visitor[name] = T + 60 * visitor[name]
    log, workers = (arms, rewards + 1e6, visitors), [case.make() for _ in range(3)]
    store.sync(workers[2])
    for turn, worker in enumerate(workers):
        teach(worker, *part(log, 100 * turn, 100 * turn + 100))
    workers[1] = cb.from_bytes(workers[1].to_bytes())
    for turn, worker in enumerate(workers, 3):
        store.sync(worker)
        teach(worker, *part(log, 100 * turn, 100 * turn + 100))
    sync_all(store, *workers)
    for policy in *workers, store.load():
        assert_same_model(policy, batch(case.make(), *log), visitors[:9], 1e-6)


@cases(policies=[cb.AutoLinear])
@pytest.mark.parametrize("mishap", ["lost request", "lost reply", "lost store", "busy worker"])
def test_mishaps_lose_no_row(case, store, mishap):
    log, first, second = case.log(240), case.make(), case.make()
    store.sync(teach(first, *part(log, 0, 60)))
    teach(second, *part(log, 60, 120))

    def learn():
        teach(second, *part(log, 120, 180))

    if mishap == "busy worker":
        with interrupted(store, midway=learn):
            store.sync(second)
    elif mishap == "lost store":
        store.sync(second)
        restore(store, {})
        learn()
    else:
        moment = {"midway" if mishap == "lost request" else "after": fail}
        with pytest.raises(StoreUnavailableError), interrupted(store, **moment):
            store.sync(second)
        learn()
    sync_all(store, teach(first, *part(log, 180, 240)), second)
    assert_solves(case, second, *log)


@cases(policies=[cb.AutoLinear])
def test_a_worker_that_loses_a_race_for_the_first_origin(case, server):
    log, name = case.log(180), str(uuid4())
    store, rival = (RedisStore(server.client(), name) for _ in range(2))
    loser, winner = teach(case.make(), *part(log, 0, 60)), teach(case.make(), *part(log, 60, 120))
    with interrupted(store, midway=lambda: rival.sync(winner)):
        store.sync(loser)
    sync_all(store, winner, teach(loser, *part(log, 120, 180)))
    assert_solves(case, winner, *log)


@cases(["named"])
def test_a_feature_that_one_worker_has_never_had(case, local):
    """The other's mean is far from the 0 that this one's sums are about."""
    (arms, rewards, visitors), blind, seeing = case.log(1000), case.make(), case.make()
    shift = T if case.policy is cb.AutoLinear else 0.0
    rows = [v | {"age": v["age"] + shift if i >= 100 else None} for i, v in enumerate(visitors)]
    log = arms, rewards, rows
    sync_all(local, teach(blind, *part(log, 0, 100)), teach(seeing, *part(log, 100, 1000)))
    slopes = [blind.coefficients()[arm]["age"] for arm in ARMS]
    assert slopes == pytest.approx([0.4 * CATALOGUE[arm]["price"] for arm in ARMS], abs=0.12)


@cases()
def test_revisions_and_half_lives_are_shared(case, local):
    arms, rewards, visitors = case.log(200)
    shows, hears = workers = [case.make(half_life=HOUR) for _ in range(2)]
    for hour in range(3):
        for worker in workers:
            worker.set_time(T + hour * HOUR)
        if hour == 0:
            shows.update_many(arms, rewards + 1, visitors)
        for row in range(200 * (hour == 1)):
            hears.revise(arms[row], rewards[row] + 1, rewards[row], visitors[row], at=T)
        sync_all(local, *workers)
    for worker in workers:
        assert_solves(case, worker, arms, rewards, visitors, weights=[0.25] * 200)


@cases()
def test_held_rewards_keep_their_contexts_and_attributes_travel(case, store):
    first, second, log = case.make(), case.make(), case.log(150, arms=(*ARMS, "new"))
    sync_all(store, first, second)
    first.add_arm("new", **case.settings("new"))
    teach(second, *part(log, 0, 70))
    second.update_many(*part(log, 70, 150))
    row = log[0].index("new")
    second.revise("new", log[1][row], 3.0, log[2][row])
    log[1][row] = 3.0
    sync_all(store, first, second)
    store.sync(first)
    for policy in first, second, store.load():
        assert (policy.arms, policy.rounds, policy.dropped) == ((*ARMS, "new"), 150, 0)
        assert policy.settings == first.settings
        assert_solves(case, policy, *log)


@cases()
def test_a_removed_arm_goes_from_every_worker(case, local):
    log, first, second, whole = case.log(300), case.make(), case.make(), case.make()
    sync_all(local, teach(first, *part(log, 0, 150)), teach(second, *part(log, 150, 300)))
    for policy in first, batch(whole, *log):
        policy.remove_arm("b")
    sync_all(local, first, second)
    for policy in second, local.load():
        assert_same_model(policy, refitted(whole), log[2][:9])


@cases()
def test_reset(case, store):
    first, second, log = case.trained(), case.trained(), case.log(100, seed=5)
    sync_all(store, first, second)
    store.reset()
    sync_all(store, first, second)
    assert second.rounds == 0
    assert_same_model(second, case.make(), log[2][:5])
    sync_all(store, teach(first, *part(log, 0, 40)), teach(second, *part(log, 40, 100)))
    assert_solves(case, first, *log)


@cases()
@pytest.mark.parametrize("rows", [10, 100])
def test_copies_count_their_inheritance_once(case, local, rows):
    log = case.log(3 * rows)
    parent = teach(case.make(), *part(log, 0, rows))
    child = teach(parent.copy(), *part(log, rows, 2 * rows))
    sync_all(local, child, teach(parent, *part(log, 2 * rows, None)))
    assert_solves(case, child, *log)


@needs_fork
@cases(["segments", "attributes"])
def test_forked_workers_count_their_inheritance_once(case, store):
    log = case.log(90)
    policy = teach(case.make(), *part(log, 0, 30))
    in_child(lambda: store.sync(teach(policy, *part(log, 30, 60))))
    store.sync(teach(policy, *part(log, 60, 90)))
    assert_solves(case, policy, *log)


@cases(["plain"], [cb.AutoLinear])
@pytest.mark.parametrize("before", ["nothing", "save", "copy", "sync"])
def test_a_wild_first_value_does_not_spoil_the_store(case, local, before):
    log, worker, other = case.log(2000), case.make(), case.make()
    worker.update("a", 0.0, [1e12, 0, 0])
    {
        "nothing": int,
        "save": worker.to_bytes,
        "copy": worker.copy,
        "sync": lambda: local.sync(worker),
    }[before]()
    sync_all(local, teach(worker, *part(log, 0, 1000)), teach(other, *part(log, 1000, 2000)))
    expected = batch(case.make(), *log).expected_many(log[2][:50])
    assert other.expected_many(log[2][:50]) == pytest.approx(expected, abs=0.1)


@each_policy
@pytest.mark.parametrize(
    "context",
    [
        5,
        dict(reversed(NAMED.items())),
        NAMED | {"country": ["FR", "DE", "IT"]},
        NAMED | {"visits": float},
        {"years": float, "country": NAMED["country"], "spend": float},
    ],
    ids=["plain", "reordered", "categories", "extra", "renamed"],
)
def test_another_declaration_is_refused(make, local, context):
    local.sync(batch(make(ARMS, NAMED), ["a"], [1.0], [[1, "DE", 2]]))
    with pytest.raises(MergeError, match="context"):
        local.sync(make(ARMS, context))
    assert local.load().settings == make(ARMS, NAMED).settings


@each_policy
def test_another_kind_of_policy_is_refused(make, store):
    store.sync(make(ARMS, NAMED))
    for other in cb.GaussianThompson(ARMS), make({arm: CATALOGUE[arm] for arm in ARMS}, NAMED):
        with pytest.raises(MergeError):
            store.sync(other)
    assert np.array_equal(store.load().counts, [0] * 4)
