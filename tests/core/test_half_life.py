"""Evidence that ages by the clock, and rewards that give their time."""

import pickle
import time
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import DISCOUNTING, POLICIES, column, each, play, polars_column, state_of, wait_until

import cbandit as cb

DAY = 86_400
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
T = NOON.timestamp()  # A step of a half-life of one day starts here.
each_ageing = each(DISCOUNTING)


def pinned(make=cb.Thompson, arms=2, time=T, half_life=DAY, **settings):
    policy = make(arms, half_life=half_life, **settings)
    policy.set_time(time)
    return policy


def history(seed, n=300):
    world = np.random.default_rng(seed)
    return world.integers(3, size=n), world.random(n), np.sort(world.uniform(T, T + 5 * DAY, n))


@each_ageing
def test_a_reward_weighs_two_to_the_minus_its_age(make):
    arms, rewards, times = history(0)
    policy = pinned(make, 3)
    for arm, reward, moment in zip(arms, rewards, times, strict=True):
        policy.set_time(moment)
        policy.update(arm, reward)
    policy.set_time(now := T + 6 * DAY)
    weights = 2.0 ** ((times - now) / DAY)
    counts = np.bincount(arms, weights)
    assert policy.counts == pytest.approx(counts, rel=2 ** (1 / 64) - 1)
    assert policy.means == pytest.approx(np.bincount(arms, weights * rewards) / counts, rel=2e-3)
    assert policy.rounds == 300


@each([name for name in DISCOUNTING if name not in ("commit", "gittins")])
def test_between_steps_it_is_the_policy_with_those_totals(make):
    """Gittins also depends on when it last fitted its prior, and is tested below."""
    arms, rewards, times = history(1, 3000)
    policy, plain = pinned(make, 3, T + 5 * DAY), make(3)
    policy.update_many(arms, rewards, at=times)
    plain.update_many(arms, rewards)
    weights = 2.0 ** (np.floor((times - T) / DAY * 64) / 64 - 5)
    plain.set_totals(range(3), *(np.bincount(arms, weights * rewards**k) for k in range(3)))
    assert policy.counts == pytest.approx(plain.counts, rel=1e-12)
    if not isinstance(policy, cb.EpsilonGreedy | cb.EpsilonFirst):  # They go by `rounds`.
        assert policy.probabilities() == pytest.approx(plain.probabilities(), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_late_rewards_revisions_and_backfills_weigh_as_if_on_time(seed):
    arms, rewards, times = history(seed)
    prompt = pinned(cb.GaussianThompson, 3)
    for arm, reward, moment in zip(arms, rewards, times, strict=True):
        prompt.set_time(moment)
        prompt.update(arm, reward)
    prompt.set_time(now := T + 7 * DAY)
    order = np.random.default_rng(seed).permutation(len(arms))
    single, batch, revised, added, replaced = (pinned(type(prompt), 3, now) for _ in range(5))
    batch.update_many(arms[order], rewards[order], at=times[order])
    revised.update_many(arms, np.full(len(arms), 9.0), at=times)
    for row in order:
        single.update(arms[row], rewards[row], at=times[row])
        revised.revise(arms[row], 9.0, rewards[row], at=times[row])
    added.add_totals(arms, np.ones(len(arms)), rewards, rewards**2, at=times)
    replaced.update(0, 5.0)
    replaced.set_totals(arms, np.ones(len(arms)), rewards, rewards**2, at=times)
    for policy in single, batch, revised, added, replaced:
        assert policy.rounds == 300
        assert policy.counts == pytest.approx(prompt.counts, rel=1e-10)
        assert policy.means == pytest.approx(prompt.means, rel=1e-10)
        assert column(policy, "spread") == pytest.approx(column(prompt, "spread"), rel=1e-9)


@pytest.mark.parametrize("half_life", [None, 2 * DAY])
def test_a_nightly_job_may_run_twice(half_life):
    days = [date(2026, 3, day) for day in (1, 1, 3, 3)]
    policy = pinned(cb.Gittins, 3, date(2026, 3, 3), half_life)
    policy.update(2, 1.0)
    rows = [0, 1, 0, 1], [100, 200, 10, 20], [10, 10, 4, 4]
    policy.set_totals(*rows, at=days)
    once = policy.to_bytes()
    policy.set_totals(*rows, at=days)
    assert policy.to_bytes() == once
    assert policy.counts.tolist() == ([60, 120, 1] if half_life else [110, 220, 1])
    with pytest.raises(ValueError, match="row 2 repeats an arm and its time"):
        policy.set_totals(*rows, at=days[0])


@each_ageing
def test_steps_leave_every_shortcut_exact(make):
    """A copy has no caches, and must make the same choices."""
    policy, world = pinned(make, 70, half_life=6400, seed=0), np.random.default_rng(0)
    means = np.linspace(0.1, 0.9, 70)
    for step in range(3000):
        policy.set_time(T + step)
        twin = policy.copy() if step % 7 == 0 else None
        arm = policy.select()
        assert twin is None or twin.select() == arm
        policy.update(arm, world.random() < means[arm], at=T + step - 900 * (step % 50 == 0))


def test_it_ages_with_no_traffic_and_in_a_file():
    policy = pinned(time=time.time() - 3 * DAY)
    policy.update_many([0] * 800, np.ones(800))
    for loaded in cb.from_bytes(policy.to_bytes()), pickle.loads(pickle.dumps(policy)):
        assert loaded.counts[0] == pytest.approx(100, rel=0.03)
    assert policy.copy().counts[0] == 800
    policy.set_time(None)
    assert policy.counts[0] == pytest.approx(100, rel=0.03)


def test_the_system_clock_ages_a_policy_that_only_selects():
    policy = cb.UCB(2, alpha=0.1, half_life=timedelta(milliseconds=20))
    policy.add_totals([0, 1], [1e6, 1e6], [9e5, 1e5])
    wait_until(lambda: policy.select() == 1)
    assert policy.counts.max() < 1e6


@each_ageing
def test_a_seeded_policy_goes_on_identically_after_loading(make):
    play(policy := pinned(make, 3, seed=0), 300)
    policy.set_time(T + DAY / 3)
    loaded = cb.from_bytes(policy.to_bytes())
    for either in policy, loaded:
        either.set_time(T + DAY)
        play(either, 300)
    assert state_of(loaded) == state_of(policy)


@each([name for name in DISCOUNTING if name not in ("first", "commit")])
@pytest.mark.parametrize("days", [365, 1000, 1e6])
def test_after_long_idleness_it_learns_afresh(make, days):
    play(policy := pinned(make, seed=0), 1000, [0.9, 0.1])
    policy.set_time(T + days * DAY)
    assert policy.counts.max() < 1e-100
    assert policy.probabilities().sum() == pytest.approx(1)
    play(policy, 2000, [0.1, 0.9])
    assert policy.counts[1] > 1500
    assert cb.from_bytes(policy.to_bytes()).rounds == 3000


def test_gaussian_thompson_learns_with_a_short_memory_for_many_arms():
    policy, world = (
        pinned(cb.GaussianThompson, 200, half_life=300, seed=0),
        np.random.default_rng(0),
    )
    means, earned = np.linspace(0, 1, 200), 0.0
    for step in range(20_000):
        policy.set_time(T + step)
        earned += means[arm := policy.select()]
        policy.update(arm, means[arm] + world.normal(0, 0.3))
    assert earned / 20_000 > 0.8


@pytest.mark.parametrize("back", [5, 3600, 10 * DAY, T])
def test_a_clock_that_steps_back_and_is_set_right(back):
    (policy := pinned()).update_many([0] * 8, np.ones(8))
    policy.set_time(T - back)
    policy.update(1, 1.0)
    assert policy.counts.tolist() == [8, 1]
    policy.set_time(T + DAY)
    assert policy.counts.tolist() == [4, 0.5]


def test_ageing_goes_on_after_a_clock_that_was_ahead_is_set_right():
    (policy := pinned(time=T + 365 * DAY)).update_many([0] * 8, np.ones(8))
    policy.set_time(T)
    policy.set_time(T + DAY)
    assert policy.counts[0] == 4
    policy.set_time(T + 300 * DAY)
    assert policy.counts[0] == 8 * 2.0**-300


KOLKATA = timezone(timedelta(hours=5.5))
YESTERDAY = NOON - timedelta(days=1)


@pytest.mark.parametrize(
    "at",
    [
        T - DAY,
        int(T - DAY),
        np.int64(T - DAY),
        Decimal(int(T - DAY)),
        YESTERDAY,
        YESTERDAY.astimezone(KOLKATA),
        YESTERDAY.replace(tzinfo=None),
        pd.Timestamp(YESTERDAY).tz_convert("America/New_York"),
        np.datetime64("2026-03-03T12"),
        np.datetime64("2026-03-03T12:00:00.000000000"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("as_column", [None, list, np.array, pd.Series, pa.array, polars_column])
def test_every_kind_of_time(at, as_column, monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    policy = pinned()
    if as_column is None:
        policy.update(0, 1.0, at=at)
        policy.update_many([0], [1.0], at=at)
    elif as_column in (pa.array, polars_column) and isinstance(at, np.datetime64):
        policy.update_many([0, 0], [1, 1], at=as_column(np.array([at, at], "M8[us]")))
    else:
        policy.update_many([0, 0], [1, 1], at=as_column([at, at]))
    assert policy.counts[0] == 1


@pytest.mark.parametrize("as_column", [list, np.array, pd.Series, pa.array, polars_column])
def test_a_date_is_its_midnight_in_utc(as_column):
    policy = pinned(half_life=DAY / 2)
    policy.add_totals([0, 1], [8, 8], [1, 1], at=as_column([date(2026, 3, 4), date(2026, 3, 3)]))
    assert policy.counts.tolist() == [4, 1]


@each([name for name in POLICIES if name != "hedge"])
@pytest.mark.parametrize(
    ("at", "reason"),
    [
        (time.time() * 1000, "future.*Milliseconds"),
        (datetime.now(UTC) + timedelta(days=2), "future"),
        (20260304, "30 years ago"),
        (np.nan, "missing"),
        (pd.NaT, "missing"),
        (np.datetime64("NaT", "s"), "missing"),
        ("2026-03-04", "must be Unix seconds"),
        (timedelta(1), "must be Unix seconds"),
    ],
    ids=["ms", "future", "digits", "nan", "NaT", "NaT64", "text", "timedelta"],
)
def test_a_bad_time_is_named_and_changes_nothing(make, at, reason):
    (policy := make(2)).update(0, 0.0, 0.5)
    before = state_of(policy)
    for call in (
        lambda: policy.update(0, 1.0, 0.5, at=at),
        lambda: policy.revise(0, 0.0, 1.0, 0.5, at=at),
        lambda: policy.update_many([0, 1], [1, 1], 0.5, at=[time.time(), at]),
    ):
        with pytest.raises((ValueError, TypeError), match=reason):
            call()
    assert state_of(policy) == before


@pytest.mark.parametrize("as_column", [list, pd.Series, pa.array, polars_column])
def test_a_null_time_is_refused_by_its_row(as_column):
    for first in NOON, NOON.date(), T:
        with pytest.raises(ValueError, match="row 1 of at is missing"):
            pinned().update_many([0, 0], [1, 1], at=as_column([first, None]))


def test_bad_settings():
    class Learner(cb.Policy):
        weigh = learn = print

    for half_life in 0, -1, np.nan, np.inf, timedelta(0):
        with pytest.raises(ValueError, match="half_life"):
            cb.UCB(2, half_life=half_life)
    with pytest.raises(TypeError, match="timedelta"):
        cb.UCB(2, half_life="3d")
    with pytest.raises(ValueError, match="not both"):
        cb.UCB(2, half_life=DAY, discount=0.9)
    with pytest.raises(TypeError, match="learns more"):
        Learner(2, half_life=DAY)
    with pytest.raises(ValueError, match="Unix seconds"):
        pinned(time=T * 1000)
    with pytest.raises(ValueError, match="3 rows where 2"):
        pinned().update_many([0, 1], [1, 1], at=[T] * 3)
    with pytest.raises(ValueError, match="float32"):
        pinned().update_many([0], [1], at=np.float32([T]))
    assert cb.UCB(2, half_life=np.timedelta64(2, "D")).settings["half_life"] == 2 * DAY


def test_analysis_refuses_what_it_would_get_wrong():
    with pytest.raises(ValueError, match="half_life"):
        cb.winner(pinned())
    with pytest.raises(ValueError, match="no times"):
        cb.replay(pinned(), [0, 1], [1, 0], [0.5, 0.5])


def test_labelled_times_go_with_their_rows():
    table = pd.DataFrame({"views": [8, 16], "clicks": [1, 1], "day": [NOON, YESTERDAY]}, ["b", "a"])
    policy = pinned(arms=["a", "b"])
    policy.set_totals(["a", "b"], table.views, table.clicks, at=table.day)
    assert policy.counts.tolist() == [8, 8]
    with pytest.raises(ValueError, match="labels to both"):
        policy.set_totals(["a", "b"], table.views, table.clicks, at=[NOON, YESTERDAY])


def test_the_rows_of_a_group_by():
    log = pd.DataFrame({"arm": [*"abab"], "day": [NOON, NOON, YESTERDAY, YESTERDAY], "click": 1})
    grouped, policy = log.groupby(["arm", "day"]).click.agg(["size", "sum"]), pinned(arms=[*"ab"])
    arms, days = map(grouped.index.get_level_values, ("arm", "day"))
    policy.add_totals(arms, grouped["size"], grouped["sum"], at=days)
    rows = grouped.reset_index().sample(frac=1, random_state=0)
    policy.add_totals(rows.arm, rows["size"], rows["sum"], at=rows.day)
    assert policy.counts.tolist() == [3, 3]
