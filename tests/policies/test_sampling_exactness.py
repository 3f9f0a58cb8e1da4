"""Thinning and rejection draw from the textbook distributions, which SciPy computes here."""

import numpy as np
import pytest
from scipy import special, stats
from support import assert_frequencies

import cbandit as cb
from cbandit.format import decode, encode

DRAWS = 100_000


def win_chances(cdf, quantile, parameters):
    """P(each arm's draw is the largest): the integral of the others' cdfs against its own.

    Arms with the same parameters are one group, and share its chance equally.
    """
    groups, group_of, sizes = np.unique(parameters, axis=0, return_inverse=True, return_counts=True)
    levels = special.expit(np.linspace(-22, 22, 8000 // len(groups)))
    columns = groups.T[:, :, None]
    grid = np.unique(quantile(levels, *columns))
    largest = cdf(grid, *columns) ** sizes[:, None]  # the cdf of each group's largest draw
    middle = np.maximum((largest[:, 1:] + largest[:, :-1]) / 2, 1e-300)
    others = np.exp(np.log(middle).sum(axis=0) - np.log(middle))
    chances = (np.diff(largest) * others).sum(axis=1)
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    return (chances / chances.sum() / sizes)[group_of.ravel()]


def thompson_chances(counts, sums, prior=(1.0, 1.0), among=slice(None)):
    shapes = np.column_stack([prior[0] + sums, prior[1] + counts - sums])[among]
    return win_chances(stats.beta.cdf, stats.beta.ppf, shapes)


def gaussian_chances(counts, sums, among=slice(None), least_pulls=0):
    """For rewards of 0 or 1, whose squares sum to `sums`."""
    means, overall = sums / counts, sums.sum() / counts.sum()
    variances = np.maximum(means * (1 - means) * counts / (counts - 1), overall * (1 - overall))
    dof = np.where(means * (1 - means) > 0, counts - 1, np.minimum(counts - 1, 2))
    scales = np.sqrt(variances / np.maximum(counts, least_pulls))
    parameters = np.column_stack([dof, means, scales])[among]
    return win_chances(stats.t.cdf, stats.t.ppf, parameters)


def maillard_chances(counts, sums, among=slice(None)):
    means = (sums / counts)[among]
    kl = special.rel_entr(means, means.max()) + special.rel_entr(1 - means, 1 - means.max())
    return special.softmax(-counts[among] * kl)


RULES = {
    cb.Thompson: thompson_chances,
    cb.GaussianThompson: gaussian_chances,
    cb.Maillard: maillard_chances,
}
each_rule = pytest.mark.parametrize("cls", RULES)

STATES = {  # rows of (arms, count, successes)
    "two": [(1, 30, 20), (1, 12, 6)],
    "small-counts": [(1, 2, 0), (1, 2, 1), (2, 3, 2), (1, 5, 1), (1, 9, 7)],
    "one-leader": [(1, 5000, 2600), (1, 900, 440), (3, 200, 88), (5, 30, 9), (2, 6, 0)],
    "crowd": [(1, 400, 240), (300, 40, 14), (700, 12, 1), (2000, 14, 0)],
    "identical": [(1000, 20, 10)],
    "rare-clicks": [(1, 10**6, 130), (4, 10**5, 8), (20, 30_000, 1), (20, 40_000, 0)],
    "nearly-one": [(1, 5000, 4995), (3, 900, 897), (10, 200, 196)],
    "billions": [(1, 10**9, 3 * 10**8), (3, 10**9, 299_975_000), (3, 10**4, 2920), (2, 9, 0)],
}


def in_state(cls, state, **options):
    rows = np.array(STATES[state])
    counts, sums = np.repeat(rows[:, 1:], rows[:, 0], axis=0).T.astype(float)
    order = np.random.default_rng(0).permutation(len(counts))
    counts, sums = counts[order], sums[order]
    policy = cls(len(counts), seed=5, **options)
    policy.add_totals(range(len(counts)), counts, sums, sums)
    return policy, counts, sums


def assert_draws(arms, expected):
    """Arm by arm, and also by groups of equally likely arms, where a small bias would add up."""
    tally = np.bincount(arms, minlength=len(expected))
    assert_frequencies(tally, expected)
    group = np.unique(expected, return_inverse=True)[1]
    assert_frequencies(np.bincount(group, tally), np.bincount(group, expected))


@each_rule
@pytest.mark.parametrize("state", STATES)
def test_draws_and_probabilities(cls, state):
    policy, counts, sums = in_state(cls, state)
    expected = RULES[cls](counts, sums)
    np.testing.assert_allclose(policy.probabilities(), expected, atol=3e-5)
    assert_draws(policy.select_many(DRAWS), expected)


@pytest.mark.parametrize("prior", [(0.5, 0.5), (0.2, 30.0), (40.0, 3.0)])
@pytest.mark.parametrize("state", ["small-counts", "crowd", "rare-clicks"])
def test_thompson_priors(prior, state):
    policy, counts, sums = in_state(cb.Thompson, state, prior=prior)
    assert_draws(policy.select_many(DRAWS), thompson_chances(counts, sums, prior))


@pytest.mark.parametrize("prior", [(1, 1), (0.001, 0.001), (0.001, 50), (50, 0.001), (1e15, 1e15)])
@pytest.mark.parametrize("n_arms", [2, 40])
def test_fresh_thompson_is_uniform(prior, n_arms):
    """With tiny priors most draws round to 0 or 1, and must not tie there."""
    arms = cb.Thompson(n_arms, prior=prior, seed=0).select_many(10_000)
    assert_draws(arms, np.full(n_arms, 1 / n_arms))


@each_rule
@pytest.mark.parametrize("state", ["one-leader", "crowd"])
@pytest.mark.parametrize("floor", [0.0, 1e-4])
def test_mask_and_floor(cls, state, floor):
    policy, counts, sums = in_state(cls, state, min_probability=floor)
    policy.select_many(1000)  # tunes the thresholds to a leader that the mask then leaves out
    among = np.flatnonzero((counts < counts.max()) & (np.arange(len(counts)) % 4 > 0))
    expected = np.zeros(len(counts))
    expected[among] = floor + (1 - len(among) * floor) * RULES[cls](counts, sums, among=among)
    assert_draws(policy.select_many(DRAWS, among), expected)
    if len(among) < 100:
        assert_draws([policy.select(among) for _ in range(10_000)], expected)


@each_rule
@pytest.mark.parametrize("n_arms", [6, 140])
def test_second_slot_is_drawn_from_the_rest(cls, n_arms):
    """With 140 arms the first pick is hidden from the fast path; with 6 the rest are scanned."""
    counts, sums = np.full(n_arms, 20.0), np.full(n_arms, 4.0)
    counts[:3], sums[:3] = (60, 30, 8), (36, 16, 4)
    policy = cls(n_arms, seed=2)
    policy.add_totals(range(n_arms), counts, sums, sums)
    first, second = np.array([policy.select_top(2) for _ in range(15_000)]).T
    assert_draws(first, RULES[cls](counts, sums))
    assert_draws(second[first == 0] - 1, RULES[cls](counts, sums, among=slice(1, None)))


@each_rule
@pytest.mark.parametrize("discount", [1.0, 0.999])
def test_after_learning_online(cls, discount):
    """The caches were repaired reward by reward, and the leader has just collapsed."""
    policy, world = cls(12, seed=4, discount=discount), np.random.default_rng(4)
    counts, sums = np.zeros((2, 12))
    means = np.linspace(0.3, 0.6, 12)
    for t in range(1260):
        arm = policy.select() if t > 120 else t % 12
        reward = float(t < 1200 and world.random() < means[arm])
        policy.update(arm, reward)
        counts, sums = discount * counts, discount * sums
        counts[arm] += 1
        sums[arm] += reward
    narrowed = {"least_pulls": (3 * 12 * (30 * 12 * (1 - discount)) ** 2) ** 2}
    expected = RULES[cls](counts, sums, **narrowed if cls is cb.GaussianThompson else {})
    assert_draws(policy.select_many(DRAWS // 2), expected)


@each_rule
@pytest.mark.parametrize("n_arms", [5, 40])
def test_each_draw_while_learning(cls, n_arms):
    """Over a run, (chosen - probability) is a martingale: one stale cache would make it drift."""
    policy, world = cls(n_arms, seed=6), np.random.default_rng(6)
    means = np.linspace(0.3, 0.6, n_arms)
    tally, expected = np.zeros((2, n_arms))  # by rank of probability
    for _ in range(6):
        policy.forget(0.0)
        for luck in world.random(400):
            chances = policy.copy().probabilities()
            arm = policy.select()
            policy.update(arm, float(luck < means[arm]))
            order = np.argsort(chances)
            tally += order == arm
            expected += chances[order]
    assert_frequencies(tally, expected / expected.sum())


@pytest.mark.parametrize(
    ("count", "wins"), [(5000, 500), (200, 100), (400, 394), (30, 30), (60, 6), (10**9, 10**4)]
)
@pytest.mark.parametrize("shortfall", [0.01, 0.002])
@pytest.mark.parametrize("rivals", [0, 0.2])
def test_a_lone_leader_loses_as_often_as_it_should(count, wins, shortfall, rivals):
    """It is seldom drawn, only known to exceed the threshold. Arm 1 sits just under that, and wins
    when the leader falls short; arm 2 has a wide posterior that may reach over it."""
    level = stats.beta.ppf(shortfall, 1 + wins, 1 + count - wins)
    sure = 1e4 * count  # pulls enough to leave next to no doubt
    failures = np.log(rivals or 1e-12) / np.log1p(-level)
    counts = np.array([count, sure, max(failures - 1, 0)])
    sums = np.array([wins, sure * level * (1 - 1e-3), 0])
    policy = cb.Thompson(4)
    policy.add_totals(range(4), [*counts, sure], [*sums, 0])
    record = decode(policy.to_bytes())
    record["scalars"]["threshold"] = level / (1 - level)
    runs = cb.simulate(cb.from_bytes(encode(record)), cb.Bernoulli([0] * 4), 1, 300_000, seed=0)
    assert_frequencies(runs.pulls.sum(axis=0), [*thompson_chances(counts, sums), 0])


@pytest.mark.parametrize("shift", [0.0, 0.4, 50.0, -50.0])
def test_gaussian_arms_without_a_reward_follow_the_pooled_mean(shift):
    """The shift moves that mean by less than its cap allows, or by more."""
    policy, counts = cb.GaussianThompson(12, seed=2), np.array([2000.0, 8.0])
    for offset in 0.0, shift:
        means = np.array([0.0, 4.0]) + offset
        policy.set_totals([0, 1], counts, counts * means, counts * (means**2 + 1))
        arms = policy.select_many(DRAWS)

    overall = counts @ means / counts.sum()
    pooled = 1 + counts @ (means - overall) ** 2 / counts.sum()
    variances = np.maximum(counts / (counts - 1), pooled)
    known = np.column_stack([counts - 1, means, np.sqrt(variances / counts)])
    parameters = np.vstack([known, [[1, overall, np.sqrt(pooled / 2)]] * 10])
    assert_draws(arms, win_chances(stats.t.cdf, stats.t.ppf, parameters))


def test_gaussian_thompson_ignores_unit_and_offset():
    rewards = np.random.default_rng(0).normal(np.tile([0, 0.2, 0.4, 0.1, 0.3], 12))
    chances = []
    for scale, offset in (1, 0), (1e-9, 0), (1e12, -3e12), (1, 1e8):
        policy = cb.GaussianThompson(5, seed=0)
        policy.update_many(np.tile(np.arange(5), 12), scale * rewards + offset)
        chances.append(policy.probability_best())
        assert_draws(policy.select_many(50_000), chances[0])
    np.testing.assert_allclose(chances, [chances[0]] * 4, atol=1e-6)


def test_gaussian_thompson_does_not_freeze_out_an_arm_with_equal_rewards():
    policy = cb.GaussianThompson(2)
    policy.update_many([0] * 4 + [1] * 40, [0] * 4 + [0, 0, 0, 25] * 10)
    assert policy.probabilities()[0] > 0.1


def test_tiny_probability_is_relatively_accurate():
    """Beta(1, 41) beats a sure 0.5 with probability 2**-41."""
    policy = cb.Thompson(2)
    policy.add_totals([0, 1], [1e14, 40], [5e13, 0])
    assert policy.probabilities()[1] == pytest.approx(2.0**-41, rel=1e-3, abs=0)


def test_a_draw_from_a_long_list_of_weights():
    """It passes over whole stretches of arms, of which some have no weight at all."""
    weights = np.random.default_rng(0).random(700) * (np.arange(700) // 150 % 2 == 0)
    weights[650:] = 0
    policy, among = cb.Fixed(700, weights=weights, seed=0), np.arange(1, 700)
    expected = np.append(0, weights[1:]) / weights[1:].sum()
    arms, propensities = zip(*[policy.choose(among) for _ in range(30_000)], strict=True)
    assert_draws(arms, expected)
    np.testing.assert_allclose(propensities, expected[list(arms)], rtol=1e-12)
