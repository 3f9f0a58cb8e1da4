import json
import math

import numpy as np
import pytest

import cbandit as cb

LOGGING = np.array([0.7, 0.2, 0.1])
RATES = np.array([0.3, 0.5, 0.6])
POLICIES = [cb.UCB, cb.Exp3, cb.Thompson, cb.EpsilonGreedy, cb.TsallisINF, cb.Fixed]


def make_log(seed, rows):
    rng = np.random.default_rng(seed)
    arms = rng.choice(3, rows, p=LOGGING)
    return arms, rng.random(rows) < RATES[arms], LOGGING[arms]


@pytest.mark.parametrize("floor", [0, 0.05])
@pytest.mark.parametrize("kind", POLICIES)
def test_with_certain_rewards_it_is_exactly_a_simulation(kind, floor):
    arms, _, propensities = make_log(0, 70_000)
    policy = kind(3, min_probability=floor)
    run = cb.replay(policy, arms, RATES[arms], propensities, seed=4)
    simulated = cb.simulate(
        policy, cb.RewardTable(np.tile(RATES, (run.rows_used, 1))), runs=1, seed=4
    )
    np.testing.assert_array_equal(run.pulls, simulated.pulls[0])
    np.testing.assert_array_equal(run.steps, simulated.steps)
    np.testing.assert_allclose(run.reward_per_round, simulated.reward_per_round)
    assert run.mean_reward == pytest.approx(RATES[arms[run.accepted]].mean())


@pytest.mark.parametrize("kind", POLICIES)
def test_on_average_it_earns_what_a_simulation_does(kind):
    runs = [cb.replay(kind(3), *make_log(seed, 4000), seed=seed) for seed in range(200)]
    earned = np.array([run.mean_reward for run in runs])
    truth = cb.simulate(kind(3), cb.Bernoulli(RATES), 400, 2000, seed=0, threads=1)
    error = earned.std() * math.sqrt(1 / 200 + 1 / 2000)
    assert abs(earned.mean() - truth.reward_per_round[-1]) < 3.5 * error
    covered = [
        run.interval.low < run.pulls @ RATES / run.rows_used < run.interval.high for run in runs
    ]
    assert 0.92 <= np.mean(covered) < 1
    assert np.mean([run.rows_used for run in runs]) == pytest.approx(4000 * 0.1, rel=0.015)


def test_it_undoes_a_logger_that_favours_each_arm_where_it_does_best():
    rng = np.random.default_rng(1)
    taste = rng.integers(2, size=100_000)  # each visitor clicks on one arm only
    pleased = rng.random(100_000) < 0.9
    run = cb.replay(cb.UCB(2), taste ^ ~pleased, pleased, np.where(pleased, 0.9, 0.1), seed=0)
    assert run.mean_reward == pytest.approx(0.5, abs=0.02)  # the log's own mean is 0.9


def test_rejected_rows_never_reach_the_policy():
    pending = []

    class Watcher(cb.Policy):
        def weigh(self, arms):
            pending.append(self.pending.sum())
            return [1.0] * len(arms)

    run = cb.replay(Watcher(3), *make_log(2, 2000), seed=0)
    assert run.rows_used > 100 and len(pending) - run.rows_used in (0, 1)
    assert not any(pending)


def test_the_policy_is_unchanged_and_a_seed_repeats_the_run():
    policy, log = cb.Thompson(3, seed=1), make_log(3, 5000)
    policy.add_totals([0, 1, 2], [1000] * 3, [900, 0, 0])
    before = policy.to_bytes()
    first, second = cb.replay(policy, *log), cb.replay(policy, *log)
    assert policy.to_bytes() == before
    assert first.pulls[0] == first.rows_used  # it starts from what the policy has learned
    assert first.accepted.tolist() != second.accepted.tolist()
    assert cb.replay(policy, *log, seed=first.seed).to_dict() == first.to_dict()


def test_labels_and_arms_that_the_policy_lacks():
    arms, rewards, propensities = make_log(4, 20_000)
    names = np.array(["a", "b", "c"])[arms]
    run = cb.replay(cb.Fixed(["b", "a"], weights=[3, 1]), names, rewards, propensities, seed=0)
    assert run.rows_used == pytest.approx(20_000 * 0.2, rel=0.05)  # c's 0.1 does not count
    assert run.pulls[0] == (names[run.accepted] == "b").sum() == pytest.approx(3000, rel=0.06)
    assert not run.warnings


def test_any_finite_reward_suits_an_unbounded_policy():
    arms, clicks, propensities = make_log(5, 20_000)
    run = cb.replay(cb.GaussianThompson(3), arms, 100.0 * clicks - 7, propensities, seed=0)
    assert run.mean_reward == pytest.approx(52, abs=4)


def test_warnings_say_why_few_rows_were_used():
    stalled = cb.replay(cb.Fixed(2), [1] + [0] * 999, np.ones(1000), np.ones(1000), seed=0)
    assert "the policy chose 1, which the logger had all but stopped showing" in str(stalled)
    empty = cb.replay(cb.Fixed(2, weights=[1, 0]), [0, 1], [1, 1], [1, 1e-9], seed=0)
    assert math.isnan(empty.mean_reward) and "smallest propensity, here 1e-09" in str(empty)
    assert empty.interval == (0, 1)
    assert json.loads(json.dumps(empty.to_dict(), allow_nan=False))["mean_reward"] is None


def test_policies_that_cannot_be_replayed():
    class Overrider(cb.UCB):
        def select(self, among=None):
            return 0

    log = make_log(6, 100)
    with pytest.raises(ValueError, match="no row for the policy's arms 3, 4"):
        cb.replay(cb.UCB(5), *log)
    with pytest.raises(TypeError, match="every arm's reward"):
        cb.replay(cb.Hedge(3), *log)
    with pytest.raises(TypeError, match="would not call"):
        cb.replay(Overrider(3), *log)
    with pytest.raises(TypeError, match="must be an instance"):
        cb.replay({0: 1.0}, *log)
