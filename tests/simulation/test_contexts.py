"""Simulations in which each round has a context."""

import json
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy import stats

import cbandit as cb
from cbandit.simulation.guarantees import lai_robbins_constant, own_bound
from cbandit.simulation.jobs import make_job

CONTEXTUAL = [cb.AutoLinear, cb.LinUCB, cb.LinearThompson]
WORLD = cb.LogisticWorld(3, {"age": float, "country": ["DE", "FR", "US"]}, seed=1)
SIDES = np.random.default_rng(0).choice([-1.0, 1.0], (2000, 1))
TABLE = cb.Classification(SIDES, SIDES[:, 0] > 0)


@pytest.mark.parametrize("make", CONTEXTUAL)
@pytest.mark.parametrize(
    "lateness",
    [{}, {"delay": 37}, {"batch_size": 50}, {"delay": 5, "batch_size": 7}, {"lag": 13}],
    ids=str,
)
def test_each_reward_is_learned_with_its_own_context(make, lateness):
    """With any other round's context, half of the answers would stay wrong."""
    result = cb.simulate(make(2, 1), TABLE, runs=5, seed=0, duration=700, **lateness)
    assert result.expected_reward[-20:].mean() > 0.95
    assert np.array_equal(result.final_regret, result.realized_regret)
    assert result.regret[-1] == pytest.approx(2000 * (1 - result.reward_per_round[-1]))


class PlainLinUCB:
    """The textbook rule, for the reference simulator to play."""

    def __init__(self, arms, features):
        self.arms, self.rng = tuple(range(arms)), random.Random()
        self.grams = np.tile(np.eye(features), (arms, 1, 1))
        self.sums = np.zeros((arms, features))

    def select(self, context):
        x = np.array(context)
        solved = np.linalg.solve(self.grams, x)
        indices = (solved * self.sums).sum(axis=1) + np.sqrt(solved @ x)
        return self.rng.choice(np.flatnonzero(indices == indices.max()).tolist())

    def update(self, arm, reward, context):
        x = np.array(context)
        self.grams[arm] += np.outer(x, x)
        self.sums[arm] += reward * x


@pytest.mark.parametrize(
    ("name", "lateness"),
    [("Classification", {}), ("LinearWorld", {"delay": 3}), ("LogisticWorld", {})],
)
def test_regret_agrees_with_the_reference(name, lateness):
    features = np.random.default_rng(0).normal(size=(300, 2))
    model = {"coefficients": [[1, 0], [0, -2], [-1, 1]], "intercepts": [0.5, 0, 0]}
    arguments, settings = (3, 2), model
    if name == "Classification":
        arguments, settings = (features, (features > 0).sum(axis=1).tolist()), {}
    ours, theirs = (getattr(module, name)(*arguments, **settings) for module in (cb, cb.reference))
    pairs = [(cb.LinUCB(3, 2), PlainLinUCB(3, 2)), (cb.Fixed(3), cb.reference.Fixed(3))]
    if name != "LinearWorld":
        pairs.append((cb.Hedge(3), cb.reference.Hedge(3)))
    for policy, twin in pairs:
        compiled = cb.simulate(policy, ours, 150, 400, seed=0, **lateness)
        plain = cb.reference.simulate(twin, theirs, 150, 60, seed=0, **lateness)
        test = stats.ttest_ind(compiled.final_regret, plain.final_regret)
        assert test.pvalue > 0.001, policy
    with pytest.raises(TypeError, match="needs contexts"):
        cb.reference.simulate(PlainLinUCB(3, 2), cb.reference.Bernoulli([0.5] * 3), 10)


def test_a_half_life_forgets_in_simulated_time():
    pair = {"remembers": cb.LinUCB(2, 1), "forgets": cb.LinUCB(2, 1, half_life=100)}
    for policy in pair.values():  # Both are first taught the opposite of the truth.
        for side, arm in [(-1, 0), (-1, 1), (1, 0), (1, 1)] * 2000:
            policy.update(arm, float((side > 0) != arm), [side])
    table = cb.compare(pair, TABLE, runs=3, seed=0, duration=4000)
    assert table["remembers"].regret[-1] > 1900 and table["forgets"].regret[-1] < 1000
    with pytest.raises(ValueError, match="give duration"):
        cb.simulate(pair["forgets"], TABLE)


def test_all_policies_meet_the_same_visitors_and_luck():
    policies = [make(3, WORLD.context) for make in CONTEXTUAL] + [cb.Thompson(3), cb.Hedge(3)]
    table = cb.compare(policies, WORLD, 3000, runs=6, seed=0)
    first = table["Thompson"]
    for result in table.values():
        assert result.best_per_round == pytest.approx(first.best_per_round, rel=1e-12)
        best_paid = result.realized_regret.mean() + 3000 * result.reward_per_round[-1]
        assert best_paid == pytest.approx(
            first.realized_regret.mean() + 3000 * first.reward_per_round[-1]
        )
    assert {row[0] for row in table.rows()[-2:]} == {"Thompson", "Hedge"}


def test_arms_are_matched_by_label_and_scored_in_their_values():
    table = cb.Classification(np.ones((100, 1)), ["cheap"] * 70 + ["dear"] * 30)
    policies = {
        "cheap": cb.Fixed(["dear", "cheap"], weights=[0, 1]),
        "valued": cb.Gittins(["dear", "cheap"], values=[5, 1]),
    }
    result = cb.compare(policies, table, runs=2, seed=0)["cheap"]
    assert result.final_regret.tolist() == [150, 150] and result.pulls[0].tolist() == [100, 0]
    assert result.best_per_round[-1] == pytest.approx(2.2)


@pytest.mark.parametrize("environment", [WORLD, TABLE], ids=["world", "table"])
def test_threads_and_processes_agree(environment):
    arms, context = environment.arms, environment.context
    policies = [cb.AutoLinear(arms, context, half_life=500), cb.Thompson(arms), cb.Exp3(arms)]

    def play(**where):
        times = {"duration": 1000, "lag": 10, "delay": 2}
        return cb.compare(policies, environment, 300, runs=9, seed=3, **times, **where).to_dict()

    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert play(threads=1) == play(threads=5) == play(executor=pool)


def test_a_run_does_not_depend_on_its_chunk():
    policy = cb.AutoLinear(3, WORLD.context)
    few, many = (cb.simulate(policy, WORLD, 200, runs, seed=0) for runs in (9, 2000))
    assert np.array_equal(few.final_regret, many.final_regret[:9])


def test_a_few_runs_are_spread_over_the_cores():
    job = make_job(cb.LinUCB(3, WORLD.context), WORLD, 2000, 8, 0, 0, 1, None, None)
    assert job.chunks() == [(run, 1) for run in range(8)]


def test_slow_rounds_report_progress_and_can_be_interrupted():
    def interrupt(done, total):
        if done or time.monotonic() > deadline:
            raise KeyboardInterrupt(done)

    deadline = time.monotonic() + 60
    with pytest.raises(KeyboardInterrupt) as stop:
        cb.simulate(cb.LinUCB(50, 64), cb.LinearWorld(50, 64), 10**12, runs=2, progress=interrupt)
    assert stop.value.args[0] > 0


@pytest.mark.parametrize(
    "environment", [cb.Bernoulli([0.1, 0.2]), cb.RewardTable([[0, 1]] * 10)], ids=repr
)
def test_context_is_never_ignored(environment):
    with pytest.raises(TypeError, match="AutoLinear needs a context in each round"):
        cb.compare([cb.UCB(2), cb.AutoLinear(2, 3)], environment, 10)


def test_results_and_plots(tmp_path):
    policies = [cb.LinUCB(3, WORLD.context), cb.UCB(3, alpha=3), cb.Exp3(3), cb.EpsilonGreedy(3)]
    table = cb.compare([*policies, cb.Hedge(3, horizon=200)], WORLD, 200, runs=3, seed=0)
    assert not any(own_bound(result) or lai_robbins_constant(result) for result in table.values())
    plain = json.loads(json.dumps(table.to_dict(), allow_nan=False))
    assert plain["LinUCB"]["settings"]["context"] == {"age": "float", "country": ["DE", "FR", "US"]}
    assert plain["LinUCB"]["greedy_share"][-1] is None and plain["UCB"]["greedy_share"][-1] > 0
    for results in table, table["LinUCB"]:
        titles = [ax.get_title("left") for ax in results.plot(path=tmp_path / "all.png").axes]
        assert "Regret (no proven bound applies)" in titles
