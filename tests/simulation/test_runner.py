"""simulate and compare: reproducibility, bookkeeping, late rewards, subclasses and interruption."""

import _thread
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from support import POLICIES, each, trained

import cbandit as cb

WORLD = cb.Bernoulli([0.3, 0.5, 0.6, 0.4])
FIELDS = (
    *("regret", "regret_stderr", "reward_per_round", "min_pulls", "greedy_share"),
    *("final_regret", "realized_regret", "pulls"),
)


def assert_identical(first, second):
    for field in FIELDS:
        np.testing.assert_array_equal(getattr(first, field), getattr(second, field), field)


@each()
def test_thread_count_does_not_matter(make):
    first, second = (cb.simulate(make(4), WORLD, 1000, 540, seed=7, threads=n) for n in (1, 3))
    assert_identical(first, second)


@each()
def test_run_depends_on_the_seed_and_its_number_alone(make):
    few = cb.simulate(make(4, seed=1), WORLD, 300, 3, seed=7)
    many = cb.simulate(make(4, seed=2), WORLD, 300, 30, seed=7)
    other = cb.simulate(make(4, seed=1), WORLD, 300, 3, seed=8)
    assert (few.pulls == many.pulls[:3]).all()
    assert (few.realized_regret != other.realized_regret).any()


@pytest.mark.parametrize("runs", [2, 5])
def test_runs_of_exp3_played_in_pairs_equal_runs_played_alone(runs):
    """An instance of a Python subclass is never paired."""

    class Alone(cb.Exp3):
        pass

    world = cb.Piecewise([(2000, cb.Bernoulli([0.2, 0.95, 0.5])), (500, cb.Bernoulli([1, 0, 0]))])
    paired, alone = (cb.simulate(kind(3), world, runs=runs, seed=0) for kind in (cb.Exp3, Alone))
    for field in "pulls", "regret", "regret_stderr", "realized_regret", "greedy_share":
        assert (getattr(paired, field) == getattr(alone, field)).all()


def test_unseeded_result_can_be_repeated():
    result = cb.simulate(cb.Thompson(4), WORLD, 100)
    assert_identical(result, cb.simulate(cb.Thompson(4), WORLD, 100, seed=result.seed))
    assert result.seed != cb.simulate(cb.Thompson(4), WORLD, 100).seed


@pytest.mark.parametrize(
    "environment",
    [cb.Bernoulli([0.5] * 3), cb.Gaussian([0.5] * 3, 0.05), cb.Categorical([0, 1], [[1, 2]] * 3)],
    ids=["bernoulli", "gaussian", "categorical"],
)
def test_common_random_numbers(environment):
    """On identical arms, the same luck means the same rewards, whatever is played."""
    policies = {name: make(3) for name, make in POLICIES.items()}
    results = cb.compare(policies, environment, 200, 5, seed=0)
    alone = cb.simulate(cb.UCB(3), environment, 200, 5, seed=0)
    assert_identical(results["ucb"], alone)
    for result in results.values():
        assert (result.reward_per_round == alone.reward_per_round).all()


@each()
@pytest.mark.parametrize("sixty_fourths", [[1, 2, 3], [20, 62, 40], range(1, 41)], ids=str)
def test_loop_for_bernoulli_arms_equals_the_general_one(make, sixty_fourths):
    """Both worlds pay 1 when the round's uniform is below the mean."""
    means, n_arms = np.array(sixty_fourths) / 64, len(sixty_fourths)
    worlds = cb.Bernoulli(means), cb.Categorical([1, 0], np.column_stack([means, 1 - means]))
    first, second = (cb.simulate(make(n_arms), world, 5000, 2, seed=0) for world in worlds)
    for field in "pulls", "regret", "reward_per_round", "min_pulls", "greedy_share":
        np.testing.assert_allclose(getattr(first, field), getattr(second, field), 1e-12)


@each()
@pytest.mark.parametrize("lateness", [{}, {"delay": 7, "batch_size": 5}])
def test_curves_add_up(make, lateness):
    result = cb.simulate(make(4), WORLD, 400, 800, seed=0, **lateness)
    assert (result.pulls.sum(axis=1) == 400).all()
    np.testing.assert_allclose(result.final_regret, result.pulls @ (0.6 - WORLD.means), atol=1e-9)
    assert result.regret[-1] == pytest.approx(result.final_regret.mean())
    assert result.regret_stderr[-1] == pytest.approx(result.final_regret.std(ddof=1) / 800**0.5)
    assert result.min_pulls[-1] == pytest.approx(result.pulls.min(axis=1).mean())
    assert result.reward_per_round[-1] == pytest.approx(0.6 - result.regret[-1] / 400, abs=0.004)
    assert result.realized_regret.mean() > result.regret[-1] - 2


def test_realized_regret_exceeds_pseudo_regret():
    result = cb.simulate(cb.Fixed(2, weights=[1, 0]), cb.Gaussian([0, 0]), 100, 20_000, seed=0)
    assert result.regret[-1] == 0
    expected = np.sqrt(100 / np.pi)  # the mean positive part of a N(0, 200)
    assert result.realized_regret.mean() == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("name", ["ucb", "klucb", "imed"])
@pytest.mark.parametrize(("delay", "batch_size"), [(0, 1), (6, 1), (0, 9), (4, 5)])
def test_simulated_equals_served(name, delay, batch_size):
    """The rewards never tie, so after a warm start these policies leave nothing to chance."""
    table = np.random.default_rng(0).beta([2, 3, 4], 3, (400, 3))
    policy = POLICIES[name](3)
    policy.update_many([0, 1, 2], [0.51, 0.52, 0.53])
    result = cb.simulate(policy, cb.RewardTable(table), runs=2, delay=delay, batch_size=batch_size)
    played, delivered, greedy = [], 0, 0
    for t in range(1, 401):
        played.append(policy.select())
        greedy += played[-1] == policy.best_arm
        if t - delivered == delay + batch_size:
            rounds = range(delivered, delivered + batch_size)
            policy.update_many([played[i] for i in rounds], [table[i, played[i]] for i in rounds])
            delivered += batch_size
    assert (result.pulls == np.bincount(played)).all()
    assert result.regret[-1] == pytest.approx(table.sum(0).max() - table[range(400), played].sum())
    assert result.greedy_share[-1] == greedy / 400


def test_counting_pending_selections_pays_when_rewards_come_in_batches():
    class BlindUCB(cb.Policy):
        def weigh(self, arms):
            bonus = np.sqrt(2 * np.log(self.rounds + 1) / (self.counts + 1e-9))
            indices = (np.nan_to_num(self.means) + bonus)[arms]
            return indices == indices.max()

    world = cb.Bernoulli([0.8, 0.3, 0.3, 0.3])
    results = cb.compare([cb.UCB(4), BlindUCB(4)], world, 2000, 3, seed=0, batch_size=100)
    assert results["UCB"].regret[-1] < 0.7 * results["BlindUCB"].regret[-1]


@each()
def test_rewards_that_never_arrive(make):
    result = cb.simulate(make(4), WORLD, 200, 50, seed=0, delay=10**9)
    np.testing.assert_allclose(result.pulls.mean(axis=0), 50, atol=4)


def test_each_run_starts_from_what_the_policy_has_learned():
    policy = trained(cb.Thompson, rounds=5000)  # its last arm is best
    before = policy.to_bytes()
    assert cb.simulate(policy, WORLD, 50, seed=0).pulls[:, 3].mean() > 45
    assert policy.to_bytes() == before


def test_arms_are_matched_by_label():
    world = cb.Bernoulli({"a": 0.1, "b": 0.2, "c": 0.9})
    result = cb.simulate(cb.Fixed(["c", "a", "b"], weights=[1, 0, 0]), world, 10, 1)
    assert (result.pulls.tolist(), result.regret[-1]) == ([[0, 0, 10]], 0)
    assert cb.simulate(cb.Fixed(3, weights=[1, 0, 0]), world, 10, 1).pulls.tolist() == [[10, 0, 0]]
    with pytest.raises(ValueError, match="'d' is not one of the environment's"):
        cb.simulate(cb.Fixed(["a", "b", "d"]), world, 10)


def test_a_policy_left_with_the_first_numbers_is_matched_by_position():
    policy = cb.Fixed(3, weights=[1, 0, 1])
    policy.remove_arm(2)
    result = cb.simulate(policy, cb.Bernoulli({"a": 0.1, "b": 0.2}), 10, 1)
    assert (result.arms, result.pulls.tolist()) == (("a", "b"), [[10, 0]])


def test_a_result_makes_its_tuple_of_arms_only_when_asked():
    policy, world = cb.Fixed(100_000), cb.Bernoulli(np.full(100_000, 0.5))
    cb.simulate(cb.Fixed(4), WORLD, 10, 1)  # pays for imports
    blocks = sys.getallocatedblocks()
    result = cb.simulate(policy, cb.Piecewise([(5, world), (5, world)]), runs=1)
    assert sys.getallocatedblocks() < blocks + 10_000
    assert result.arms == tuple(range(100_000))


class PythonGreedy(cb.Policy):
    def weigh(self, arms):
        means = np.nan_to_num(self.means[arms], nan=np.inf)
        best = means == means.max()
        return best / best.sum() * 0.9 + 0.1 / len(arms)


class Spoiler(cb.Environment):
    """Pays every arm but the one that has been played most."""

    def __init__(self):
        super().__init__(2)
        self.plays = [0, 0]

    def reward(self, arm, t, rng):
        return float(self.plays[arm] <= self.plays[1 - arm])

    def observe(self, arm, reward):
        self.plays[arm] += 1


class Coins(cb.Environment):
    def reward(self, arm, t, rng):
        return float(rng.random() < self.means[arm])


def test_python_policy_and_environment_match_the_compiled_ones():
    ours = cb.simulate(PythonGreedy(2), Coins(2, [0.9, 0.8]), 50, 400, seed=0)
    assert abs(ours.regret[-1] - 1.620112) < 4 * ours.regret_stderr[-1]  # the exact figure
    assert ours.reward_per_round[-1] == pytest.approx(0.9 - ours.regret[-1] / 50, abs=0.01)


def test_adaptive_adversary_starts_afresh_in_each_run():
    adversary = Spoiler()
    result = cb.simulate(cb.Fixed(2, weights=[1, 0]), adversary, 100, 3)
    assert result.final_regret.tolist() == [99, 99, 99]
    assert adversary.plays == [0, 0]
    first, second = (cb.simulate(cb.Exp3(2), adversary, 100, 5, seed=0, threads=n) for n in (1, 2))
    assert_identical(first, second)


@pytest.mark.parametrize("threads", [1, 2])
def test_error_in_a_hook_reaches_the_caller(threads):
    class Broken(cb.Environment):
        def reward(self, arm, t, rng):
            return 1 / (5 - t)

    with pytest.raises(ZeroDivisionError):
        cb.simulate(cb.UCB(2), Broken(2), 10, threads=threads)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policy": cb.UCB}, "must be an instance"),
        ({"policy": cb.UCB(3)}, "has 3 arms, but the environment has 4"),
        ({"environment": [0.5] * 4}, "must be an instance"),
        ({"environment": cb.Gaussian([0.5] * 4)}, "outside reward_range"),
        ({"horizon": None}, "give a horizon"),
        ({"horizon": 0}, "horizon must be between"),
        ({"runs": 10**9}, "runs must be between"),
        ({"delay": -1}, "delay"),
        ({"batch_size": 0}, "batch_size"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
        ({"horizon": 10**12, "delay": 10**11}, "delay \\+ batch_size can be at most"),
    ],
)
def test_bad_arguments(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cb.simulate(**{"policy": cb.UCB(4), "environment": WORLD, "horizon": 100} | changes)


def test_memory_does_not_grow_with_the_horizon():
    peaks = []
    for horizon in 10**6, 10**6, 10**7:  # the first also pays for imports
        tracemalloc.start()
        cb.simulate(cb.UCB(4), WORLD, horizon, 1, delay=10)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 50_000


@pytest.mark.parametrize("policy", [cb.UCB(4), cb.Hedge(4), PythonGreedy(4)], ids=repr)
def test_ctrl_c_stops_an_endless_run(policy):
    threads_before = threading.active_count()

    def press_once_under_way(done, total):
        if done:
            _thread.interrupt_main()

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            cb.simulate(policy, WORLD, 10**14, 4, progress=press_once_under_way)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert threading.active_count() == threads_before


def test_progress(capsys):
    reports = []
    cb.compare([cb.UCB(4), cb.UCB(4)], WORLD, 10**5, 10, progress=lambda *at: reports.append(at))
    assert reports == sorted(reports)
    assert reports[-1] == (2 * 10**6, 2 * 10**6)
    cb.simulate(cb.UCB(4), WORLD, 10)
    assert capsys.readouterr().err == ""
    cb.simulate(cb.UCB(4), WORLD, 10, progress=True)
    assert "100%" in capsys.readouterr().err
