"""Environments give the rewards they describe, and refuse descriptions that make no sense."""

import pickle
from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_frequencies

import cbandit as cb


def rewards_of(environment, arm, rounds=20_000):
    seen = []

    class Recorder(cb.Policy):
        def weigh(self, arms):
            return arms == arm

        def learn(self, arm, reward, propensity):
            seen.append(reward)

    cb.simulate(Recorder(environment.arms, reward_range=None), environment, rounds, 1, seed=0)
    return np.array(seen)


@pytest.mark.parametrize("mean", [0.0, 0.03, 0.5, 1.0])
def test_bernoulli(mean):
    rewards = rewards_of(cb.Bernoulli([0.7, mean]), 1)
    assert_frequencies([(rewards == 0).sum(), (rewards == 1).sum()], [1 - mean, mean])


def test_gaussian():
    environment = cb.Gaussian({"a": 1, "b": -40}, sd={"b": 3, "a": 0})
    assert (rewards_of(environment, 0, 10) == 1).all()
    assert stats.kstest(rewards_of(environment, 1), stats.norm(-40, 3).cdf).pvalue > 1e-6


def test_categorical():
    weights = np.array([[1, 1, 1, 1, 1, 1], [0, 30, 0, 10, 60, 0]])
    environment = cb.Categorical(range(6), weights)
    np.testing.assert_allclose(environment.means, [2.5, 3.0])
    tally = np.bincount(rewards_of(environment, 1).astype(int), minlength=6)
    assert_frequencies(tally, weights[1] / 100)


def test_piecewise():
    phases = [(3, cb.Bernoulli([1, 0])), (2, cb.Gaussian([5, 9], 0)), (1, cb.Bernoulli([0, 1]))]
    environment = cb.Piecewise(phases)
    assert environment.rounds == 6
    assert rewards_of(environment, 0, 8).tolist() == [1, 1, 1, 5, 5, 0, 0, 0]
    result = cb.simulate(cb.Fixed(2, weights=[1, 0]), environment, runs=2)
    assert result.regret.tolist() == [0, 0, 0, 4, 8, 9]  # against each round's best arm
    assert result.realized_regret.tolist() == [6, 6]  # against the best single arm: 19 - 13


def test_reward_table():
    environment = cb.RewardTable(pd.DataFrame({"a": [1, 0, 0, 1], "b": [0, 1, 1, 0.5]}))
    assert rewards_of(environment, 1, 4).tolist() == [0, 1, 1, 0.5]
    result = cb.simulate(cb.Fixed(["a", "b"], weights=[1, 0]), environment, runs=2)
    assert result.regret.tolist() == [0, 0, 1, 0.5]  # against the best fixed arm so far
    with pytest.raises(ValueError, match="has 4 rounds"):
        cb.simulate(cb.Fixed(2), environment, 5)


def test_regret_on_a_long_table_is_against_the_best_column_so_far():
    table = np.random.default_rng(0).normal(size=(3000, 37))
    result = cb.simulate(cb.Fixed(37, weights=np.arange(37) == 5), cb.RewardTable(table), 2500, 1)
    totals = table.cumsum(axis=0)[result.steps - 1]
    np.testing.assert_allclose(result.regret, totals.max(axis=1) - totals[:, 5], atol=1e-9)


@pytest.mark.parametrize(
    ("environment", "variance"),
    [
        (cb.Bernoulli([0.1, 0.7]), 0.09 + 0.21),
        (cb.Gaussian([0.1, 0.7], [0.1, 0.4]), 0.01 + 0.16),
        (cb.Categorical([0, 0.5, 1], [[8, 2, 0], [1, 4, 5]]), 0.04 + 0.11),
    ],
    ids=["bernoulli", "gaussian", "categorical"],
)
def test_rewards_of_unplayed_arms_are_drawn_in_bulk(environment, variance):
    """Always playing the worse arm, realized regret is a difference of two independent sums."""
    regret = cb.simulate(
        cb.Fixed(2, weights=[1, 0]), environment, 200, 5000, seed=0
    ).realized_regret
    assert regret.mean() == pytest.approx(200 * 0.6, abs=4 * np.sqrt(200 * variance / 5000))
    assert regret.var() == pytest.approx(200 * variance, rel=0.08)


@pytest.mark.parametrize(
    "environment",
    [
        cb.Bernoulli(pd.Series({"b": 0.2, "a": 0.6})),
        cb.Gaussian({"b": 0.2, "a": 0.6}, [1, 2]),
        cb.Categorical([1, 5], {"b": [1, 2], "a": [2, 1]}),
        cb.Piecewise([(9, cb.Bernoulli({"b": 0.2, "a": 0.6}))]),
        cb.RewardTable({"b": np.arange(50), "a": np.ones(50)}),
    ],
    ids=lambda environment: type(environment).__name__,
)
def test_pickle(environment):
    twin = pickle.loads(pickle.dumps(environment))
    assert twin.arms == ("b", "a")
    assert (rewards_of(twin, 0, 50) == rewards_of(environment, 0, 50)).all()


def test_input_is_copied():
    means, table = np.array([0.0, 1.0]), np.ones((3, 2))
    environments = cb.Bernoulli(means), cb.RewardTable(table)
    means[:], table[:] = 0.5, 0.5
    assert all((rewards_of(environment, 1, 3) == 1).all() for environment in environments)


@pytest.mark.parametrize(
    ("cls", "arguments", "message"),
    [
        (cb.Bernoulli, ([],), "number of arms"),
        (cb.Bernoulli, ({"a": 0.5, "b": 90},), "arm 'b' is 90"),
        (cb.Bernoulli, ([0.5, nan],), "arm 1 is nan"),
        (cb.Bernoulli, (0.5,), "list or an array"),
        (cb.Gaussian, ([0, inf],), "arm 1 must be finite"),
        (cb.Gaussian, ([0, 1], -1), "sd of arm 0"),
        (cb.Gaussian, ([0, 1], [1]), "1 rows where 2"),
        (cb.Categorical, ([1, 2], [[1, 1], [0, 0]]), "arm 1"),
        (cb.Categorical, ([1, 2], {"a": [1, 1], "b": [3, -1]}), "arm 'b'"),
        (cb.Categorical, ([1, 2], [[1, 1], [inf, 1], [nan, 1]]), "arm 1"),
        (cb.Categorical, ([1, 2], [[1, 1, 1]]), "3 numbers, not 2"),
        (cb.Categorical, ([1, nan], [[1, 1]]), "finite"),
        (cb.Piecewise, ([],), "at least one phase"),
        (cb.Piecewise, ([cb.Bernoulli([1])],), r"\(rounds, environment\)"),
        (cb.Piecewise, ([(0, cb.Bernoulli([1]))],), "rounds of phase 0"),
        (cb.Piecewise, ([(5, cb.Bernoulli([1])), (5, cb.Bernoulli([1, 0]))],), "phase 1"),
        (cb.Piecewise, ([(5, cb.Bernoulli([1])), (5, cb.Bernoulli({"a": 1}))],), "phase 1"),
        (cb.Piecewise, ([(5, None)],), r"\(rounds, environment\)"),
        (cb.Piecewise, ([(5, cb.RewardTable([[1]]))],), "needs constant means"),
        (cb.RewardTable, ([[1, 0], [1]],), "every round and arm"),
        (cb.RewardTable, ([[1, 0], [1, nan]],), "row 1, column 1"),
        (cb.Environment, (2,), "needs a method reward"),
    ],
)
def test_bad_description(cls, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cls(*arguments)


@pytest.mark.parametrize("cls", [cb.Bernoulli, cb.Gaussian, cb.Piecewise, cb.RewardTable])
def test_environment_that_skipped_init_raises(cls):
    with pytest.raises(RuntimeError, match="__init__"):
        cb.simulate(cb.UCB(2), cls.__new__(cls), 5)
