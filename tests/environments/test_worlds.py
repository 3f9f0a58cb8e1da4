"""Classification, LinearWorld and LogisticWorld: what they accept, and what they pay."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import special, stats

import cbandit as cb

ROWS = np.arange(120)
COLUMNS = {"size": (ROWS % 7).tolist(), "shade": ["dark", "pale", "pale"] * 40}
LABELS = ["ink", "milk", "milk"] * 40
VISITOR = {"age": float, "country": ["DE", "FR", "US"]}


def always(arm, arms):
    return cb.Fixed(arms, weights=np.eye(arms)[arm])


def regrets(policy, environment, horizon=None):
    return cb.simulate(policy, environment, horizon, runs=4, seed=0).final_regret.tolist()


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS).to_dict("records"),
        {"note": [None] * 120, "shade": COLUMNS["shade"], "size": COLUMNS["size"]},
    ],
    ids=["pandas", "Polars", "Arrow", "records", "other columns"],
)
def test_every_kind_of_table_plays_alike(table):
    plain = cb.Classification(COLUMNS, LABELS)
    policy = cb.AutoLinear(plain.arms, plain.context)
    restored = pickle.loads(pickle.dumps(cb.Classification(table, pd.Series(LABELS))))
    assert (restored.arms, restored.rounds, restored.means) == (("ink", "milk"), 120, None)
    assert regrets(policy, restored) == regrets(policy, plain)
    assert max(regrets(policy, plain)) < 20  # Without the context it would be 40 at best.


def test_the_table_is_copied():
    features = np.c_[ROWS % 2, ROWS].astype(float)
    table = cb.Classification(features, ROWS % 2 == 1)
    before = regrets(cb.LinUCB(2, 2), table)
    features[:] = 0
    assert (table.arms, table.context) == ((0, 1), 2)
    assert regrets(cb.LinUCB(2, 2), table) == before


@pytest.mark.parametrize("rows", [1, 2, 7, 64, 65, 1000])
def test_a_run_meets_each_row_once(rows):
    table = cb.Classification(np.ones((rows, 1)), range(rows))
    for arm in {0, rows // 2, rows - 1}:
        assert regrets(always(arm, rows), table) == [rows - 1] * 4


@pytest.mark.parametrize(("rows", "marked", "horizon"), [(5, 2, 2), (30, 10, 10), (500, 100, 40)])
def test_each_run_has_its_own_fair_shuffle(rows, marked, horizon):
    table = cb.Classification(np.ones((rows, 1)), np.arange(rows) < marked)
    met = cb.simulate(always(0, 2), table, horizon, runs=20_000, seed=0).final_regret
    expected = stats.hypergeom(rows, marked, horizon).cdf(np.arange(horizon + 1))
    observed = (met[:, None] <= np.arange(horizon + 1)).mean(axis=0)
    assert np.abs(observed - expected).max() < 1.95 / np.sqrt(20_000)  # Kolmogorov's 0.1% level.


@pytest.mark.parametrize(
    ("features", "labels", "error", "message"),
    [
        (COLUMNS, LABELS[1:], ValueError, "120 rows, but labels has 119"),
        (COLUMNS, "shade", TypeError, "labels must be a list"),
        ({"x": [1, 2]}, ["a", None], ValueError, "row 1 of labels"),
        ({"x": [1, 2]}, np.array([np.nan, 1]), ValueError, "row 0 of labels"),
        ({"x": [1, 2], "y": [1]}, [0, 1], ValueError, "columns of one length"),
        ({"x": 1}, [0], TypeError, "column 'x'"),
        ("data.csv", [0], TypeError, "must be a table"),
        ([], [], ValueError, "at least one row"),
    ],
)
def test_bad_tables(features, labels, error, message):
    with pytest.raises(error, match=message):
        cb.Classification(features, labels)


def test_rows_are_not_revisited_and_features_must_exist():
    table = cb.Classification(COLUMNS, LABELS)
    with pytest.raises(ValueError, match="the table has 120 rows"):
        cb.simulate(cb.Thompson(2), table, 121)
    with pytest.raises((KeyError, ValueError), match="colour"):
        cb.simulate(cb.AutoLinear(2, {"colour": float}), table)


def test_a_linear_world_pays_as_its_formula_says():
    """The second arm leads by 2x - 1, so the first loses E max(0, 2x - 1) a round."""
    world = cb.LinearWorld(2, 2, coefficients=[[0, 1], [2, 1]], intercepts=[3, 2], sd=4)
    result = cb.simulate(always(0, 2), world, 1000, runs=200, seed=0)
    loss = 2 * stats.norm.pdf(0.5) - stats.norm.sf(0.5)
    assert result.regret[-1] == pytest.approx(1000 * loss, abs=4 * result.regret_stderr[-1])
    assert result.best_per_round[-1] == pytest.approx(3 + loss, abs=0.015)
    assert result.reward_per_round[-1] == pytest.approx(3, abs=0.04)
    firsts = [cb.simulate(always(0, 2), world, 1, 1, seed=seed) for seed in range(300)]
    noise = [first.reward_per_round[0] - first.expected_reward[0] for first in firsts]
    assert stats.kstest(noise, stats.norm(0, 4).cdf).pvalue > 0.001


def test_a_logistic_world_pays_as_its_formula_says():
    world = cb.LogisticWorld(3, VISITOR, seed=4)
    rng = np.random.default_rng(0)
    terms = np.c_[rng.normal(size=400_000), np.eye(3)[rng.integers(3, size=400_000)]]
    rates = special.expit(world.intercepts + terms @ world.coefficients.T)
    result = cb.simulate(always(1, 3), world, 2000, runs=100, seed=0)
    assert result.best_per_round[-1] == pytest.approx(rates.max(axis=1).mean(), abs=0.002)
    assert result.reward_per_round[-1] == pytest.approx(rates[:, 1].mean(), abs=0.005)
    expected = np.diff(result.steps, prepend=0) @ result.expected_reward / 2000
    assert expected == pytest.approx(rates[:, 1].mean(), abs=0.002)
    assert result.realized_regret.mean() == pytest.approx(result.regret[-1], abs=8)


def test_a_seed_or_coefficients_fix_a_world():
    first, again, other = (cb.LinearWorld(50, 16, seed).coefficients for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert first.std() == pytest.approx(0.25, rel=0.1)
    tastes = {"blue": {"country": {"US": 2}, "age": -1}, "red": [1, 0, 3, 0]}
    world = cb.LinearWorld(["red", "blue"], VISITOR, coefficients=tastes, sd=2)
    restored = pickle.loads(pickle.dumps(world))
    assert restored.coefficients.tolist() == [[1, 0, 3, 0], [-1, 0, 0, 2]]
    assert restored.intercepts.tolist() == [0, 0]
    assert regrets(cb.LinUCB(2, VISITOR), restored, 50) == regrets(cb.LinUCB(2, VISITOR), world, 50)


def test_a_policy_reads_a_world_by_name():
    tastes = [{"country": {country: 1}} for country in VISITOR["country"]]
    world = cb.LinearWorld(3, VISITOR, coefficients=tastes, sd=0)
    taught = cb.LinUCB(3, {"country": ["US", "JP", "DE", "FR"]}, alpha=0.01)
    for arm, liked in enumerate(VISITOR["country"]):
        for country in VISITOR["country"] * 20:
            taught.update(arm, float(country == liked), {"country": country})
    assert regrets(taught, world, 100) == [0] * 4
    for context in {"town": float}, {"country": float}, {"age": ["old", "young"]}, 2:
        with pytest.raises(ValueError, match=r"context=world\.context"):
            cb.simulate(cb.LinUCB(3, context), world, 10)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"coefficients": [[1, 2, 3, 4]]}, "1 rows, but there are 2 arms"),
        ({"coefficients": [[1, 2]] * 2}, "need 4 effects"),
        ({"coefficients": [[1, 2, 3, np.inf]] * 2}, "finite"),
        ({"coefficients": [{"aeg": 1}, {}]}, "'aeg', which is not a number"),
        ({"coefficients": [{"country": {"JP": 1}}, {}]}, "category 'JP'"),
        ({"intercepts": [1, 2, 3]}, "intercepts has 3 numbers"),
        ({"intercepts": np.nan}, "intercepts"),
        ({"sd": -1}, "sd"),
    ],
)
def test_bad_worlds(settings, message):
    with pytest.raises(ValueError, match=message):
        cb.LinearWorld(2, VISITOR, **settings)


def test_a_huge_world_is_refused():
    with pytest.raises(ValueError, match="at most 10,000,000 coefficients"):
        cb.LogisticWorld(1_000_000, 100)


def test_a_plain_import_loads_none_of_this():
    code = "import sys, cbandit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    names = {name.rpartition(".")[2] for name in loaded if name.startswith("cbandit.")}
    assert "drifting" in names and names.isdisjoint({"visitors", "worlds", "classification"})
