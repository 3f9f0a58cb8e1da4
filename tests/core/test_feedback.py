"""Revisions, batches, totals, forgetting and the discount."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import BANDITS, COUNTING, DISCOUNTING, WEIGHTED, each, polars_column, state_of, trained

import cbandit as cb


def assert_same_beliefs(policy, other, tolerance=1e-8):
    np.testing.assert_allclose(policy.counts, other.counts, rtol=1e-10)
    np.testing.assert_allclose(policy.means, other.means, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(policy.probabilities(), other.probabilities(), atol=tolerance)


def history(rows, n_arms=4):
    world = np.random.default_rng(rows)
    arms = world.integers(n_arms, size=rows)
    return arms, 1.0 * (world.random(rows) < 0.2 + arms / (2 * n_arms)), world.uniform(0.1, 1, rows)


@each([name for name in BANDITS if name != "commit"])
def test_zero_then_revise_equals_the_click(make):
    direct, revised = make(4, seed=0), make(4, seed=0)
    arms, clicks, propensities = history(200)
    direct.update_many(arms, clicks, propensities)
    revised.update_many(arms, np.zeros(200), propensities)
    revised.probabilities()
    for arm, propensity in zip(arms[clicks > 0], propensities[clicks > 0], strict=True):
        revised.revise(arm, 0, 1, propensity)
    assert revised.rounds == 200
    assert_same_beliefs(direct, revised)


@each(["thompson", "ucb", "maillard", "gaussian", "exp3", "tsallis"])
def test_learning_from_clicks_that_come_later(make):
    policy, world = make(3, seed=0), np.random.default_rng(0)
    clicks = {}
    for t in range(5000):
        arm, propensity = policy.choose()
        policy.update(arm, 0, propensity)
        if world.random() < (0.1, 0.5, 0.2)[arm]:
            clicks[t + 10] = arm, 0, 1, propensity
        if t in clicks:
            policy.revise(*clicks[t])
    assert policy.counts[1] > 3500
    assert policy.means[1] == pytest.approx(0.5, abs=0.03)


def test_revising_what_was_never_recorded():
    policy = cb.Thompson(2)
    policy.update(0, 0)
    policy.revise(0, 0, 1)
    for arm in 0, 1:
        with pytest.raises(ValueError, match="no reward of 0"):
            policy.revise(arm, 0, 1)
    with pytest.raises(ValueError, match=r"choose\(\)"):
        trained(cb.Exp3).revise(0, 0, 1)


def test_revising_an_aged_reward_keeps_the_mean_in_range():
    policy = cb.Thompson(2, discount=0.5)
    policy.update_many([0, 1, 1], [0, 0, 0])
    policy.revise(0, 0, 1)
    assert policy.counts.tolist() == [0.25, 1.5]
    assert policy.means.tolist() == [1, 0]


@each(["greedy", "gaussian", "thompson"])
def test_revising_an_arms_only_reward_long_after_gives_the_new_reward(make):
    policy = make(2, discount=0.99)
    policy.update_many([0] + [1] * 2000, [0.25] + [0.5] * 2000)
    policy.revise(0, 0.25, 0.75)
    assert policy.means == pytest.approx([0.75, 0.5])


@each(BANDITS)
@pytest.mark.parametrize(("n_arms", "rows"), [(4, 5000), (300, 100)])
@pytest.mark.parametrize("selected", [0, 150])
def test_update_many_equals_one_by_one(make, n_arms, rows, selected):
    assert_batch_equals_rows(trained(make, n_arms, 2 * n_arms + 9), selected, rows)


@each(DISCOUNTING)
def test_update_many_equals_one_by_one_under_a_discount(make):
    assert_batch_equals_rows(trained(make, discount=0.9), 20, 5000)


def assert_batch_equals_rows(policy, selected, rows):
    policy.select_many(selected)
    twin = cb.from_bytes(policy.to_bytes())
    columns = history(rows, len(policy.arms))
    policy.update_many(*columns)
    for row in zip(*(column.tolist() for column in columns), strict=True):
        twin.update(*row)
    assert state_of(policy) == state_of(twin)
    assert (policy.select_many(50) == twin.select_many(50)).all()


def unaligned(values):
    raw = b"\0" + np.asarray(values, np.int64).tobytes()
    return np.frombuffer(raw, np.int64, offset=1)


COLUMNS = {
    "tuple": tuple,
    "iterator": iter,
    "pandas": lambda values: pd.Series(values, index=range(len(values), 0, -1)),
    "pandas-category": lambda values: pd.Series(values, dtype="category"),
    "pandas-nullable": lambda values: pd.Series(values).convert_dtypes(),
    "polars": polars_column,
    "arrow": pa.array,
    "arrow-chunked": lambda values: pa.chunked_array([values[:2], values[2:]]),
    "arrow-dictionary": lambda values: pa.array(values).dictionary_encode(),
    "numpy": np.array,
    "numpy-object": lambda values: np.array(values, object),
    "numpy-strided": lambda values: np.repeat(values, 3)[::3],
    "numpy-reversed": lambda values: np.array(values[::-1])[::-1],
}
NUMERIC_COLUMNS = {
    dtype: lambda values, dtype=dtype: np.array(values, dtype)
    for dtype in ["i1", "i2", "i4", "u1", "u2", "u4", "u8", ">i4", "f2", "f4", ">f8", "longdouble"]
} | {"unaligned": unaligned}


@pytest.mark.parametrize("kind", COLUMNS | NUMERIC_COLUMNS)
def test_kinds_of_column(kind):
    convert = (COLUMNS | NUMERIC_COLUMNS)[kind]
    for labels in [[0, 1, 2], [30, 10, 20]] + [["x", "y", "z"]] * (kind in COLUMNS):
        policy = cb.Thompson(labels)
        policy.update_many(convert([labels[i] for i in (2, 0, 2, 2)]), convert([1, 1, 0, 0]))
        assert policy.counts.tolist() == [1, 0, 3]
        np.testing.assert_array_equal(policy.means, [1, np.nan, 1 / 3])


@pytest.mark.parametrize("kind", [kind for kind in COLUMNS if kind != "arrow-dictionary"])
def test_missing_cell_is_named(kind):
    policy = cb.Thompson(2)
    for columns in ([0, 1, 1, 0], [1, 0, None, 1]), ([0, 1, None, 0], [1, 0, 0, 1]):
        with pytest.raises((TypeError, ValueError), match="row 2"):
            policy.update_many(*map(COLUMNS[kind], columns))
    assert policy.rounds == 0


def test_many_sparse_integer_labels():
    labels = np.random.default_rng(0).choice(10**15, 30_000, replace=False) - 10**14
    rows = np.random.default_rng(1).integers(30_000, size=50_000)
    policy = cb.Fixed(labels)
    policy.update_many(labels[rows], np.zeros(50_000))
    assert (policy.counts == np.bincount(rows, minlength=30_000)).all()


@each([name for name in COUNTING if name != "commit"])
def test_totals_equal_their_rows(make):
    arms, _, rewards = history(300)
    totals = [np.bincount(arms, rewards**power) for power in (0, 1, 2)]
    by_row, added, replaced = make(4), make(4), trained(make)
    by_row.update_many(arms, rewards)
    added.add_totals([0, 1, 2, 3] * 2, *(np.tile(column / 2, 2) for column in totals))
    replaced.set_totals(range(4), *totals)
    for policy in added, replaced:
        assert_same_beliefs(policy, by_row)
        assert policy.rounds == 300


@each(DISCOUNTING)
@pytest.mark.parametrize("discount", [1.0, 0.99])
def test_repeating_set_totals_changes_nothing(make, discount):
    policy = trained(make, discount=discount)
    policy.select_many(7)
    others = policy.counts[[1, 2]]
    totals = [3, 0], [50, 70], [20, 30], [20, 30]
    policy.set_totals(*totals)
    once = policy.to_bytes()
    policy.set_totals(*totals)
    assert policy.to_bytes() == once
    np.testing.assert_allclose(policy.counts, [70, *others, 50])


@each([*WEIGHTED, "hedge"])
def test_policy_that_cannot_learn_from_totals_says_so(make):
    for method in make(2).add_totals, make(2).set_totals:
        with pytest.raises(TypeError, match="cannot learn from totals"):
            method([0], [10], [5])


def test_statistics_are_exact_past_32_bits():
    policy = cb.EpsilonGreedy(2, epsilon=0)
    policy.add_totals([0, 1], [2**32 - 2] * 2, [2**31] * 2)
    for _ in range(5):
        policy.update_many([0, 1], [1, 1])
    policy.update(0, 0)
    policy = cb.from_bytes(policy.to_bytes())
    assert policy.counts.tolist() == [2**32 + 4, 2**32 + 3]
    assert policy.means.tolist() == [(2**31 + 5) / (2**32 + 4), (2**31 + 5) / (2**32 + 3)]
    assert (policy.rounds, policy.select()) == (2**33 + 7, 1)


def test_discount_ages_every_arm_but_not_the_prior():
    policy = cb.Thompson(2, prior={0: (30, 10), 1: (3, 5)}, discount=0.5)
    policy.update_many([0, 1, 1], [1, 0, 1])
    assert policy.counts.tolist() == [0.25, 1.5]
    expected = cb.Thompson(2, prior={0: (30.25, 10), 1: (4, 5.5)}).probabilities()
    np.testing.assert_allclose(policy.probabilities(), expected, atol=1e-9)


def test_totals_under_a_discount_arrive_all_at_once():
    for order in slice(None), slice(None, None, -1):
        policy = cb.UCB(3, discount=0.9)
        policy.update(0, 1)
        policy.add_totals([1, 2][order], [4, 6][order], [1, 2][order])
        np.testing.assert_allclose(policy.counts, [0.9**10, 4, 6])


def test_discount_is_stable_past_a_billion_rounds():
    """Totals skip ahead; the rows after them go through some thirty rescalings."""
    policy = cb.Thompson(3, discount=0.999)
    policy.add_totals([0, 1, 2], [10**9] * 3, [10**8] * 3)
    arms, rewards, _ = history(500_000, 2)
    for _ in range(10):
        policy.update_many(arms, rewards)
    weights = 0.999 ** np.arange(500_000.0)[::-1]
    counts = np.bincount(arms, weights)
    np.testing.assert_allclose(policy.counts, [*counts, 0], rtol=1e-10)
    np.testing.assert_allclose(policy.means[:2], np.bincount(arms, weights * rewards) / counts)
    assert policy.rounds == 3 * 10**9 + 5 * 10**6


@each(["greedy", "ucb", "klucb", "imed", "maillard"])
def test_arm_whose_count_underflows_is_untried(make):
    policy = trained(make, 2, discount=0.5)
    policy.update_many(np.zeros(2000, int), np.ones(2000))
    assert policy.counts[1] == 0
    assert policy.probabilities().tolist() == [0, 1]


@each(["greedy", "ucb", "klucb", "imed", "maillard", "thompson", "gaussian"])
def test_forget_scales_the_statistics(make):
    policy, expected = make(3), make(3)
    totals = np.array([[400, 200, 120], [220, 90, 61], [220, 90, 61]])
    policy.add_totals(range(3), *totals)
    policy.probabilities()
    policy.forget(0.25)
    expected.add_totals(range(3), *totals / 4)
    assert_same_beliefs(policy, expected)
    policy.forget(0)
    assert_same_beliefs(policy, make(3), 1e-6)


@pytest.mark.parametrize("cls", [cb.Exp3, cb.Hedge])
def test_forget_scales_the_losses(cls):
    policy = trained(cls, learning_rate=0.1)
    expected = np.sqrt(policy.probabilities())
    policy.forget(0.5)
    np.testing.assert_allclose(policy.probabilities(), expected / expected.sum())


def test_best_arm():
    policy = cb.Fixed(["a", "b", "c"])
    assert policy.best_arm is None
    policy.update_many(["a", "b", "b"], [-2, -2, -2])
    assert policy.best_arm == "b"
