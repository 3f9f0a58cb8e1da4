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


def test_the_expected_reward_jumps_where_epsilon_first_stops_exploring():
    policy = cb.EpsilonFirst(2, horizon=10_000, epsilon=0.1)
    result = cb.simulate(policy, cb.Bernoulli([0.9, 0.5]), horizon=10_000, runs=200, seed=0)
    exploring = (result.steps > 300) & (result.steps <= 1000)
    assert result.expected_reward[exploring] == pytest.approx(0.7, abs=0.02)
    assert result.expected_reward[result.steps > 1000] == pytest.approx(0.9)
    assert result.to_dict()["expected_reward"] == result.expected_reward.tolist()


@pytest.mark.parametrize("horizon", [1, 300, 1000, 2500])
@pytest.mark.parametrize("kind", ["piecewise", "table"])
def test_the_expected_reward_follows_means_that_change(kind, horizon):
    """The changes fall between the recorded steps, and the last phase outlasts its rounds."""
    phases = [(333, [0.2, 0.9]), (4, [5.0, -1.0]), (400, [-0.5, 0.3])]
    means = np.array([row for rounds, row in phases for _ in range(rounds)] + [[-0.5, 0.3]] * 2000)
    changing = cb.Piecewise([(rounds, cb.Gaussian(row)) for rounds, row in phases])
    environment = changing if kind == "piecewise" else cb.RewardTable(means)
    result = cb.simulate(cb.Fixed(2, weights=[1, 0]), environment, horizon, runs=2, seed=0)
    spans = np.split(means[:horizon, 0], result.steps[:-1])
    assert result.expected_reward == pytest.approx([span.mean() for span in spans])
