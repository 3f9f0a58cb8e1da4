"""`winner` and `intervals` while all rates move together and the traffic shifts between arms."""

from pathlib import Path

import numpy as np
import pytest

import cbandit as cb
from cbandit.analysis.centring import effects_of
from cbandit.stores import SQLiteStore

DAYS = np.arange(28)
RATES = {
    "rise": 0.04 * 1.02**DAYS,
    "fall": 0.04 * 0.96**DAYS,
    "weekends": 0.04 * np.where(DAYS % 7 < 5, 1.0, 1.4),
}
# Two equal arms. The second has little traffic until the rate has doubled, and then most of it.
RAMP = [([0.9, 0.1], 0.04), ([0.9, 0.1], 0.04), ([0.2, 0.8], 0.08), ([0.2, 0.8], 0.08)]


def ramp(lift=1.0, visitors=10_000, seed=0):
    """Each day's arms and clicks."""
    rng = np.random.default_rng(seed)
    for shares, rate in RAMP:
        arms = rng.choice(2, visitors, p=shares)
        yield arms, (rng.random(visitors) < rate * np.where(arms, 1.0, lift)).astype(float)


def totals(arms, clicks):
    return [0, 1], np.bincount(arms), np.bincount(arms, clicks)


def one_by_one(policy, days, folder):
    for arms, clicks in days:
        for arm, click in zip(arms.tolist(), clicks.tolist(), strict=True):
            policy.update(arm, click)
    return policy


def in_one_batch(policy, days, folder):
    policy.update_many(*np.concatenate(days, axis=1).astype(int))
    return policy


def sorted_by_arm(policy, days, folder):
    for arms, clicks in days:
        policy.update_many(np.sort(arms), clicks[np.argsort(arms)])
    return policy


def daily_totals(policy, days, folder):
    for day in days:
        policy.add_totals(*totals(*day))
    return policy


def a_call_for_each_arm(policy, days, folder):
    for day in days:
        for arm, count, total in zip(*totals(*day), strict=True):
            policy.add_totals([arm], [count], [total])
    return policy


def dated_rows(policy, days, folder):
    rows = [(*row, t) for t, day in enumerate(days) for row in zip(*totals(*day), strict=True)]
    arms, counts, sums, times = zip(*sorted(rows), strict=True)
    for _ in range(2):
        policy.set_totals(
            arms, counts, sums, at=np.datetime64("2024-03-01") + np.array(times, "m8[D]")
        )
    return policy


def revised_overnight(policy, days, folder):
    for t, (arms, clicks) in enumerate(days):
        policy.set_time(86_400 * t)
        policy.update_many(arms, np.zeros(len(arms)))
        policy.set_time(86_400 * t + 3600)
        for arm in arms[clicks > 0].tolist():
            policy.revise(arm, 0.0, 1.0, at=86_400 * t)
    policy.set_time(86_400 * len(days))
    return policy


def saved_each_day(policy, days, folder):
    for day in days:
        policy.update_many(*day)
        policy = cb.from_bytes(policy.to_bytes())
    return policy


def through_a_store(policy, days, folder):
    workers = policy, type(policy)([1, 0])
    with SQLiteStore(folder / "store.db", "test") as store:
        for arms, clicks in days:
            for turn, rows in enumerate(np.array_split(np.arange(len(arms)), 6)):
                workers[turn % 2].update_many(arms[rows], clicks[rows])
                store.sync(workers[turn % 2])
        return store.load()


def revised_by_another_worker(policy, days, folder):
    handler = type(policy)(2)
    with SQLiteStore(folder / "store.db", "test") as store:
        for arms, clicks in days:
            policy.update_many(arms, np.zeros(len(arms)))
            store.sync(policy)
            store.sync(handler)
            for arm in arms[clicks > 0].tolist():
                handler.revise(arm, 0.0, 1.0)
            store.sync(handler)
        return store.load()


@pytest.mark.parametrize("make", [cb.Thompson, cb.Gittins])
@pytest.mark.parametrize(
    "teach",
    [
        one_by_one,
        in_one_batch,
        sorted_by_arm,
        daily_totals,
        a_call_for_each_arm,
        dated_rows,
        revised_overnight,
        saved_each_day,
        through_a_store,
        revised_by_another_worker,
    ],
)
def test_every_way_of_learning_sees_through_a_ramp(teach, make, tmp_path):
    days = list(ramp())
    policy = teach(make(2), days, tmp_path)
    pooled = cb.Fixed(2)
    pooled.set_totals([0, 1], policy.counts, policy.counts * policy.means)
    assert cb.winner(pooled, reward_range=(0, 1)) == 1  # Lifetime sums mislead.
    assert cb.winner(policy) is None
    assert all(low < 0.06 < high for low, high in cb.intervals(policy).values())

    # The difference is that of the Mantel-Haenszel estimate by day, to within a part of its error.
    counts, sums = np.array([totals(*day)[1:] for day in days]).transpose(1, 0, 2)
    weights = counts.prod(axis=1) / counts.sum(axis=1)
    gap = np.average(np.diff(sums / counts)[:, 0], weights=weights)
    effects = effects_of(policy)
    assert np.diff(effects.values)[0] == pytest.approx(gap, abs=0.001)
    assert 1 / effects.difference_variances(0, 1) == pytest.approx(weights.sum(), rel=0.05)

    (tmp_path / "better").mkdir()
    assert cb.winner(teach(make(2), list(ramp(lift=2.5)), tmp_path / "better")) == 0


def month(policy, rates, lifts, seed, newcomer=None):
    """The policy after each day of 20,000 visitors, split as it asked the night before."""
    rng = np.random.default_rng(seed)
    for day, rate in enumerate(rates):
        if day == 14 and newcomer is not None:
            policy.add_arm(newcomer)
        shares = np.array([*policy.allocation(200).values()])
        shown = rng.multinomial(20_000, shares / shares.sum())
        policy.add_totals(policy.arms, shown, rng.binomial(shown, rate * lifts[: len(shown)]))
        yield policy


@pytest.mark.parametrize("make", [cb.Thompson, cb.Gittins])
@pytest.mark.parametrize("trend", RATES)
def test_a_trend_seldom_crowns_one_of_equal_arms(make, trend):
    runs, crowned = 40, 0
    for seed in range(runs):
        looks = month(make(3, min_probability=0.02, seed=seed), RATES[trend], np.ones(3), seed)
        crowned += any(cb.winner(policy) is not None for policy in looks)
    assert crowned <= 0.05 * runs


def test_a_newcomer_gains_nothing_from_a_rise_or_from_meeting_worse_arms():
    runs, crowned, missed, lifts = 40, 0, 0, np.array([1, 1, 0.7, 0.7, 0.7, 1])
    for seed in range(runs):
        policy = cb.Thompson(5, min_probability=0.02, seed=seed)
        looks = month(policy, RATES["rise"], lifts, seed, newcomer=5)
        crowned += any([cb.winner(policy) is not None for policy in looks])
        low, high = np.transpose([*cb.intervals(policy).values()])
        means = RATES["rise"].mean() * lifts
        missed += ((means < low) | (high < means)).any()
    assert crowned <= 0.05 * runs and missed <= 0.05 * runs


def test_a_lift_of_a_tenth_is_found_in_two_weeks_of_an_even_split():
    days = []
    for seed in range(40):
        looks = month(cb.Thompson(3, min_probability=1 / 3), [0.03] * 40, np.r_[1, 1, 1.1], seed)
        days.append(next((day for day, p in enumerate(looks, 1) if cb.winner(p) == 2), 99))
    assert np.median(days) <= 14


def regression(rows, n_arms):
    """Weighted least squares with a term for each arm and each day: the arms' effects and their
    covariance, relative to arm 0."""
    days, arms, counts, sums = np.transpose(rows)
    design = np.c_[np.eye(n_arms)[arms][:, 1:], np.eye(days.max() + 1)[days]]
    covariance = np.linalg.inv(design.T @ (counts[:, None] * design))
    return (covariance @ design.T @ sums)[: n_arms - 1], covariance.diagonal()[: n_arms - 1]


@pytest.mark.parametrize("n_arms", [4, 9, 16])
def test_effects_are_least_squares_as_arms_come_and_go(n_arms):
    rng, labels, rows = np.random.default_rng(n_arms), [f"arm {i}" for i in range(n_arms)], []
    policy = cb.Thompson(labels[:-1])
    for day in range(9):
        present = np.arange(n_arms - (day < 3))
        present = present[present != 1] if day >= 6 else present
        policy.set_arms([labels[arm] for arm in present])
        counts = rng.integers(10, 3000, len(present))
        sums = rng.binomial(counts, 0.1 + 0.02 * day + 0.01 * present)
        policy.add_totals(policy.arms, counts, sums)
        rows += zip([day] * len(present), present, counts, sums, strict=True)
    gaps, variances = regression(rows, n_arms)
    effects, others = effects_of(policy), np.arange(1, n_arms - 1)
    assert effects.values[1:] - effects.values[0] == pytest.approx(gaps[1:], abs=1e-6)
    assert effects.difference_variances(0, others) == pytest.approx(variances[1:], rel=1e-4)


def test_many_arms_are_least_squares_while_their_shares_hold_still():
    rng, policy, rows = np.random.default_rng(0), cb.Thompson(40), []
    shares = rng.integers(10, 200, 40)
    for day in range(5):
        sums = rng.binomial(counts := shares * (day + 1), 0.1 + 0.05 * day)
        policy.add_totals(policy.arms, counts, sums)
        rows += zip([day] * 40, range(40), counts, sums, strict=True)
    (gaps, variances), effects = regression(rows, 40), effects_of(policy)
    assert effects.values[1:] - effects.values[0] == pytest.approx(gaps, abs=1e-6)
    assert effects.difference_variances(0, np.arange(1, 40)) == pytest.approx(variances, rel=1e-4)


def test_looks_saves_and_syncs_cut_no_period_short(tmp_path):
    arms, clicks = np.random.default_rng(0).integers(2, size=(2, 200))
    quiet, busy = cb.Thompson(2), cb.Thompson(2)
    quiet.update_many(arms, clicks)
    with SQLiteStore(tmp_path / "store.db", "test") as store:
        for arm, click in zip(arms.tolist(), clicks.tolist(), strict=True):
            busy.update(arm, click)
            cb.winner(busy), busy.to_bytes(), store.sync(busy)
        for policy in busy, store.load():
            for name, cells in quiet._periods()[0].items():
                assert policy._periods()[0][name] == pytest.approx(cells, abs=1e-9)


def test_a_reset_store_forgets_its_periods(tmp_path):
    policy = cb.Thompson(2)
    with SQLiteStore(tmp_path / "store.db", "test") as store:
        store.sync(in_one_batch(policy, list(ramp(lift=2.5)), tmp_path))
        store.reset()
        store.sync(policy)
        store.sync(daily_totals(policy, list(ramp()), tmp_path))
    fresh = daily_totals(cb.Thompson(2), list(ramp()), tmp_path)
    assert effects_of(policy).values == pytest.approx(effects_of(fresh).values, abs=1e-6)


@pytest.mark.parametrize("ask", [cb.intervals, cb.winner])
def test_an_adaptive_policy_with_no_history_points_to_report(ask):
    lifetime, partly = cb.Thompson(2), cb.Thompson(2)
    lifetime.set_totals([0, 1], [5000, 5000], [100, 300])
    partly.add_totals([0, 1], [5000, 5000], [100, 300])
    partly.set_totals([1], [6000], [350], at=np.datetime64("2024-03-01"))
    released = cb.load(Path(__file__).parents[1] / "fixtures/version-1/Thompson.cbandit")
    for policy in lifetime, partly, released, cb.from_bytes(lifetime.to_bytes()):
        with pytest.raises(ValueError, match=r"how its traffic shifted.*cbandit\.report"):
            ask(policy)
    crowd = cb.Thompson(10_001)
    crowd.update_many([0, 1], [0, 1])
    with pytest.raises(ValueError, match=r"over 10,000 arms.*cbandit\.report"):
        ask(crowd)


def test_lifetime_sums_serve_a_fixed_split_or_as_a_start():
    for policy in cb.Fixed(2), cb.Thompson(2, min_probability=0.5):
        policy.set_totals([0, 1], [5000, 5000], [100, 300])
        assert cb.winner(policy, reward_range=(0, 1)) == 1
    policy = cb.Thompson(2)
    policy.set_totals([0, 1], [5000, 5000], [100, 300])
    policy.add_totals([0, 1], [6000, 6000], [120, 360])
    assert cb.winner(policy) == 1


def test_arms_that_were_never_shown_together_are_not_compared():
    policy = cb.Thompson(["before", "after"])
    for arm, clicks in [("before", 40)] * 30 + [("after", 60)] * 30:
        policy.add_totals([arm], [1000], [clicks])
    with pytest.warns(UserWarning, match="'after' .* 'before' came at different times"):
        assert cb.winner(policy) is None


@pytest.mark.parametrize("lift", [0, 0.3])
@pytest.mark.parametrize("form", ["a table of days", "sorted rows", "shuffled rows"])
def test_a_ramp_in_one_call(form, lift):
    rng, days, policy = np.random.default_rng(0), np.repeat(np.arange(14), 10_000), cb.Thompson(2)
    arms = (rng.random(len(days)) < np.where(days < 7, 0.1, 0.5)) * 1
    clicks = rng.random(len(days)) < 0.03 * 1.1**days * (1 + lift * arms)
    if form == "a table of days":
        cells = 2 * days + arms
        policy.add_totals([0, 1] * 14, np.bincount(cells), np.bincount(cells, clicks))
    else:
        order = np.lexsort((clicks, arms)) if form == "sorted rows" else rng.permutation(len(days))
        policy.update_many(arms[order], clicks[order], at=1.7e9 + 86_400 * days[order])
    assert policy.means == pytest.approx([clicks[arms == arm].mean() for arm in (0, 1)])
    assert policy.rounds == len(days) and cb.winner(policy) == (1 if lift else None)


def test_an_arm_that_sells_seldom_but_dear_does_not_lose_early():
    false_winners = 0
    for seed in range(60):
        rng, policy = np.random.default_rng(seed), cb.GaussianThompson(2)
        for _ in range(12):
            arms = np.arange(500) % 2
            sold = rng.random(500) < np.where(arms, 0.002, 0.04)
            policy.update_many(arms, sold * np.where(arms, 20, 1) * rng.uniform(5, 15, 500))
            if cb.winner(policy) is not None:
                false_winners += 1
                break
    assert false_winners <= 3
