"""The reference against answers worked out without it: it is the oracle for everything else."""

import math
import random
import statistics
from collections import defaultdict

import numpy as np
import pytest
from scipy import optimize, special, stats

from cbandit import reference as ref

MEANS = (0.9, 0.8)


def exact_regret(policy, horizon):
    """Expected pseudo-regret on MEANS, by recursion over all but negligible histories."""
    histories = {(0, 0, 0, 0): 1.0}
    regret = 0.0
    for t in range(horizon):
        following = defaultdict(float)
        for (n0, n1, s0, s1), chance in histories.items():
            if chance < 1e-9:
                continue
            policy.rounds, policy.counts, policy.sums = t, [n0, n1], [s0, s1]
            first, second = (chance * p for p in policy.probabilities())
            regret += second * (MEANS[0] - MEANS[1])
            following[n0 + 1, n1, s0 + 1, s1] += first * MEANS[0]
            following[n0 + 1, n1, s0, s1] += first * (1 - MEANS[0])
            following[n0, n1 + 1, s0, s1 + 1] += second * MEANS[1]
            following[n0, n1 + 1, s0, s1] += second * (1 - MEANS[1])
        histories = following
    return regret


def taught(policy, history):
    for row in history:
        policy.update(*row)
    return policy


def assert_mean_near(samples, expected, stderr=0.0):
    spread = math.hypot(statistics.stdev(samples) / math.sqrt(len(samples)), stderr)
    assert abs(statistics.fmean(samples) - expected) < 4 * spread


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (ref.UCB(2), 2.072093),
        (ref.UCB(2, alpha=1), 1.70854),
        (ref.KLUCB(2), 1.439161),
        (ref.KLUCB(2, plus=True), 1.540192),
        (ref.IMED(2), 1.650705),
        (ref.Maillard(2), 1.737044),
        (ref.EpsilonGreedy(2), 1.620112),
        (ref.EpsilonGreedy(2, power=1), 1.581841),
    ],
)
def test_exact_regret(policy, expected):
    assert exact_regret(policy, 50) == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize(
    ("policy", "horizon", "runs", "expected", "stderr"),
    [
        (ref.Thompson(2), 50, 1000, 1.631378, 0.0),
        (ref.EpsilonGreedy(2), 50, 1000, 1.620112, 0.0),
        (ref.EpsilonFirst(2, 10_000, epsilon=0.1, commit=True), 10_000, 8, 50.0228, 0.0477),
        (ref.Exp3(2, horizon=10_000), 10_000, 8, 89.3324, 0.4449),
        (ref.TsallisINF(2), 10_000, 8, 27.649, 0.5279),
    ],
)
def test_simulated_regret(policy, horizon, runs, expected, stderr):
    result = ref.simulate(policy, ref.Bernoulli(MEANS), horizon, runs, seed=0)
    assert_mean_near(result.final_regret, expected, stderr)
    assert result.final_regret == pytest.approx(
        [0.1 * pulls[1] for pulls in result.pulls], abs=1e-6
    )
    assert policy.rounds == 0


def test_kl_ucb_index_solves_its_equation():
    policy = taught(ref.KLUCB(2), [(0, 1), (0, 0), (0, 0), (1, 0)])
    root = optimize.brentq(
        lambda q: 3 * special.rel_entr([1 / 3, 2 / 3], [q, 1 - q]).sum() - math.log(4), 1 / 3, 0.999
    )
    assert policy.indices() == pytest.approx([root, 0.75], abs=1e-10)


def test_discount_ages_every_arm_and_rewards_are_scaled():
    policy = ref.UCB(["a", "b"], discount=0.5, reward_range=(1, 5))
    taught(policy, [("a", 5), ("b", 2), ("b", 1)])
    assert policy.counts == [0.25, 1.5]
    assert policy.means == pytest.approx([5, 4 / 3])
    assert policy.indices()[0] == pytest.approx(1 + math.sqrt(8 * math.log(1.75)))
    with pytest.raises(ValueError, match="outside reward_range"):
        policy.update("a", 0)


@pytest.mark.parametrize(("commit", "expected"), [(True, [1, 0, 0]), (False, [0, 1, 0])])
def test_epsilon_first_commits_when_exploration_ends(commit, expected):
    policy = ref.EpsilonFirst(3, 100, epsilon=0.02, commit=commit)
    assert taught(policy, [(0, -1)]).probabilities() == [1 / 3] * 3
    assert taught(policy, [(1, -2), (0, -9)]).probabilities() == expected


def test_exp3_weighs_losses_by_propensity():
    history = [(0, 0.25, 0.5), (2, 0.0, 0.1)]
    plain = taught(ref.Exp3(3, learning_rate=0.2), history)
    implicit = taught(ref.Exp3(3, learning_rate=0.2, implicit=True), history)
    assert plain.probabilities() == pytest.approx(special.softmax([-0.3, 0, -2]))
    assert implicit.probabilities() == pytest.approx(special.softmax([-0.25, 0, -1]))


@pytest.mark.parametrize(("rounds", "blocks"), [(0, 1), (63, 32), (64, 34), (2000, 1024)])
def test_anytime_exp3_holds_its_rate(rounds, blocks):
    policy = taught(ref.Exp3(2), [(0, 1.0)] * rounds)
    assert policy.rate() == pytest.approx(math.sqrt(math.log(2) / (4 * blocks)))


def test_adahedge_follows_the_leader_and_then_its_gap():
    policy = ref.Hedge(2)
    policy.update_all([1, 1])
    assert policy.probabilities() == [0.5, 0.5]
    policy.update_all([1, 0])  # G = 1/2, so eta = 2 ln 2
    assert policy.probabilities() == pytest.approx([0.8, 0.2])
    policy.update_all({0: 0, 1: 1})
    assert policy.mixability_gap == pytest.approx(1.3 + math.log(0.8 / 4 + 0.2) / math.log(4))


def test_hedge_keeps_its_bound_on_a_table_that_fools_the_leader():
    table = ref.RewardTable([[0.5, 0]] + [[0, 1], [1, 0]] * 200)
    results = ref.compare(
        {"hedge": ref.Hedge(2, horizon=401), "leader": ref.Hedge(2, learning_rate=math.inf)},
        table,
        horizon=401,
        runs=20,
        seed=0,
    )
    assert statistics.fmean(results["hedge"].final_regret) < math.sqrt(401 * math.log(2) / 2)
    assert min(results["leader"].final_regret) >= 200


def test_tsallis_distribution_has_one_normaliser():
    policy = taught(ref.TsallisINF(3), [(0, 0.0, 0.5), (1, 0.5, 0.25), (2, 1.0, 0.5)])
    x = optimize.brentq(lambda x: sum(1 / (loss - x) ** 2 for loss in (2, 2, 0)) - 1, -9, -0.5)
    assert policy.probabilities() == pytest.approx([1 / (loss - x) ** 2 for loss in (2, 2, 0)])


def test_gaussian_thompson_draws_from_student_posteriors():
    steady, wild = [3.0, 3.0, 3.0], [-4.0, 1.0, 9.0, 0.0]
    history = [(0, reward) for reward in steady] + [(1, reward) for reward in wild]
    policy = taught(ref.GaussianThompson(2, seed=0), history)
    first = stats.t(2, 3.0, math.sqrt(np.var(steady + wild) / 3))
    second = stats.t(3, 1.5, stats.sem(wild))
    assert_mean_near([policy.select() for _ in range(20_000)], second.expect(first.cdf))


@pytest.mark.parametrize(
    ("environment", "mean"),
    [
        (ref.Bernoulli({"a": 0.1, "b": 0.3}), 0.3),
        (ref.Gaussian([0.0, -2.0], 3.0), -2.0),
        (ref.Categorical([1, 3, 5], [[1, 0, 0], [1, 1, 2]]), 3.5),
    ],
)
def test_rewards_have_the_stated_mean(environment, mean):
    rng = random.Random(0)
    assert environment.means[1] == mean
    assert_mean_near([environment.reward(1, t, rng) for t in range(5000)], mean)


def test_piecewise_regret_is_against_each_phase():
    phases = ref.Piecewise([(10, ref.Bernoulli([0.9, 0.5])), (10, ref.Bernoulli([0.2, 0.7]))])
    result = ref.simulate(ref.Fixed(2, weights=[1, 0]), phases, horizon=30, runs=1)
    assert result.final_regret == pytest.approx([20 * 0.5])


@pytest.mark.parametrize(("delay", "batch_size"), [(0, 1), (4, 1), (0, 5), (3, 8)])
def test_rewards_wait_for_their_delay_and_batch(delay, batch_size):
    # Following the leader guesses until the first rewards arrive, and is right from then on.
    leader, arms = ref.Hedge(2, learning_rate=math.inf), ref.Bernoulli([1, 0])
    result = ref.simulate(leader, arms, 20, 400, seed=0, delay=delay, batch_size=batch_size)
    assert_mean_near(result.final_regret, (delay + batch_size) / 2)
