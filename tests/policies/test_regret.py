"""Regret against figures computed without cbandit, and against the theory."""

from functools import partial
from math import floor, hypot, log, sqrt

import numpy as np
import pytest

import cbandit as cb

TWO = [0.9, 0.8]
TEN = [0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]
FIRST = partial(cb.EpsilonFirst, horizon=10_000)

# Expected regret on TWO after 50 rounds, by recursion over every history.
EXACT = [
    (partial(cb.UCB, alpha=4), 2.072093),
    (partial(cb.UCB, alpha=1), 1.70854),
    (cb.KLUCB, 1.439161),
    (partial(cb.KLUCB, plus=True), 1.540192),
    (cb.IMED, 1.650705),
    (cb.Thompson, 1.631378),
    (cb.Maillard, 1.737044),
    (partial(cb.EpsilonGreedy, epsilon=0.1), 1.620112),
    (partial(cb.EpsilonGreedy, epsilon=1, power=1), 1.581841),
]
# (Mean, standard error) on TWO and on TEN after 10,000 rounds, from a separate simulator in C.
SIMULATED = [
    (partial(cb.UCB, alpha=4), (87.0236, 0.516), (500.3137, 0.4992)),
    (partial(cb.UCB, alpha=1), (30.6987, 0.3853), (294.873, 0.7455)),
    (cb.KLUCB, (15.1102, 0.2494), (112.9173, 0.5244)),
    (partial(cb.KLUCB, plus=True), (10.2465, 0.1932), (69.5838, 0.4456)),
    (cb.IMED, (10.4533, 0.2009), (69.7752, 0.4933)),
    (cb.Thompson, (10.3732, 0.2147), (81.0177, 0.5124)),
    (cb.Maillard, (14.5678, 0.2652), (97.826, 0.6059)),
    (partial(cb.EpsilonGreedy, epsilon=0.1), (55.2522, 0.3882), (135.1242, 3.3004)),
    (partial(cb.EpsilonGreedy, epsilon=1, power=1), (168.2224, 11.5716), (403.3076, 9.8918)),
    (partial(cb.EpsilonGreedy, epsilon=1, power=2), (237.7856, 13.4353), (432.5433, 9.9073)),
    (partial(FIRST, epsilon=0.1, commit=True), (50.0228, 0.0477), (153.2144, 5.6797)),
    (partial(FIRST, epsilon=0.1), (50.0459, 0.0493), (88.3065, 2.8643)),
    (FIRST, (14.9637, 2.9733), (231.6941, 8.7896)),
    (partial(cb.Exp3, horizon=10_000), (89.3324, 0.4449), (465.8722, 2.6642)),
    (partial(cb.Exp3, horizon=10_000, implicit=True), (93.6772, 0.4323), (533.0417, 1.719)),
    (cb.TsallisINF, (27.649, 0.5279), (244.9054, 2.5408)),
]


def name(value):
    return repr(value(2)).split(", min_")[0] if callable(value) else ""


def regret(make, means, horizon, runs):
    result = cb.simulate(make(len(means)), cb.Bernoulli(means), horizon, runs, seed=0)
    return result.regret[-1], result.regret_stderr[-1]


@pytest.mark.parametrize(("make", "expected"), EXACT, ids=name)
def test_exact_regret(make, expected):
    mean, error = regret(make, TWO, 50, 50_000)
    assert abs(mean - expected) < 4 * error


@pytest.mark.parametrize(("make", "on_two", "on_ten"), SIMULATED, ids=name)
def test_simulated_regret(make, on_two, on_ten):
    for means, (expected, its_error) in (TWO, on_two), (TEN, on_ten):
        mean, error = regret(make, means, 10_000, 500)
        assert abs(mean - expected) < 4 * hypot(error, its_error)


@pytest.mark.parametrize(
    ("cls", "least", "most"),
    [(cb.KLUCB, 0.5, 2), (cb.IMED, 0.5, 2), (cb.Thompson, 0.5, 2), (cb.UCB, 10, np.inf)],
)
def test_slope_against_lai_robbins(cls, least, most):
    result = cb.simulate(cls(2), cb.Bernoulli(TWO), 100_000, 1000, seed=0)
    curve = dict(zip(result.steps, result.regret, strict=True))
    assert least < (curve[100_000] - curve[10_000]) / log(10) / 2.2521 < most


@pytest.mark.parametrize("means", [TWO, [0.9, 0.6, 0.5, 0.1]])
@pytest.mark.parametrize("alpha", [2.5, 4])
@pytest.mark.parametrize("horizon", [None, 20_000])
def test_ucb_bounds(means, alpha, horizon):
    policy = cb.UCB(len(means), alpha=alpha, horizon=horizon)
    result = cb.simulate(policy, cb.Bernoulli(means), 20_000, 40, seed=0)
    gaps, spare = means[0] - np.array(means[1:]), alpha / (alpha - 2)
    most_pulls = 2 * alpha * log(20_000) / gaps**2 + spare
    assert (result.pulls.mean(axis=0)[1:] < most_pulls).all()
    assert result.regret[-1] < gaps @ most_pulls
    assert result.regret[-1] < sqrt(len(means) * 20_000 * (2 * alpha * log(20_000) + spare))


@pytest.mark.parametrize("make", [cb.EpsilonGreedy, FIRST, partial(FIRST, commit=True)], ids=name)
def test_constant_exploration_has_linear_regret(make):
    mean, error = regret(partial(make, epsilon=0.2), TWO, 10_000, 100)
    assert mean + 4 * error > floor(0.2 * 10_000) * (0.9 - 0.85)


def test_glie_conditions():
    policies = {power: cb.EpsilonGreedy(2, power=power) for power in (0, 1, 2)}
    results = cb.compare(
        {str(k): p for k, p in policies.items()}, cb.Bernoulli([0.9, 0.1]), 10_000, seed=0
    )
    growth = {k: r.min_pulls[-1] - r.min_pulls[r.steps == 100][0] for k, r in results.items()}
    assert results["0"].greedy_share[-1] == pytest.approx(
        0.95, abs=0.003
    )  # never greedy in the limit
    assert results["1"].greedy_share[-1] > 0.999
    assert growth["1"] > 1.8  # about ln(100) / 2
    assert growth["2"] < 0.2  # it has stopped exploring


def table_against_ucb_and_greedy(horizon):
    """After three rows that avoid ties, each pays 0 to the arms that those two would pick."""
    rows = np.ones((horizon, 3))
    rows[:3] = np.array([2, 3, 5]) ** -0.5
    players = cb.reference.UCB(3), cb.reference.EpsilonGreedy(3, epsilon=0)
    for t, row in enumerate(rows):
        picks = [player.select() for player in players]
        row[picks] *= t < 3
        for player, arm in zip(players, picks, strict=True):
            player.update(arm, row[arm])
    return cb.RewardTable(rows)


def test_adversarial_table():
    horizon, root = 10_000, sqrt(10_000 * log(3))
    bounded = {
        "exp3": (cb.Exp3(3, horizon=horizon), sqrt(2 * 3) * root),
        "anytime": (cb.Exp3(3), 2 * sqrt(3) * root),
        "rate": (cb.Exp3(3, learning_rate=0.002), log(3) / 0.002 + 0.002 * 3 * horizon / 2),
        "hedge": (cb.Hedge(3, horizon=horizon), root / sqrt(2)),
        "adahedge": (cb.Hedge(3), root + 4 / 3 * log(3) + 2),
        "tsallis": (cb.TsallisINF(3), 4 * sqrt(3 * horizon)),
    }
    policies = {"ucb": cb.UCB(3), "greedy": cb.EpsilonGreedy(3, epsilon=0)}
    policies |= {key: policy for key, (policy, _) in bounded.items()}
    results = cb.compare(policies, table_against_ucb_and_greedy(horizon), runs=60, seed=0)
    assert results["ucb"].regret[-1] > 4000
    assert results["greedy"].regret[-1] > 4000
    for key, (_, bound) in bounded.items():
        assert results[key].regret[-1] < bound + 4 * results[key].regret_stderr[-1], key


def test_exp3_is_still_learning_after_a_hundred_million_rounds():
    """The better arm changes near the end, and the rate is high enough to follow it."""
    rounds = 10**8
    before, after = cb.Bernoulli([0.5, 0.499]), cb.Bernoulli([0.1, 0.9])
    world = cb.Piecewise([(rounds, before), (2 * 10**6, after)])
    result = cb.simulate(cb.Exp3(2), world, runs=1, seed=0)
    curve = dict(zip(result.steps, result.regret, strict=True))
    assert curve[rounds] < 2 * sqrt(rounds * 2 * log(2))
    assert result.regret[-1] - result.regret[-2] < 0.01 * (result.steps[-1] - result.steps[-2])


@pytest.mark.parametrize("cls", [cb.Thompson, cb.KLUCB, cb.IMED, cb.Maillard, cb.GaussianThompson])
def test_edge_cases(cls):
    assert regret(cls, [0.3], 1000, 2)[0] == 0
    assert regret(cls, [0.0, 1.0, 0.0], 10_000, 20)[0] < (60 if cls is cb.GaussianThompson else 6)
    for mean in 0.0, 0.5, 1.0:
        pulls = cb.simulate(cls(2000), cb.Bernoulli([mean] * 2000), 20_000, 2, seed=0).pulls
        assert pulls[:, :1000].sum() == pytest.approx(20_000, rel=0.6)
        assert (pulls > 0).mean() > 0.1
    clicks = cb.simulate(cls(2), cb.Bernoulli([1e-4, 4e-4]), 500_000, 4, seed=0)
    assert clicks.pulls[:, 1].mean() > 400_000


@pytest.mark.parametrize("cls", [cb.Thompson, cb.Maillard])
def test_discount_follows_a_change(cls):
    world = cb.Piecewise([(2000, cb.Bernoulli(m)) for m in ([0.9, 0.1], [0.3, 0.9], [0.9, 0.5])])
    late = {}
    for discount in 1.0, 0.99:
        result = cb.simulate(cls(2, discount=discount), world, runs=20, seed=0)
        late[discount] = result.regret[-1]
    assert late[0.99] < 0.6 * late[1.0]
