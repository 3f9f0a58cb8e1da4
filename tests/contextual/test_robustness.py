"""AutoLinear on raw features: units, offsets, degenerate columns, wild values and long runs."""

import numpy as np
import pytest
from contextual.cases import ARMS, CATALOGUE, batch, cases, each_policy, teach

import cbandit as cb

SLOPES = np.array([[1.0, 0.0], [-1.0, 0.5], [0.0, -1.0]])


def log(n, seed=0):
    rng = np.random.default_rng(seed)
    arms, x = rng.integers(3, size=n), rng.normal(size=(n, 2))
    return arms, (SLOPES[arms] * x).sum(1) + rng.normal(0, 0.3, n), x


def error(policy, widen=lambda x: x):
    x = log(200, seed=9)[2]
    return np.sqrt(np.mean((policy.expected_many(widen(x)) - x @ SLOPES.T) ** 2))


@cases(policies=[cb.AutoLinear])
@pytest.mark.parametrize(
    ("unit", "offset", "reward_unit", "reward_offset"),
    [(1e-9, 0, 1e9, 0), (-1e12, 1e13, 1e-9, 1e-8), (3600, 1.8e9, 1, -1e6)],
)
def test_units_and_offsets_change_no_choice(case, unit, offset, reward_unit, reward_offset):
    def convert(values, name):
        values = values.copy()
        values[name] = values[name] * unit + offset
        return values

    policy = case.make()
    if case.shape == "attributes":
        items = {arm: convert(CATALOGUE[arm], "price") for arm in ARMS}
        other = cb.AutoLinear(items, case.context, seed=1)
    else:
        other = policy.copy()
    for arm, reward, visitor in zip(*case.log(300), strict=True):
        converted = convert(visitor, 0 if case.shape == "plain" else "age")
        assert other.probabilities(converted) == pytest.approx(
            policy.probabilities(visitor), abs=1e-6
        )
        policy.update(arm, reward, visitor)
        other.update(arm, reward * reward_unit + reward_offset, converted)
    expected = (other.expected(converted) - reward_offset) / reward_unit
    assert expected == pytest.approx(policy.expected(visitor), abs=1e-6)


@pytest.mark.parametrize("learn", [teach, batch])
@pytest.mark.parametrize(
    "extra",
    [
        lambda x: np.full((len(x), 2), [0, 1e9 + 0.1]),
        lambda x: np.column_stack([x[:, 0], 3 * x[:, 0] - x[:, 1] + 7]),
        lambda x: np.column_stack([1.8e9 + np.arange(len(x)), 1.8e18 + 1e9 * np.arange(len(x))]),
        lambda x: np.full((len(x), 2), np.nan),
    ],
    ids=["constant", "collinear", "timestamps", "missing"],
)
def test_useless_columns_do_no_harm(learn, extra):
    arms, rewards, x = log(2000)
    policy = learn(cb.AutoLinear(3, 4), arms, rewards, np.hstack([x, extra(x)]))
    assert error(policy, lambda x: np.hstack([x, extra(x)])) < 0.05


@pytest.mark.parametrize("learn", [teach, batch])
@pytest.mark.parametrize("wild", [1e4, -1e12, 1e300])
@pytest.mark.parametrize("row", [0, 1, 2, 10, 49, 50, 51, 55, 1000])
def test_one_wild_value_does_no_lasting_harm(learn, wild, row):
    arms, rewards, x = log(3000)
    x[row, 0] = wild
    assert error(learn(cb.AutoLinear(3, 2), arms, rewards, x)) < 0.12


@pytest.mark.parametrize("learn", [teach, batch])
def test_a_rare_flag_is_not_taken_for_a_wild_value(learn):
    flags = np.arange(6000) % 300 == 20
    rewards = 5 * flags + np.random.default_rng(0).normal(0, 0.3, 6000)
    policy = learn(cb.AutoLinear(1, 1), [0] * 6000, rewards, flags[:, None].astype(float))
    assert policy.expected_many([[0], [1]]).ravel() == pytest.approx([0, 5], abs=0.2)


@pytest.mark.parametrize("learn", [teach, batch])
@pytest.mark.parametrize("start", [1, 30, 200])
def test_a_timestamp_that_is_missing_at_first(learn, start):
    arms, rewards, x = log(4000)
    x[:start, 0] = np.nan
    assert error(learn(cb.AutoLinear(3, 2), arms, rewards, x + 1.8e9), lambda x: x + 1.8e9) < 0.06


@pytest.mark.parametrize("row", [0, 30, 500])
def test_one_wild_value_in_a_row_that_is_revised(row):
    arms, rewards, x = log(3000)
    x[row, 0], policy = 1e12, cb.AutoLinear(3, 2)
    teach(policy, arms, rewards * (np.arange(3000) != row), x)
    policy.revise(arms[row], 0.0, 1.0, x[row])
    assert error(policy) < 0.12


@pytest.mark.parametrize("learn", [teach, batch])
def test_a_feature_that_drifts_far_from_its_first_range(learn):
    arms, rewards, x = log(4000)
    x[:100] *= 1e-3
    rewards[:100] = np.random.default_rng(1).normal(0, 0.3, 100)
    assert error(learn(cb.AutoLinear(3, 2), arms, rewards, x)) < 0.12


def test_one_wild_attribute_does_no_harm():
    rng = np.random.default_rng(0)
    sizes, tastes, shown = rng.normal(size=50), rng.normal(size=4000), rng.integers(50, size=4000)
    listed, shown[0] = np.append(1e12, sizes[1:]), 0
    policy = cb.AutoLinear(50, {"taste": float}, attribute_values={"size": listed})
    teach(policy, shown, sizes[shown] * tastes + rng.normal(0, 0.3, 4000), tastes[:, None])
    assert np.corrcoef(policy.expected([1.0])[1:], sizes[1:])[0, 1] > 0.98


@cases()
@pytest.mark.parametrize("reward", [0.0, 7.0, -1e100])
def test_equal_rewards_leave_a_distribution(case, reward):
    arms, _, visitors = case.log(70)
    policy = teach(case.make(), arms, [reward] * 70, visitors)
    assert policy.probabilities_many(visitors[:5]).sum(1) == pytest.approx(1)
    assert np.isfinite(policy.expected_many(visitors[:5])).all()


def test_segments_borrow_from_each_other():
    """Against the towns' own means, and against one mean for all."""
    rng = np.random.default_rng(0)
    truth, towns = 2 + rng.normal(0, 0.5, 600), rng.permutation(np.arange(2400) % 600)
    rewards = truth[towns] + rng.normal(size=2400)
    policy = batch(cb.AutoLinear(1, {"town": range(600)}), [0] * 2400, rewards, {"town": towns})
    learned = policy.expected_many({"town": range(600)})[:, 0]
    rivals = np.bincount(towns, rewards) / 4, rewards.mean()
    assert np.var(learned - truth) < 0.6 * min(np.var(rival - truth) for rival in rivals)


def test_segments_take_room_in_proportion_to_their_number():
    assert len(cb.AutoLinear(4, {"town": range(2000), "age": float}).to_bytes()) < 300_000


@each_policy
def test_still_sound_after_many_updates(make, rounds=300_000):
    """Small batches are learned a step at a time, as single rewards are."""
    policy, rng = make(3, 5), np.random.default_rng(0)
    start = 1.8e9 if make is cb.AutoLinear else 0.0

    def widen(x):
        return np.column_stack([x, x.sum(1), np.ones(len(x)), start + rng.random(len(x))])

    for seed in range(rounds // 100_000):
        arms, rewards, x = log(100_000, seed + 10)
        x = widen(x)
        for rows in map(slice, range(0, 100_000, 10), range(10, 100_001, 10), strict=True):
            policy.update_many(arms[rows], rewards[rows], x[rows])
            policy.select(x[rows.start])
    assert error(policy, widen) < 3 / np.sqrt(rounds)
    x = log(200, seed=9)[2]
    assert policy.probabilities_many(widen(x))[range(200), (x @ SLOPES.T).argmax(1)].mean() > 0.98
