"""Zeros that may yet be revised."""

from collections import defaultdict

import numpy as np
import pytest
from support import DISCOUNTING, column, each, state_of

import cbandit as cb

DAY = 86_400


def with_lag(make=cb.Thompson, arms=3, lag=DAY, **settings):
    """At the time 0, when its last arm has had one click, which came this late."""
    policy = make(arms, **settings)
    policy.set_time(-lag)
    policy.update(arms - 1, 0.0)
    policy.set_time(0)
    policy.revise(arms - 1, 0.0, 1.0, at=-lag)
    return policy


def test_the_lag_is_the_mean_age_of_revisions():
    policy = cb.Thompson(2)
    policy.set_time(10**9)
    policy.update_many([0] * 200, np.zeros(200))
    policy.revise(0, 0.0, 1.0)
    policy.revise(0, 1.0, 0.5, at=10**9 - 5000)
    assert policy.lag is None
    for age in [60, 180] * 50:
        policy.revise(0, 0.0, 1.0, at=10**9 - age)
    assert policy.lag == 120
    policy.revise(0, 0.0, 1.0, at=0)
    for _ in range(50):
        policy.revise(0, 0.0, 1.0, at=10**9 - 5 * DAY)
    assert policy.lag == 120


@pytest.mark.parametrize("half_life", [None, 3 * DAY])
@pytest.mark.parametrize("days", [0.5, 1, 3])
def test_it_decides_on_the_pulls_that_have_had_time(half_life, days):
    policy = with_lag(half_life=half_life)
    policy.update_many([0] * 1000, np.zeros(1000))
    policy.update_many([1] * 500, np.zeros(500), at=-DAY)
    policy.set_time(days * DAY)
    for _ in range(20):
        policy.revise(0, 0.0, 1.0, at=(days - 1) * DAY)
    ages = np.array([days, days + 1, days + 1])
    kept = 2 ** (-ages / 3) if half_life else np.ones(3)
    clicks = np.array([20 * (2 ** (-1 / 3) if half_life else 1), 0, kept[2]])
    pulls = kept * [1000, 500, 1] * np.append(1 - np.exp(-ages[:2]), 1)
    plain = cb.Thompson(3)
    plain.set_totals(range(3), pulls, clicks)
    assert column(policy, "count") == pytest.approx(pulls, rel=0.012)
    assert policy.probabilities() == pytest.approx(plain.probabilities(), abs=0.003)


def test_users_see_what_was_recorded():
    policy = with_lag(cb.Gittins)
    policy.update_many([0] * 1000 + [1] * 10, np.zeros(1010))
    policy.select_many(3)
    policy.revise(0, 0.0, 1.0, at=0)
    policy.revise(1, 0.0, 1.0, at=0)
    policy.remove_arm(2)
    policy.set_time(1234.5)
    assert (policy.counts.tolist(), policy.means.tolist()) == ([1000, 10], [0.001, 0.1])
    assert (policy.rounds, policy.best_arm) == (1011, 1)
    assert policy.pending.sum() <= 3
    plain = cb.Gittins(2)
    plain.update_many([0] * 1000 + [1] * 10, [1] + [0] * 999 + [1] + [0] * 9)
    assert cb.intervals(policy)[0] == pytest.approx(cb.intervals(plain)[0], rel=1e-3)


@pytest.mark.parametrize("make", [cb.Thompson, cb.GaussianThompson, cb.EpsilonGreedy])
def test_enough_pulls_stay_for_the_clicks(make):
    policy = with_lag(make)
    policy.update_many([0] * 100, np.zeros(100))
    for _ in range(7):
        policy.revise(0, 0.0, 1.0, at=0)
    assert column(policy, "count")[0] == pytest.approx(7, abs=1e-4)
    with pytest.raises(ValueError, match="no reward"):
        policy.revise(1, 0.0, 1.0, at=0)


def test_in_the_end_it_is_the_policy_that_knew_all_along():
    world, policy, plain = np.random.default_rng(0), with_lag(cb.GaussianThompson), None
    plain = cb.GaussianThompson(3)
    plain.update(2, 1.0)
    for hour in range(300):
        policy.set_time(hour * 3600)
        arm, reward = hour % 3, world.exponential(50) * (world.random() < 0.3)
        policy.update(arm, 0.0)
        policy.revise(arm, 0.0, reward, at=(hour - 24) * 3600)
        plain.update(arm, reward)
    policy.set_time(100 * DAY)
    for name in "count", "total", "spread":
        assert column(policy, name) == pytest.approx(column(plain, name), rel=1e-9)
    assert policy.probabilities() == pytest.approx(plain.probabilities(), abs=1e-6)


def test_zeros_hide_only_the_share_of_clicks_that_come_late():
    policy = with_lag()
    policy.update_many([1] * 9, np.ones(9))
    policy.update_many([0] * 1000, np.zeros(1000))
    assert column(policy, "count")[0] == pytest.approx(900)


def test_old_history_does_not_count_as_prompt():
    policy = with_lag()
    policy.update_many([1] * 900, np.ones(900), at=-60 * DAY)
    policy.update_many([0] * 1000, np.zeros(1000))
    assert column(policy, "count")[0] == 0


def test_rewards_that_cancel_keep_their_spread():
    policy = with_lag(cb.GaussianThompson)
    policy.update_many([0] * 1000, np.zeros(1000))
    for reward in [100, -100] * 50:
        policy.revise(0, 0.0, reward, at=-DAY)
    policy.add_totals([1], [1000], [0], [1e7], at=0)
    policy.set_time(100 * DAY)
    assert column(policy, "spread")[:2] == pytest.approx([1e6, 1e7])


def test_totals_are_settled_unless_they_are_zeros_with_times():
    policy = with_lag()
    policy.add_totals([0], [500], [0])
    policy.add_totals([0, 1], [500, 1000], [10, 0], at=[0, -DAY])
    assert column(policy, "count")[:2] == pytest.approx([1000, 1000 * (1 - np.exp(-1))])
    policy.set_totals([1], [50], [5])
    assert column(policy, "count").tolist() == policy.counts.tolist() == [1000, 50, 1]


@each(DISCOUNTING)
@pytest.mark.parametrize("n_arms", [4, 80])
@pytest.mark.parametrize("half_life", [None, 2000])
def test_shortcuts_stay_exact_and_loading_changes_nothing(make, n_arms, half_life):
    policy, world = (
        with_lag(make, n_arms, 300, seed=0, half_life=half_life),
        np.random.default_rng(1),
    )
    means, due = np.linspace(0.05, 0.6, n_arms), defaultdict(list)
    for step in range(2500):
        policy.set_time(step)
        twin = policy.copy() if step % 5 == 0 else None
        if step % 250 == 0:
            (twin := cb.from_bytes(policy.to_bytes())).set_time(step)
            assert state_of(twin) == state_of(policy)
        arm = policy.select()
        assert twin is None or twin.select() == arm
        if step % 97:
            policy.update(arm, 0.0)
            if world.random() < means[arm]:
                due[step + int(world.exponential(300))].append((arm, step))
        for arm, shown in due.pop(step, ()):
            policy.revise(arm, 0.0, 1.0, at=shown)
    assert 0 <= policy.pending.min() <= policy.pending.sum() <= 26


def share_of_new_arm(make, rate, waits, seed):
    """20,000 visits a day, in batches. It joins a 5% arm on day 3, and has 14 days."""
    world, policy = np.random.default_rng(seed), make(1, seed=seed)
    rates, due, shares = np.array([0.05, rate]), defaultdict(list), []
    for step in range(17 * 48):
        policy.set_time(now := step * 1800)
        if step == 3 * 48:
            policy.add_arm(1)
        arms = policy.select_many(416)
        policy.update_many(arms, np.zeros(416))
        clicked = arms[world.random(416) < rates[arms]].tolist()
        for arm, wait in zip(clicked, waits(world, len(clicked)), strict=True):
            due[step + int(48 * wait)].append((arm, now))
        for arm, shown in due.pop(step, ()):
            policy.revise(arm, 0.0, 1.0, at=shown)
        shares.append(arms.mean())
    return np.mean(shares[3 * 48 :])


@pytest.mark.parametrize("make", [cb.Gittins, cb.KLUCB, cb.Thompson])
@pytest.mark.parametrize(
    "waits",
    [lambda world, n: world.exponential(1, n), lambda world, n: world.lognormal(-0.5, 1, n)],
    ids=["exponential", "log-normal"],
)
def test_a_new_arm_is_judged_fairly_with_clicks_a_day_late(make, waits):
    assert np.mean([share_of_new_arm(make, 0.06, waits, seed) for seed in range(12)]) >= 0.9
    assert np.mean([share_of_new_arm(make, 0.04, waits, seed) for seed in range(3)]) <= 0.15
