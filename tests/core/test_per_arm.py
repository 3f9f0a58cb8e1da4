"""Arguments with a value for each arm: their labels are honoured, or a conflict is refused."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import state_of

import cbandit as cb


def polars_frame(columns):
    return pytest.importorskip("polars").DataFrame(columns)


def structured(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns)).view(np.ndarray)


def one_row(table):
    return lambda values: table({label: [value] for label, value in values.items()})


class Given(cb.Environment):
    def reward(self, arm, t, rng):
        return 0.0


def hedged(arms, rewards):
    hedge = cb.Hedge(arms)
    hedge.update_all(rewards)
    return hedge.means


def counted(arms, counts):
    policy = cb.Fixed(arms)
    policy.set_totals(arms, counts, counts)
    return policy.counts


TABLES = {"pandas": pd.DataFrame, "polars": polars_frame, "arrow": pa.table, "numpy": structured}
CARRIERS = {name: one_row(table) for name, table in TABLES.items()} | {
    "dict": dict,
    "series": pd.Series,
    "record": lambda values: one_row(structured)(values)[0],
    "named tuple": lambda values: namedtuple("Row", values)(**values),
}
# Each gives back the values in the order of the arms.
READERS = {
    "update_all": hedged,
    "totals": counted,
    "weights": lambda arms, values: cb.Fixed(arms, weights=values).probabilities(),
    "means": lambda arms, values: Given(arms, values).means,
    "sd": lambda arms, values: cb.Gaussian(dict.fromkeys(arms, 0), values).sd,
    "pulls": lambda arms, values: [
        np.sum(cb.theory.pseudo_regret({other: other != arm for other in arms}, values))
        for arm in arms
    ],
}
carriers = pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
readers = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
tables = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


@carriers
@readers
def test_labels_are_honoured(carry, read):
    assert list(read(["a", "b"], carry({"b": 0.75, "a": 0.25}))) == [0.25, 0.75]
    with pytest.raises(ValueError, match="entry for 'c', which is not one of the arms"):
        read(["a", "b"], carry({"b": 0.75, "c": 0.25}))
    with pytest.raises(ValueError, match="no entry for the arm 'a'"):
        read(["a", "b"], carry({"b": 1.0}))


@carriers
def test_labels_name_the_arms(carry):
    values = carry({"b": 0.75, "a": 0.25})
    for environment in cb.Bernoulli(values), cb.Gaussian(values):
        assert (environment.arms, list(environment.means)) == (("b", "a"), [0.75, 0.25])
    assert cb.theory.pseudo_regret(values, {"a": 10, "b": 1}) == 5
    assert cb.evaluate(values, ["a", "b"], [1, 0], [0.5, 0.5]).ips.value == 0.25


@readers
def test_an_integer_index(read):
    values = [0.75, 0.25]
    assert list(read([0, 1], pd.Series(values, pd.Index([1, 0], name="arm")))) == [0.25, 0.75]
    for arms, rows in (["a", "b"], [0, 1]), (["a", "b"], [7, 3]), ([1, 2], [0, 1]):
        assert list(read(arms, pd.Series(values, rows))) == values
    for arms, rows in ([0, 1], [1, 0]), ([1, 0], [0, 1]), ([1, 2], [1, 3]):
        with pytest.raises(ValueError, match="could be arms or row numbers"):
            read(arms, pd.Series(values, rows))


def test_totals_of_a_groupby():
    clicks = pd.Series([1, 1, 1, 0], name="click").groupby(["red", "red", "red", "blue"])
    policy = cb.Thompson(["red", "blue"], seed=0)
    policy.set_totals(policy.arms, clicks.size(), clicks.sum())
    assert (list(policy.counts), list(policy.means)) == ([3, 1], [1, 0])
    before = state_of(policy)
    with pytest.raises(ValueError, match="sums, which has no labels, could follow either"):
        policy.add_totals(policy.arms, clicks.size(), clicks.sum().to_numpy())
    with pytest.raises(ValueError, match="repeated"):
        policy.add_totals(["red", "red", "blue"], clicks.size(), clicks.sum())
    assert state_of(policy) == before


def test_a_frame_pairs_its_own_columns_and_no_others():
    frame = pd.DataFrame({"arm": [2, 0, 1], "n": [30, 10, 20], "day": ["x", "y", "z"]})
    for rows in frame, frame.sort_values("n"), frame.set_index("day"):
        assert dict(zip(rows.arm, counted(rows.arm, rows.n), strict=True)) == {0: 10, 1: 20, 2: 30}
        assert cb.Fixed(rows.arm, weights=rows.n).settings["weights"] == list(rows.n)
    for index in ["day", "arm"], pd.date_range("2020-01-01", periods=3):
        assert list(counted([2, 0, 1], frame.set_index(index).n)) == [30, 10, 20]
    assert list(counted(frame.arm, frame.groupby("arm").n.sum())) == [30, 10, 20]


def test_a_target_is_by_arm_or_by_row():
    log = pd.DataFrame({"arm": [1, 1, 1, 0], "reward": [1, 1, 1, 0]}, index=[3, 0, 1, 9])
    columns = log.arm.to_numpy(), log.reward, [0.5] * 4
    assert cb.evaluate(log.arm.value_counts(normalize=True), *columns).ips.value == 1.125
    assert cb.evaluate(0.25 + 0.5 * log.arm, *columns).ips.value == 1.125


@tables
def test_a_table_names_its_columns(table):
    columns = table({"b": [1.0, 3.0], "a": [2.0, 4.0]})
    always_a = cb.Fixed(["a", "b"], weights=[1, 0])
    assert cb.simulate(always_a, cb.RewardTable(columns), runs=1).reward_per_round[-1] == 3
    assert cb.Thompson(["a", "b"], prior=columns).settings["prior"] == {"a": (2, 4), "b": (1, 3)}
    assert list(cb.theory.pseudo_regret({"a": 0, "b": 1}, columns)) == [2, 4]
    with pytest.raises(ValueError, match="not a table of 2 rows"):
        hedged(["a", "b"], columns)


def test_rows_that_carry_labels():
    table = cb.RewardTable([pd.Series({"b": 0, "a": 1}), pd.Series({"a": 1, "b": 0})])
    always_a = cb.Fixed(["a", "b"], weights=[1, 0])
    assert cb.simulate(always_a, table, runs=1).reward_per_round[-1] == 1
    stars = cb.Categorical([1, 5], pd.DataFrame([[1, 0], [0, 1]], index=["b", "a"]))
    assert (stars.arms, list(stars.means)) == (("b", "a"), [1, 5])
    assert cb.RewardTable(polars_frame(np.eye(3))).arms == (0, 1, 2)


def test_a_column_of_priors():
    frame = pd.DataFrame({"arm": [1, 0], "prior": [(1, 2), (3, 4)]})
    assert cb.Thompson(frame.arm, prior=frame.prior).settings["prior"] == {1: (1, 2), 0: (3, 4)}
    with pytest.raises(TypeError, match="arm 'a': prior must be a pair"):
        cb.Thompson(["a", "b"], prior=pd.Series({"a": 2, "b": 5}))


def test_numbered_arms_meet_the_same_numbers_in_another_order():
    result = cb.simulate(cb.Fixed(2, weights=[1, 0]), cb.Bernoulli({1: 0.0, 0: 1.0}), 10, 1)
    assert (result.reward_per_round[-1], result.regret[-1]) == (1, 0)
