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
    log = [1] + [0] * 999, np.ones(1000), np.ones(1000)
    stalled = cb.replay(cb.Fixed(2), *log, method="rejection", seed=0)
    assert "the policy chose 1, which the logger had all but stopped showing" in str(stalled)
    empty = cb.replay(
        cb.Fixed(2, weights=[1, 0]), [0, 1], [1, 1], [1, 1e-9], method="rejection", seed=0
    )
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


@pytest.mark.parametrize("kind", POLICIES)
def test_queues_with_certain_rewards_are_exactly_a_simulation(kind):
    arms = make_log(0, 7000)[0]
    run = cb.replay(kind(3), arms, RATES[arms], seed=4)
    table = cb.RewardTable(np.tile(RATES, (run.rows_used, 1)))
    np.testing.assert_array_equal(run.pulls, cb.simulate(kind(3), table, runs=1, seed=4).pulls[0])
    assert run.method == "queues" and (run.pulls == np.bincount(arms)).any()
    for arm in range(3):  # Each arm's rows are used from the first, and none twice.
        own = run.accepted[arms[run.accepted] == arm]
        np.testing.assert_array_equal(own, np.flatnonzero(arms == arm)[: len(own)])


def test_queues_learn_as_a_simulation_does():
    runs = [cb.replay(cb.Thompson(3), *make_log(s, 4000)[:2], seed=s) for s in range(200)]
    earned = [make_log(s, 4000)[1][run.accepted[:300]].mean() for s, run in enumerate(runs)]
    truth = cb.simulate(cb.Thompson(3), cb.Bernoulli(RATES), 300, 2000, seed=0, threads=1)
    assert np.mean(earned) == pytest.approx(truth.reward_per_round[-1], abs=0.008)
    assert sum(bool(run.warnings) for run in runs) == 0


@pytest.mark.parametrize("fault", ["sorted", "one tiny propensity"])
def test_queues_take_over_where_rejection_would_waste_the_log(fault):
    arms, rewards, propensities = make_log(7, 20_000)
    order = np.argsort(arms, kind="stable") if fault == "sorted" else slice(None)
    propensities[0] *= 1 if fault == "sorted" else 1e-6
    log = arms[order], rewards[order], propensities[order]
    run = cb.replay(cb.Thompson(3), *log, seed=0)
    assert run.rows_used > 2000 and run.to_dict()["assumption"] in str(run)
    assert (run.method, len(run.warnings)) == ("queues", fault == "sorted")
    assert cb.replay(cb.Thompson(3), *log, method="rejection", seed=0).rows_used < 20


@pytest.mark.parametrize("cause", ["drift", "knew something"])
def test_queues_are_not_chosen_where_the_log_belies_them(cause):
    rng = np.random.default_rng(0)
    arms, pleased = rng.integers(2, size=20_000), rng.random(20_000) < 0.9
    if cause == "drift":
        log = arms, rng.random(20_000) < np.linspace(0.1, 0.2, 20_000), np.full(20_000, 0.5)
    else:
        log = arms, pleased, np.where(pleased, 0.9, 0.1)
    log[2][0] = 1e-6
    run = cb.replay(cb.UCB(2), *log, seed=0)
    assert run.method == "rejection" and cause in run.warnings[-1]
    assert cause in cb.replay(cb.UCB(2), *log, method="queues", seed=0).warnings[0]


def test_a_method_that_cannot_run():
    arms, rewards, propensities = make_log(0, 100)
    with pytest.raises(ValueError, match="'rejection' or 'queues'"):
        cb.replay(cb.UCB(3), arms, rewards, method="queue")
    with pytest.raises(ValueError, match="needs propensities"):
        cb.replay(cb.UCB(3), arms, rewards, method="rejection")
    contexts = np.random.default_rng(0).normal(size=(100, 1))
    with pytest.raises(ValueError, match="needs propensities"):
        cb.replay(cb.AutoLinear(3, 1), arms, rewards, contexts=contexts)
    with pytest.raises(ValueError, match="no account of contexts"):
        cb.replay(
            cb.AutoLinear(3, 1), arms, rewards, propensities, contexts=contexts, method="queues"
        )


def test_a_log_that_is_sorted_by_arm_and_reward():
    arms, rewards, _ = make_log(8, 20_000)
    order = np.lexsort((rewards, arms))
    run = cb.replay(cb.Fixed(3), arms[order], rewards[order], seed=0)
    assert run.mean_reward == pytest.approx(RATES.mean(), abs=0.02)
    assert len(run.warnings) == 1 and "side by side" in run.warnings[0]


def test_a_stray_arm_does_not_end_the_queues():
    arms, rewards = ["a", "b"] * 200 + ["stray"], [1, 0] * 200 + [1]
    run = cb.replay(cb.Fixed(["stray", "a", "b"]), arms, rewards, seed=0)
    assert run.pulls[0] == 0 and run.rows_used > 350 and "without 'stray'" in run.warnings[0]
    short = cb.replay(cb.Fixed(["a", "b"], [1, 0]), arms[:20], rewards[:20], seed=0)
    assert short.mean_reward == 1 and "ended with the rows of 'a'" in short.warnings[0]


def test_a_sale_in_the_middle_of_the_log_is_drift():
    rng, on_sale = np.random.default_rng(0), abs(np.linspace(-1, 1, 20_000)) < 0.5
    arms = rng.random(20_000) < np.where(on_sale, 0.95, 0.05)
    rewards = rng.random(20_000) < np.where(on_sale, 0.1, 0.02)
    assert "drift" in cb.replay(cb.UCB(2), arms * 1, rewards, seed=0).warnings[0]
