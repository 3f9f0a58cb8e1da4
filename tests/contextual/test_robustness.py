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


def slope_after(x, rewards, learn=batch):
    policy = learn(cb.AutoLinear(1, 1), [0] * len(x), rewards, np.reshape(x, (-1, 1)))
    return policy.coefficients()[0][0], policy.expected([0.0])[0]


@pytest.mark.parametrize("learn", [teach, batch])
@pytest.mark.parametrize("before", [0.0, np.nan])
@pytest.mark.parametrize("place", [0, 1, 2, 5])
def test_a_wild_value_among_the_first_of_a_late_column(learn, before, place):
    x = np.append(np.full(200, before), np.random.default_rng(place).normal(size=5000))
    rewards, x[200 + place] = np.nan_to_num(x), 1e9
    assert slope_after(x, rewards, learn)[0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_a_column_that_was_long_missing(seed):
    """The rows without it must stand at its average, or they would bend the line."""
    x = np.random.default_rng(seed).normal(size=40_000)
    rewards, x[:20_000] = x.copy(), np.nan
    assert slope_after(x, rewards) == pytest.approx((1, 0), abs=0.07)


def test_a_column_counts_soon_after_it_starts_to_vary():
    policy = batch(cb.AutoLinear(1, 1), [0] * 50_000, np.arange(50_000) % 2, np.zeros((50_000, 1)))
    x = np.random.default_rng(0).normal(size=(1000, 1))
    teach(policy, [0] * 1000, 0.5 + x[:, 0], x)
    assert policy.coefficients()[0][0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("first", [2, 37, 90])
def test_an_amount_that_is_rarely_above_zero(first):
    rng = np.random.default_rng(first)
    x = rng.uniform(1, 100, 200_000) * (rng.random(200_000) < 0.004)
    x[:101] = [0] * 100 + [first]
    assert slope_after(x, x / 50)[0] == pytest.approx(1 / 50, rel=0.1)


@pytest.mark.parametrize("rows", [slice(5000, 5007), slice(5000, None, 500)], ids=["burst", "rare"])
def test_wild_values_do_not_bear_each_other_out(rows):
    x = np.random.default_rng(0).normal(size=100_000)
    rewards, x[rows] = x.copy(), 1e9
    assert slope_after(x, rewards)[0] > 0.75


def test_a_wild_first_reward_that_is_revised():
    arms, rewards, x = log(3000)
    policy = teach(cb.AutoLinear(3, 2, seed=0), arms[:3], [1e7, *rewards[1:3]], x[:3])
    policy.revise(arms[0], 1e7, rewards[0], x[0])
    batch(policy, arms[3:], rewards[3:], x[3:])
    assert policy.probabilities([2, 0])[0] > 0.99


@pytest.mark.parametrize("usual", [0.0, None])
def test_a_wild_attribute_that_no_other_arm_has(usual):
    rng = np.random.default_rng(0)
    policy = cb.AutoLinear(20, 1, attributes=1, attribute_values=[[usual]] * 20)
    teach(policy, [0] * 100, rng.normal(size=100), rng.normal(size=(100, 1)))
    policy.add_arm(20, attributes=[1e9])
    teach(policy, [20] * 20, rng.normal(size=20), rng.normal(size=(20, 1)))
    sizes, arms, x = rng.normal(size=20), rng.integers(20, size=5000), rng.normal(size=5000)
    policy.set_arms(range(30, 50), attributes=sizes[:, None])
    policy.update_many(arms + 30, sizes[arms] * x, x[:, None])
    assert policy.expected([1.0]) == pytest.approx(sizes, abs=0.15)
