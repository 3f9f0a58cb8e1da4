import json
import pickle

import numpy as np
import pytest

import cbandit as cb

ARMS = cb.Bernoulli({"sure": 1.0, "never": 0.0})


def always(runs=3, **options):
    policies = {"worst\x1b[0m": cb.Fixed(2, weights=[0, 1]), "best": cb.Fixed(2, weights=[1, 0])}
    return cb.compare(policies, ARMS, horizon=2000, runs=runs, seed=7, **options)


def test_the_table():
    assert str(always(delay=1, batch_size=10)).splitlines() == [
        "2 arms, 3 runs of 2,000 rounds, rewards 1 round late, batches of 10, seed 7",
        r"policy        regret  std err  median  95th pct  reward/round",
        r"best               0        0       0         0         1.000",
        r"worst\x1b[0m   2,000        0   2,000     2,000         0.000",
    ]


def test_a_comparison_is_a_mapping_in_the_order_given():
    table = pickle.loads(pickle.dumps(always()))
    assert list(table) == ["worst\x1b[0m", "best"]
    assert repr(table["best"]).splitlines()[-1].split()[:2] == ["Fixed", "0"]


def test_to_dict_is_strict_json_even_for_one_run():
    table = always(runs=1)
    best = json.loads(json.dumps(table.to_dict(), allow_nan=False))["best"]
    assert (best["policy"], best["arms"], best["seed"]) == ("Fixed", ["sure", "never"], 7)
    assert (best["pulls"], best["mean_pulls"]) == ([[2000, 0]], [2000, 0])
    assert set(best["regret_stderr"]) == {best["mean_regret_stderr"]} == {None}
    np.testing.assert_array_equal(best["steps"], table["best"].steps)
    assert best.keys() - table["best"].to_dict(per_run=False).keys() == {
        "final_regret",
        "realized_regret",
        "pulls",
    }


def test_nothing_to_compare():
    with pytest.raises(ValueError, match="at least one policy"):
        cb.compare({}, ARMS, horizon=10)
