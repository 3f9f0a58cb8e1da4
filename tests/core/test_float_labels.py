"""Arms that are labelled by floats, such as prices."""

import copy
import json
import math
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import cbandit as cb
from cbandit import reference
from cbandit.cli.app import app
from cbandit.stores import SQLiteStore

PRICES = [9.99, 14.5, 20.0]
WIDENED = float(np.float32(9.99))


def decimals(values):
    return [None if value is None else Decimal(f"{value:.2f}") for value in values]


def masked(values, dtype):
    return np.ma.masked_invalid(np.array(values, dtype))


COLUMNS = {
    "list": list,
    "float64": lambda values: np.array(values, float),
    "float32": lambda values: np.array(values, np.float32),
    "big-endian": lambda values: np.array(values, ">f4"),
    "strided": lambda values: np.array(values, float).repeat(2)[::2],
    "longdouble": lambda values: np.array(values, np.longdouble),
    "float32 scalars": lambda values: list(np.array(values, np.float32)),
    "masked": lambda values: masked(values, float),
    "masked float32": lambda values: masked(values, np.float32),
    "decimals": decimals,
    "pandas": pd.Series,
    "pandas float32": lambda values: pd.Series(values, dtype="float32"),
    "pandas nullable": lambda values: pd.Series(values, dtype="Float32"),
    "pandas arrow": lambda values: pd.Series(values, dtype="float32[pyarrow]"),
    "pandas category": lambda values: pd.Series(values, dtype="float32").astype("category"),
    "polars": pl.Series,
    "polars float32": lambda values: pl.Series(values, dtype=pl.Float32),
    "polars decimal": lambda values: pl.Series(decimals(values)),
    "arrow": pa.array,
    "arrow float32": lambda values: pa.chunked_array([values], pa.float32()),
    "arrow dictionary": lambda values: pa.array(values, pa.float32()).dictionary_encode(),
    "arrow decimal": lambda values: pa.array(decimals(values)),
}
each_column = pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)


def assert_same(labels, expected):
    """Equality would not tell 20 from 20.0, or 0.0 from -0.0."""
    assert repr(list(labels)) == repr(list(expected))


@each_column
def test_every_kind_of_column_makes_and_finds_the_arms(make):
    assert_same(cb.Thompson(make(PRICES)).arms, PRICES)
    policy = cb.Thompson(PRICES)
    policy.update_many(make([20.0, 9.99, 20.0] * 50), [1, 0, 1] * 50)
    assert policy.counts.tolist() == [50, 0, 100]
    policy.set_totals(make(PRICES[::-1]), {9.99: 1, 14.5: 2, 20: 3}, {9.99: 0, 14.5: 0, 20: 1})
    assert policy.counts.tolist() == [1, 2, 3]
    assert policy.select(among=make([9.99])) == 9.99


@each_column
def test_a_null_is_refused_by_its_row(make):
    policy, arms = cb.Thompson(PRICES), make([9.99, 14.5, None])
    for call in (
        lambda: cb.Thompson(arms),
        lambda: policy.update_many(arms, [1, 1, 1]),
        lambda: cb.evaluate(policy, arms, [1, 1, 1], 0.5),
    ):
        with pytest.raises((TypeError, ValueError), match="row 2"):
            call()
    assert policy.rounds == 0


@each_column
def test_logs_give_what_they_give_with_names(make):
    rng = np.random.default_rng(0)
    shown, rewards = rng.integers(4, size=600), rng.integers(2, size=600)
    prices, names = make(np.take([*PRICES, 7.1], shown).tolist()), np.take([*"abcd"], shown)
    priced, named = cb.Fixed(PRICES, [1, 2, 5]), cb.Fixed([*"abc"], [1, 2, 5])
    assert cb.evaluate(priced, prices, rewards, 0.25).dr == (
        cb.evaluate(named, names, rewards, 0.25).dr
    )
    replayed = cb.replay(priced, prices, rewards, 0.25, seed=1)
    assert replayed.mean_reward == cb.replay(named, names, rewards, 0.25, seed=1).mean_reward
    assert_same(replayed.arms, PRICES)


def test_labels_come_back_as_given():
    policy = cb.Thompson([9.99, 20, -0.0], seed=0)
    assert_same(policy.arms, [9.99, 20, 0.0])
    assert_same([policy.select([20.0]), policy.choose([0]).arm], [20, 0.0])
    assert_same(cb.UCB({2.5, 1, "a"}).arms, [1, 2.5, "a"])
    assert_same(cb.UCB([np.float64(0.5), np.float16(0.1), np.float32(-0.0)]).arms, [0.5, 0.1, 0.0])


@pytest.mark.parametrize(
    ("arms", "dtype"),
    [(PRICES, float), ([9.99, 20], float), ([0.0, 1.0], float), ([1, 2], np.int64)]
    + [([0.5, other], object) for other in ("a", 2**53 + 1)],
)
def test_select_many_gives_an_array_that_holds_every_label(arms, dtype):
    policy = cb.Fixed(arms, seed=0)
    selected = policy.select_many(100)
    assert selected.dtype == dtype and set(selected.tolist()) == set(arms)
    policy.update_many(selected, np.ones(100))
    assert policy.counts.tolist() == [selected.tolist().count(arm) for arm in arms]


@pytest.mark.parametrize("arm", [20, 20.0, np.float64(20), np.float32(20), Decimal("20.00")])
@pytest.mark.parametrize("arms", [[9.99, 20], [9.99, 20.0], 21])
def test_equal_numbers_are_one_arm(arms, arm):
    policy = cb.Thompson(arms)
    policy.update(arm, 0.0)
    policy.revise(arm, 0.0, 1.0)
    assert policy.means[-1] == 1
    with pytest.raises(ValueError, match="already has"):
        policy.add_arm(arm)
    with pytest.raises(ValueError, match="listed twice"):
        cb.Thompson([20, arm])
    policy.remove_arm(arm)
    policy.update(arm, 1.0)
    policy.update_many(np.array([20.0] * 3), [1] * 3)
    assert policy.dropped == 4


def test_a_float_joins_numbered_arms_as_a_float():
    policy = cb.UCB(2)
    policy.add_arm(2.0)
    assert_same(policy.arms, [0, 1, 2.0])
    policy.update_many(np.array([1.0, -0.0, 0.0, 2.0]), [1] * 4)
    assert policy.counts.tolist() == [2, 1, 1]
    with pytest.raises(ValueError, match="already has"):
        policy.add_arm(1.0)


def test_many_distinct_floats():
    rng = np.random.default_rng(0)
    arms, shown = np.arange(5000) / 100, rng.integers(5000, size=50_000)
    for dtype in float, np.float32:
        policy = cb.UCB(arms)
        policy.update_many(arms[shown].astype(dtype), np.ones(len(shown)))
        assert (policy.counts == np.bincount(shown, minlength=5000)).all()


@pytest.mark.parametrize("kind", [float, np.float32, Decimal])
@pytest.mark.parametrize(
    ("text", "name"), [("nan", "NaN"), ("inf", "infinity"), ("-inf", "infinity")]
)
def test_nan_and_infinity_are_refused_by_name(kind, text, name):
    policy, label = cb.Thompson(PRICES), kind(text)
    for call in policy.add_arm, policy.remove_arm, lambda arm: cb.UCB([1.5, arm]):
        with pytest.raises(ValueError, match=name):
            call(label)


def test_bools_and_bare_fractions_are_refused():
    for arms in [0.5, True], np.array([True]), 2.5:
        with pytest.raises(TypeError):
            cb.Thompson(arms)
    with pytest.raises(TypeError):
        cb.Thompson([0.0, 1.0]).update(True, 1.0)
    assert_same(cb.Thompson(3.0).arms, [0, 1, 2])  # A whole float is a count, as 1e6 is.


def test_a_float32_names_the_one_arm_that_rounds_to_it():
    policy = cb.Thompson([1 / 3, 9.99])
    policy.update(np.float32(1 / 3), 1.0)
    policy.update(np.float32(9.99), 1.0)
    assert policy.counts.tolist() == [1, 1]
    policy.add_arm(9.9900001)
    for _ in "with the rival", "and once it is removed":
        with pytest.raises(ValueError, match=r"row 1 .* float32 cannot tell the arm 9\.99 from"):
            policy.update_many(np.array([1 / 3, 9.99], np.float32), [1, 1])
        policy.remove_arm(9.9900001)


@pytest.mark.parametrize(
    ("arm", "label", "message"),
    [
        (0.3, 0.1 + 0.2, r"nearest is 0\.3; .* computed"),
        (3, 3.0000000000000004, "nearest is 3;"),
        (9.99, WIDENED, r"nearest is 9\.99; .* float32"),
        (0.33333334, 1 / 3, r"nearest is 0\.33333334; .* float32"),
        (WIDENED, 9.99, r"nearest is 9\.98999.* float32"),
    ],
)
def test_a_near_miss_names_the_nearest_arm(arm, label, message):
    policy, log = cb.Thompson([50.0, arm]), ([50.0, arm, label], [1, 1, 1], 0.5)
    for call in (
        lambda: policy.update(label, 1.0),
        lambda: policy.update_many(np.array(log[0]), log[1]),
        lambda: cb.Fixed(policy.arms, {50: 1, label: 1}),
        lambda: cb.evaluate(policy, *log),
        lambda: cb.replay(policy, *log),
    ):
        with pytest.raises(cb.UnknownArmError, match=message):
            call()
    with pytest.raises(ValueError, match=message):
        cb.simulate(cb.UCB([50.0, label]), cb.Bernoulli({50: 0.1, arm: 0.2}), 10)


def test_a_decimal_that_no_float_spells_is_refused():
    with pytest.raises(ValueError, match="more digits than a float holds"):
        cb.Thompson([0.1, 0.2]).update(Decimal("0.10000000000000000001"), 1.0)


@pytest.mark.parametrize(("kind", "big"), [(np.float64, 2**53), (np.float32, 2**24)])
@pytest.mark.parametrize("offsets", [(0,), (1,), (0, 1)])
def test_large_ints_are_not_confused_through_floats(kind, big, offsets):
    policy, rounded = cb.Thompson([big + offset for offset in offsets]), kind(big + 1)
    for call in (
        lambda: policy.update(rounded, 1.0),
        lambda: policy.update_many(np.array([rounded]), [1]),
        lambda: cb.evaluate(policy, np.array([rounded]), [1], 0.5),
        lambda: cb.Thompson(policy.arms, prior={rounded: (2, 3)}),
    ):
        with pytest.raises(ValueError, match="cannot tell the arm"):
            call()
    policy.update(Decimal(policy.arms[-1]), 1.0)
    assert policy.counts[-1] == 1


def test_large_floats_are_labels():
    policy = cb.Thompson([1e300, 1e20, 10**400])
    policy.update_many(np.array([1e20, 1e300]), [1, 1])
    policy.update(10**20, 1.0)
    assert policy.counts.tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "labelled",
    [
        lambda labels, values: dict(zip(labels, values, strict=True)),
        lambda labels, values: dict(zip(np.float32(labels), values, strict=True)),
        lambda labels, values: dict(zip(decimals(labels), values, strict=True)),
        lambda labels, values: pd.Series(values, labels),
        lambda labels, values: pd.Series(values, np.float32(labels)),
        lambda labels, values: pd.Series(values, pd.Index(labels, "Float32")),
        lambda labels, values: pd.Series(values, pd.CategoricalIndex(np.float32(labels))),
        lambda labels, values: pd.Series(values, decimals(labels)),
    ],
)
def test_values_go_to_arms_by_label(labelled):
    shares = labelled(PRICES[::-1], [0.5, 0.375, 0.125])
    assert cb.Fixed(PRICES, shares).probabilities().tolist() == [0.125, 0.375, 0.5]
    assert_same(cb.Bernoulli(shares).arms, PRICES[::-1])
    assert cb.evaluate(shares, [9.99], [1], 0.5).ips.value == 0.25
    policy = cb.Thompson(PRICES)
    policy.set_totals(PRICES, labelled(PRICES[::-1], [3, 2, 1]), shares)
    assert policy.counts.tolist() == [1, 2, 3]


def test_simulation_matches_by_label():
    means = {20: 0.1, 9.99: 0.9, 14.5: 0.2}
    result = cb.simulate(cb.Fixed(PRICES, [1, 0, 0]), cb.Bernoulli(means), 10, runs=2, seed=0)
    assert result.regret.max() == 0
    assert_same(json.loads(json.dumps(result.to_dict()))["arms"], means)
    comparison = cb.compare([cb.UCB(PRICES), cb.Thompson(PRICES)], cb.Bernoulli(means), 50, runs=2)
    assert "UCB" in str(comparison) and comparison.plot()
    assert_same(pickle.loads(pickle.dumps(cb.Bernoulli({0.0: 0.1, 1.0: 0.2}))).arms, [0.0, 1.0])


def test_means_given_as_arms_go_by_position_or_are_refused():
    result = cb.simulate(cb.Fixed([0.1, 0.5], [1, 0]), cb.Bernoulli([0.1, 0.5]), 10, runs=2)
    assert result.regret.max() == pytest.approx(4)
    with pytest.raises(ValueError, match="by value or by position"):
        cb.simulate(cb.UCB([1.0, 0.0]), cb.Bernoulli([1.0, 0.0]), 10)
    with pytest.raises(ValueError, match="not one of the environment's"):
        cb.simulate(cb.UCB([0.0, 1.0]), cb.Bernoulli({"a": 0.1, "b": 0.5}), 10)


def test_winner_intervals_and_reference():
    policy = cb.Thompson(PRICES)
    policy.add_totals(PRICES, [1000] * 3, [100, 900, 100])
    assert cb.winner(policy) == policy.best_arm == 14.5
    assert_same(cb.intervals(policy), PRICES)
    plain = reference.Fixed(PRICES, {9.99: 0, 14.5: 0, 20: 1})
    plain.update(20, 1.0)
    assert_same([plain.select(), *plain.counts], [20.0, 0.0, 0.0, 1.0])


@pytest.mark.parametrize("arms", [[0.0, 1.0, 2.0], [0.1 + 0.2, 20, "a", 5e-324]])
@pytest.mark.parametrize(
    "again",
    [
        copy.deepcopy,
        lambda policy: cb.from_bytes(policy.to_bytes()),
        lambda policy: pickle.loads(pickle.dumps(policy)),
    ],
)
def test_saving_keeps_the_labels(arms, again):
    policy = cb.Thompson([*arms, 9.99])
    policy.remove_arm(9.99)
    loaded = again(policy)
    assert_same(loaded.arms, arms)
    loaded.update(np.float32(9.99), 1.0)
    assert loaded.dropped == 1


def sync(path, *policies):
    for policy in policies * 2:
        with SQLiteStore(path / "bandit.db", "prices") as store:
            store.sync(policy)


def test_workers_agree_on_equal_numbers(tmp_path):
    first, second = cb.Thompson([9.99, 20]), cb.Thompson([20.0, 9.99])
    first.update(20, 1.0)
    second.update(20.0, 1.0)
    sync(tmp_path, first, second)
    assert first.counts.tolist() == second.counts.tolist()[::-1] == [0, 2]
    assert_same(first.arms + second.arms, [9.99, 20, 20.0, 9.99])
    first.remove_arm(20)
    sync(tmp_path, first, second)
    assert second.arms == (9.99,)
    second.add_arm(20.0)
    second.update(20, 1.0)
    sync(tmp_path, second, first)
    assert first.counts.tolist() == [0, 1]


def test_a_store_does_not_turn_floats_into_numbered_arms(tmp_path):
    first, second = cb.Thompson([0.0, 1.0]), cb.Thompson([0.0, 1.0])
    sync(tmp_path, first, second)
    first.add_arm(2.0)
    sync(tmp_path, first, second)
    assert_same(second.arms, [0.0, 1.0, 2.0])


def run_evaluate(path, written, target):
    rows = [f"{arm},{reward},0.5" for arm, reward in zip(written, [1, 0], strict=True)]
    (path / "log.csv").write_text("\n".join(["arm,reward,propensity", *rows]))
    cb.Fixed([9.99, 20.0], [1, 3]).save(path / "saved")
    options = ["--target", target or str(path / "saved"), "--json"]
    return CliRunner().invoke(app, ["evaluate", str(path / "log.csv"), *options])


@pytest.mark.parametrize("target", [None, "9.99=0.25,20=0.75"])
@pytest.mark.parametrize("written", [("9.99", "20"), ("9.99", "20.0"), ("9.990", "20.00")])
def test_the_command_line_finds_numbers_however_they_are_written(tmp_path, written, target):
    found = json.loads(run_evaluate(tmp_path, written, target).stdout)["evaluation"]
    assert math.isclose(found["snips"]["value"], 0.25)


@pytest.mark.parametrize("target", [None, "9.99=0.25,20=0.75"])
def test_the_command_line_refuses_a_near_miss(tmp_path, target):
    result = run_evaluate(tmp_path, (WIDENED, 20), target)
    assert result.exit_code and "nearest is 9.99" in result.stderr
