"""Half-lives and late clicks across workers."""

import time
from collections import defaultdict

import numpy as np
import pytest
from mishaps import contents, fail, interrupted, restore
from support import column, sync_all, taught

import cbandit as cb
from cbandit.stores import MergeError, StoreUnavailableError

DAY, YEAR = 86_400, 365 * 86_400
T = 20_000 * DAY


def pinned(time=T, make=cb.Thompson, arms=2, half_life=DAY, **settings):
    policy = make(arms, half_life=half_life, **settings)
    policy.set_time(time)
    return policy


def at(time, *policies):
    for policy in policies:
        policy.set_time(time)
    return policies


def counts_at(time, store):
    return at(time, store.load())[0].counts


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [cb.Gittins, cb.GaussianThompson, cb.UCB])
def test_workers_agree_with_one_policy_that_saw_everything(store, make, seed):
    """They also restart from files, lose replies, and fall idle for days."""
    world, now, shown = np.random.default_rng(seed), T, []
    whole, *workers = (pinned(T, make, 3) for _ in range(4))
    sync_all(store, *workers)
    for _ in range(600):
        now += world.exponential(600) + 3 * DAY * (world.random() < 0.01)
        at(now, whole, *workers)
        worker, action = workers[place := world.integers(3)], world.random()
        if action < 0.5:
            shown.append((world.integers(3), now - world.exponential(DAY) * (action < 0.1)))
            for policy in whole, worker:
                policy.update(shown[-1][0], 0.25, at=shown[-1][1])
        elif action < 0.7 and shown:
            arm, moment = shown.pop(world.integers(len(shown)))
            for policy in whole, worker:
                policy.revise(arm, 0.25, action, at=moment)
        elif action < 0.8:
            (workers[place],) = at(now, cb.from_bytes(worker.to_bytes()))
        elif action < 0.85:
            with pytest.raises(StoreUnavailableError), interrupted(store, after=fail):
                store.sync(worker)
        else:
            store.sync(worker)
    sync_all(store, *workers)
    for policy in *workers, *at(now, store.load()):
        assert policy.rounds == whole.rounds
        assert policy.counts == pytest.approx(whole.counts, rel=1e-9)
        assert policy.means == pytest.approx(whole.means, rel=1e-9)
        if make is not cb.UCB:
            assert column(policy, "spread") == pytest.approx(column(whole, "spread"), rel=1e-6)


def test_a_departed_workers_part_ages(store):
    store.sync(taught(800, pinned()))
    store.sync(later := pinned(T + 3 * DAY))
    assert later.counts[0] == counts_at(T + 3 * DAY, store)[0] == 100


def test_load_gives_it_as_it_is_now(local):
    local.sync(taught(800, pinned(time.time() - 2 * DAY)))
    assert local.load().counts[0] == pytest.approx(200, rel=0.03)


def test_a_refill_ages_too(local):
    sync_all(local, survivor := pinned(), taught(800, pinned()))
    restore(local, {})
    local.sync(taught(7, pinned(T + DAY / 2)))
    local.sync(*at(T + 1.5 * DAY, survivor))
    assert survivor.counts[0] == pytest.approx(800 / 2**1.5 + 3.5)


@pytest.mark.parametrize("half_life", [None, 4 * DAY])
def test_unsure_zeros_and_the_lag_are_shared(store, half_life):
    """One worker only shows, and another only hears of clicks."""
    world, due = np.random.default_rng(0), defaultdict(list)
    whole, shows, clicks = (pinned(T, cb.Gittins, 2, half_life) for _ in range(3))
    sync_all(store, shows, clicks)
    for hour in range(200):
        at(now := T + hour * 3600, whole, shows, clicks)
        arms = (world.random(200) < 0.5 * (hour > 180)).astype(int)
        for arm in arms[world.random(200) < 0.05].tolist():
            due[hour + int(world.exponential(12))].append((arm, now))
        for policy in whole, shows:
            policy.update_many(arms, np.zeros(200))
        for arm, moment in due.pop(hour, ()):
            for policy in whole, clicks:
                policy.revise(arm, 0.0, 1.0, at=moment)
        sync_all(store, clicks, shows)
    store.sync(new := pinned(now, cb.Gittins, 2, half_life))
    assert column(whole, "count")[1] < 0.6 * whole.counts[1]
    for policy in shows, clicks, new:
        assert policy.lag == pytest.approx(whole.lag)
        assert policy.counts == pytest.approx(whole.counts)
        for name in "count", "total", "spread":
            assert column(policy, name) == pytest.approx(column(whole, name), rel=0.005)


def test_a_policy_that_cannot_withhold_shares_with_one_that_does(local):
    learner, fixed = pinned(half_life=None), cb.Fixed(2)
    learner.update_many([0] * 100, np.zeros(100))
    learner.revise(0, 0.0, 1.0, at=T - DAY)
    learner.update_many([1] * 50, np.zeros(50))
    sync_all(local, learner, taught(5, fixed))
    assert fixed.counts.tolist() == learner.counts.tolist() == [105, 50]
    assert column(learner, "count").tolist() == [105, 0]


def test_workers_some_minutes_apart(local):
    whole, ahead, behind = pinned(), pinned(T + 600), pinned(T - 600)
    for minute in range(0, 3000, 5):
        for policy, skew in (whole, 0), (ahead, 600), (behind, -600):
            policy.set_time(T + 60 * minute + skew)
            taught(2 if policy is whole else 1, policy)
        sync_all(local, ahead, behind)
    assert [ahead.counts[0], behind.counts[0]] == pytest.approx([whole.counts[0]] * 2, rel=0.02)


@pytest.mark.parametrize("error", [2 * DAY, YEAR, 100 * YEAR, -2 * DAY, -T])
@pytest.mark.parametrize("founds", [False, True])
def test_one_wrong_clock_cannot_erase_a_store(store, error, founds):
    if founds:
        store.sync(pinned(T + error))
    store.sync(taught(6400, pinned()))
    wrong, expected = pinned(T + error), 6400.0
    for step in range(1, 9):
        now, expected = T + step * DAY / 4, expected / 2**0.25 + 3
        for _ in range(2):
            store.sync(taught(1, *at(now + error, wrong)))
        store.sync(right := taught(1, pinned(now)))
        assert right.counts[0] == pytest.approx(expected, rel=1e-3)


def test_a_clock_that_leaps_ahead_and_back_recovers_at_a_sync(local):
    sync_all(local, worker := taught(800, pinned()))
    local.sync(taught(1, *at(T + YEAR, worker)))
    assert worker.counts[0] == pytest.approx(1)
    local.sync(taught(1, *at(T + DAY / 64, worker)))
    assert worker.counts[0] == pytest.approx(800 / 2 ** (1 / 64) + 2, rel=1e-3)


def test_a_wrong_clock_that_leaps_again_and_again(local):
    local.sync(taught(800, pinned()))
    for night in range(10):
        local.sync(taught(1, pinned(T + YEAR + 2 * night * DAY)))
    local.sync(taught(1, pinned(T - YEAR)))
    local.sync(right := pinned(T + DAY / 2))
    assert right.counts[0] == pytest.approx(811 / 2**0.5)


def test_the_era_of_a_wrong_clock_goes_when_time_reaches_it(local):
    whole, right = pinned(), pinned()
    sync_all(local, right, taught(1, pinned(T + 5 * DAY)))
    for hour in range(0, 8 * 24, 6):
        local.sync(taught(100, *at(T + hour * 3600, right)))
        taught(100, *at(T + hour * 3600, whole))
        assert right.counts[0] == pytest.approx(whole.counts[0], abs=1.01)


def test_a_wrong_clock_that_refills_a_store(local):
    sync_all(local, right := taught(800, pinned()), wrong := pinned(T + YEAR))
    restore(local, {})
    sync_all(local, wrong, taught(1, right))
    local.sync(new := pinned())
    assert right.counts[0] == new.counts[0] == 801


@pytest.mark.parametrize("syncs_meanwhile", [False, True])
def test_a_reader_whose_clock_leapt_and_came_back(local, syncs_meanwhile):
    sync_all(local, taught(800, pinned()), reader := pinned())
    assert at(T + YEAR, reader)[0].counts[0] < 1e-9
    if syncs_meanwhile:
        local.sync(reader)
    local.sync(*at(T, reader))
    assert reader.counts[0] == 800


def test_a_year_of_idleness_is_no_wrong_clock(local):
    first, second = taught(800, pinned()), pinned()
    sync_all(local, first, second)
    for year in 1, 2, 3:
        at(T + year * YEAR, first, second)
        sync_all(local, taught(5, first), second)
        assert [first.counts[0], second.counts[0]] == pytest.approx([5, 5])


@pytest.mark.parametrize(("old", "new"), [(None, DAY), (3 * DAY, DAY), (DAY, None)])
def test_a_stores_half_life_changes_only_on_request(local, old, new):
    local.sync(running := taught(800, pinned(half_life=old)))
    before, deployed = contents(local), pinned(half_life=new)
    with pytest.raises(MergeError, match=r"half-life.*rejoin=True"):
        local.sync(deployed)
    assert contents(local) == before
    local.sync(deployed, rejoin=True)
    at(T + DAY, running, deployed)
    sync_all(local, taught(1, deployed), taught(1, running))
    local.sync(restarted := pinned(T + DAY, half_life=new))
    assert deployed.counts[0] == restarted.counts[0] == pytest.approx(402 if new else 802)


def test_a_held_reward_keeps_its_time(local):
    first, second = pinned(), pinned()
    sync_all(local, first, second)
    first.add_arm("new")
    second.update("new", 1.0, at=T - DAY)
    second.update_many(["new", 0], [1, 1], at=T - 2 * DAY)
    sync_all(local, first, second)
    assert first.counts.tolist() == [0.25, 0, 0.75]


def test_warehouse_totals_by_day_count_once(local):
    for now in T, T + DAY:
        worker = pinned(now)
        worker.set_totals([0, 0], [80, 40], [8, 4], at=[T - DAY, T])
        local.sync(worker)
    assert worker.counts[0] == pytest.approx(40)
