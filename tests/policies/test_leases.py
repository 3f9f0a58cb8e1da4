"""A lease spares the policy its rounds, and changes no draw."""

from functools import partial

import numpy as np
import pytest

import cbandit as cb

LEASING = {
    "ucb": cb.UCB,
    "ucb-narrow": partial(cb.UCB, alpha=0.3),
    "klucb": cb.KLUCB,
    "imed": cb.IMED,
    "greedy": cb.EpsilonGreedy,
    "greedy-decaying": partial(cb.EpsilonGreedy, power=0.5),
    "greedy-vanishing": partial(cb.EpsilonGreedy, epsilon=1e100, power=100),
    "first": partial(cb.EpsilonFirst, horizon=3000),
    "first-commits": partial(cb.EpsilonFirst, horizon=3000, commit=True),
    "gittins": cb.Gittins,
    "maillard": cb.Maillard,
    "exp3": cb.Exp3,
    "exp3-ix": partial(cb.Exp3, learning_rate=0.05, implicit=True),
    "thompson": cb.Thompson,
    "thompson-wary": partial(cb.Thompson, prior=(1, 60)),
    "thompson-hopeful": partial(cb.Thompson, prior=(30, 0.5)),
}
WORLDS = {
    "clear": np.linspace(0.1, 0.9, 5),
    "low": [0.1, 0.05, 0.02, 0.02, 0.01, 0.01],
    "sure": [1.0, 0.9, 0.5, 0.0],
    "many": [*np.linspace(0.05, 0.3, 69), 0.9],
}


@pytest.mark.parametrize("name", LEASING)
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("binary", [True, False])
def test_a_policy_that_keeps_no_cache_draws_the_same(name, world, binary):
    """A copy starts without caches. The leader falls near the end, and some rewards come late."""
    means, luck, rounds = np.array(WORLDS[world]), np.random.default_rng(0), 3000
    table = np.where(np.arange(rounds)[:, None] < 0.8 * rounds, means, means[::-1])
    table = 1.0 * (luck.random(table.shape) < table)
    settings = {}
    if not binary:
        table = 1000 + 3 * np.abs(table - 0.2 * luck.random(table.shape))
        settings = {} if name.startswith(("greedy", "first")) else {"reward_range": (1000, 1003)}
    policy = LEASING[name](len(means), seed=1, **settings)
    twin = policy.copy()
    for t, row in enumerate(table.tolist()):
        twin = twin.copy()
        choices = [(policy.select(), None)] if t % 211 else [policy.choose(), policy.choose()]
        assert choices == ([(twin.select(), None)] if t % 211 else [twin.choose(), twin.choose()])
        for arm, propensity in choices:
            policy.update(arm, row[arm], propensity)
            twin.update(arm, row[arm], propensity)
    assert (policy.probabilities() == twin.probabilities()).all()
    assert policy.rng.random() == twin.rng.random()


def assert_same_draws(policy, reward_of, rounds):
    """With nothing but rounds, so that leases run their full length."""
    twin = policy.copy()
    for _ in range(rounds):
        twin = twin.copy()
        arm = policy.select()
        assert arm == twin.select()
        reward = reward_of(arm)
        policy.update(arm, reward)
        twin.update(arm, reward)
    assert policy.rng.random() == twin.rng.random()


def test_exploration_that_vanishes_by_overflow():
    """t ** 100 is infinite from t = 1210, and a round then draws no word."""
    assert_same_draws(cb.EpsilonGreedy(3, epsilon=1e100, power=100, seed=0), float, 2000)


@pytest.mark.parametrize("seed", range(5))
def test_a_posterior_shape_that_rounds_to_either_side_of_1(seed):
    """Half a failure from the prior, and half from a reward in the middle of the range."""
    policy = cb.Thompson(4, prior=(0.5, 0.5), reward_range=(0.1, 0.7), seed=seed)
    policy.update(0, 0.4)
    assert_same_draws(policy, lambda arm: 0.1 if arm else 0.7, 1000)


@pytest.mark.parametrize("plus", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_means_that_differ_by_rounding_alone(plus, seed):
    """The same rewards in another order: their indices are closer than Newton's method can tell."""
    policy, luck = cb.KLUCB(30, plus=plus, seed=seed), np.random.default_rng(seed)
    assert_same_draws(policy, lambda _: 0.7 if luck.random() < 0.3 else 0.1, 1000)


def test_a_clock_that_moves_when_the_count_of_rounds_is_too_large_to():
    policy, luck = cb.UCB(20, seed=0), np.random.default_rng(0)
    policy.add_totals(range(20), [1e15] * 20, luck.random(20) * 1e15)
    policy.forget(1e-15)
    assert_same_draws(policy, lambda arm: float(luck.random() < arm / 20), 1000)
