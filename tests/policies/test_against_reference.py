"""On the same history, each policy agrees with its plain-Python twin."""

import numpy as np
import pytest
from support import BOUNDED, DISCOUNTING, POLICIES, assert_frequencies, each

import cbandit as cb
from cbandit import reference

SAMPLED = ("thompson", "gaussian")  # the reference can only draw from them
CLOSED_FORM = [name for name in POLICIES if name not in (*SAMPLED, "commit")]


def twins(make, arms, **options):
    policy = make(arms, seed=0, **options)
    twin = getattr(reference, type(policy).__name__)
    return policy, twin(arms, seed=0, **getattr(make, "keywords", {}), **options)


def play_round(policy, twin, rewards):
    arm = policy.select()
    for either in policy, twin:
        if isinstance(policy, cb.Hedge):
            either.update_all(rewards.tolist())
        else:
            either.update(arm, float(rewards[policy.arms.index(arm)]))


def assert_agree(policy, twin, rows):
    for rewards in rows:
        np.testing.assert_allclose(policy.copy().probabilities(), twin.probabilities(), atol=1e-7)
        play_round(policy, twin, rewards)
    np.testing.assert_allclose(policy.counts, twin.counts)
    np.testing.assert_allclose(policy.means, twin.means)


def fractions(rounds, n_arms):
    return np.random.default_rng(0).beta(np.linspace(1, 2, n_arms), 2, (rounds, n_arms))


@each(CLOSED_FORM)
@pytest.mark.parametrize("arms", [2, list("abcdefg")])
@pytest.mark.parametrize("binary", [False, True])
def test_probabilities(make, arms, binary):
    policy, twin = twins(make, arms)
    rows = fractions(300, len(policy.arms))
    assert_agree(policy, twin, rows.round() if binary else rows)


@each([name for name in DISCOUNTING if name in CLOSED_FORM])
def test_discount(make):
    assert_agree(*twins(make, 4, discount=0.97), fractions(200, 4))


@each([name for name in BOUNDED if name in CLOSED_FORM])
def test_reward_range(make):
    assert_agree(*twins(make, 3, reward_range=(-10, 30)), 40 * fractions(100, 3) - 10)


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (cb.Fixed, {"weights": [1, 0, 3]}),
        (cb.EpsilonFirst, {"horizon": 100, "epsilon": 0.29}),
        (cb.EpsilonFirst, {"horizon": 400}),
        (cb.EpsilonFirst, {"horizon": 100, "epsilon": 0.2, "commit": True}),
        (cb.EpsilonGreedy, {"epsilon": 30, "power": 2}),
        (cb.EpsilonGreedy, {"power": 0.5}),
        (cb.Exp3, {"horizon": 50}),
        (cb.Exp3, {"learning_rate": 0.5}),
        (cb.Exp3, {"implicit": True}),
        (cb.Hedge, {"horizon": 50}),
        (cb.Hedge, {"learning_rate": 40}),
    ],
)
def test_other_settings(cls, options):
    rows = fractions(200, 3)
    rows[100:] = rows[100:, ::-1] ** [0.1, 1, 9]  # the best arm changes
    assert_agree(*twins(cls, 3, **options), rows)


@each(SAMPLED)
@pytest.mark.parametrize("discount", [1.0, 0.97])
def test_draws(make, discount):
    policy, twin = twins(make, 5, discount=discount)
    for t, rewards in enumerate(fractions(60, 5)):
        for either in policy, twin:
            either.update(t % 5, rewards[t % 5])
    draws = [twin.select() for _ in range(10_000)]
    assert_frequencies(np.bincount(draws, minlength=5), policy.probabilities())


def test_hedge_after_top_k():
    """While the leaders are hidden, the weights are rebased on arms far behind them."""
    policy, twin = twins(cb.Hedge, 40)
    rows = fractions(420, 40) / 9
    rows[:400, 0] = rows[400:, 1] = 1
    for rewards in rows:
        policy.select_top(20)
        for either in policy, twin:
            either.update_all(rewards.tolist())
        np.testing.assert_allclose(policy.probabilities(), twin.probabilities(), atol=1e-7)
