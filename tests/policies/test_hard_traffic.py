"""Rare payouts, short memories, late rewards and masks do not make a policy lose the best arm."""

import numpy as np
import pytest
from scipy import stats
from support import WEIGHTED, column, each, play

import cbandit as cb

CLICK_RATES = [0.05, 0.04, 0.03, 0.02, 0.01]


def regret(policy, means, horizon=10_000, runs=20, **options):
    return cb.simulate(policy, cb.Bernoulli(means), horizon, runs, seed=0, **options).regret[-1]


def test_gaussian_thompson_finds_a_rare_large_payout():
    shop = cb.Categorical([0, 5, 100], [[0.9, 0.1, 0], [0.98, 0, 0.02]])
    pulls = cb.simulate(cb.GaussianThompson(2), shop, 10_000, 400, seed=0).pulls
    assert (pulls[:, 1] < 1000).mean() < 0.03


def test_gaussian_thompson_finds_the_better_price():
    page = cb.Categorical([0, 9, 99], [[0.96, 0.04, 0], [0.994, 0, 0.006]])
    lost = cb.simulate(cb.GaussianThompson(2), page, 200_000, 100, seed=0).regret[-1]
    assert lost < 0.03 * 200_000 * 0.006 * 99


@pytest.mark.parametrize("pulls", [100, 1000, 10_000])
@pytest.mark.parametrize("reward", [0.0, 0.1, -7.3])
@pytest.mark.parametrize("as_totals", [False, True])
def test_an_arm_with_equal_rewards_has_two_degrees_of_freedom(pulls, reward, as_totals):
    """Its rival's mean is all but known: 1 higher, with a variance of 4."""
    policy, many, mean = cb.GaussianThompson(2), 1e12, reward + 1
    if as_totals:
        policy.add_totals([0], [pulls], [pulls * reward], [pulls * reward**2])
    else:
        policy.update_many([0] * pulls, [reward] * pulls)
    policy.add_totals([1], [many], [many * mean], [many * (mean**2 + 4)])
    assert policy.probabilities()[0] == pytest.approx(stats.t.sf((pulls / 4) ** 0.5, 2), rel=2e-3)


@pytest.mark.parametrize(("n_arms", "discount"), [(10, 0.99), (100, 0.999), (500, 0.999)])
def test_gaussian_thompson_with_a_short_memory(n_arms, discount):
    means = np.linspace(0.9, 0.1, n_arms)
    ours, greedy = (
        regret(cls(n_arms, discount=discount), means, runs=4)
        for cls in (cb.GaussianThompson, cb.EpsilonGreedy)
    )
    assert ours < 1.2 * greedy


def test_a_short_memory_narrows_draws_but_not_probability_best():
    short, full = cb.GaussianThompson(2, discount=0.9), cb.GaussianThompson(2)
    for policy in short, full:
        policy.set_totals([0, 1], [5, 5], [3, 2], [3, 2])
    np.testing.assert_allclose(short.probability_best(), full.probabilities(), atol=1e-6)
    assert short.probabilities()[0] > full.probabilities()[0] + 0.1


@pytest.mark.parametrize("cls", [cb.Exp3, cb.TsallisINF])
@pytest.mark.parametrize("delay", [1, 10, 1000])
def test_late_rewards_cost_little(cls, delay):
    prompt = regret(cls(5), CLICK_RATES, 60_000)
    assert regret(cls(5), CLICK_RATES, 60_000, delay=delay) < 1.2 * prompt


def test_tsallis_keeps_the_best_arm_when_rewards_are_very_late():
    world = cb.Bernoulli(CLICK_RATES)
    result = cb.simulate(cb.TsallisINF(5), world, 60_000, 30, seed=0, delay=1000)
    assert result.pulls[:, 0].min() > 30_000


@each(WEIGHTED)
@pytest.mark.parametrize("earlier", [0, 2000])
def test_an_arm_recovers_from_a_loss_at_a_tiny_propensity(make, earlier):
    policy, means = make(3, seed=0), [0.7, 0.5, 0.5]
    play(policy, earlier, means)
    policy.update(0, 0.0, 1e-9)
    assert play(policy, 4000, means)[-1000:].count(0) > 800


@pytest.mark.parametrize("cls", [cb.Exp3, cb.TsallisINF])
@pytest.mark.parametrize("seed", range(4))
def test_top_k_keeps_both_good_arms_on_the_page(cls, seed):
    policy, means, shown = cls(10, seed=seed), [0.2, 0.14] + [0.04] * 8, np.zeros(10)
    for t, luck in enumerate(np.random.default_rng(seed).random((10_000, 3)).tolist()):
        for (arm, propensity), u in zip(policy.choose_top(3), luck, strict=True):
            policy.update(arm, float(u < means[arm]), propensity)
            shown[arm] += t >= 8000
    assert shown[:2].min() > 1600


@pytest.mark.parametrize("cls", [cb.Exp3, cb.TsallisINF])
def test_late_rewards_follow_a_change_in_which_every_rate_rises(cls):
    """A baseline that lagged would credit the old leader with the rise, and bury its rivals."""
    rates = [(10_000, [0.2, 0.1, 0.1]), (5000, [0.7, 0.6, 0.6]), (45_000, [0.7, 0.6, 0.95])]
    world = cb.Piecewise([(rounds, cb.Bernoulli(means)) for rounds, means in rates])
    assert cb.simulate(cls(3), world, runs=20, seed=0, delay=5).pulls[:, 2].mean() > 22_500


@each(["exp3", "tsallis"])
def test_the_order_of_a_logged_batch_does_not_matter(make):
    world = np.random.default_rng(0)
    arms = world.choice(3, 3000, p=[0.5, 0.25, 0.25])
    rewards, propensities = world.random(3000) < 0.2 + 0.1 * arms, np.where(arms, 0.25, 0.5)
    losses = []
    for order in np.arange(3000), np.argsort(arms):
        policy = make(3)
        policy.update_many(arms[order], rewards[order], propensities[order])
        losses.append(column(policy, "loss"))
    expected = np.bincount(arms, (0.5 - rewards) / propensities)
    np.testing.assert_allclose(losses, [expected] * 2, atol=0.02 * np.ptp(expected))


@pytest.mark.parametrize("make", [cb.Exp3, cb.TsallisINF])
def test_reading_probabilities_does_not_change_what_a_revision_does(make):
    policy = make(2, seed=0)
    policy.update(policy.select(among=[0]), 0.0, 1.0)
    policy.select_many(3)
    reader = policy.copy()
    reader.probabilities()
    for twin in policy, reader:
        twin.revise(0, 0.0, 1.0, 1.0)
        twin.update(1, 0.0, 0.5)
    assert policy.choose() == reader.choose()
