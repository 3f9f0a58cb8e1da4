"""Build examples/embedding against the installed cbandit, as a user would, and use it."""

import importlib
import math
import pickle
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import samples
from compiling import internals
from contextual.cases import ARMS, cases
from scipy import stats
from support import BANDITS, DISCOUNTING, by_arm, column, each, state_of

import cbandit as cb
from cbandit.format import decode
from cbandit.stores import MergeError, SQLiteStore

TESTS = Path(__file__).parent
MEANS = [0.3, 0.9, 0.5]


def run_python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("Cython")
    folder = tmp_path_factory.mktemp("downstream") / "embedding"
    shutil.copytree(TESTS.parent / "examples" / "embedding", folder)
    shutil.copy(TESTS / "probe.pyx", folder / "mybandits")
    built = run_python("setup.py", "build_ext", "--inplace", "--parallel=2", cwd=folder)
    assert built.returncode == 0, built.stdout + built.stderr
    return folder


@pytest.fixture(scope="module")
def mybandits(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("mybandits")


@pytest.fixture(scope="module")
def probe(mybandits):
    return importlib.import_module("mybandits.probe")


class PythonGradient(cb.Policy):
    def __init__(self, arms, step, **shared):
        super().__init__(arms, **shared)
        self.step, self.preference, self.rewards = step, np.zeros(arms), []

    def weigh(self, arms):
        return np.exp(self.preference[arms])

    def learn(self, arm, reward, propensity):
        shares = np.exp(self.preference) / np.exp(self.preference).sum()
        baseline = np.mean(self.rewards or 0)
        self.preference += self.step * (reward - baseline) * (np.eye(len(shares))[arm] - shares)
        self.rewards.append(reward)


class PythonSeasons(cb.Environment):
    def reward(self, arm, t, rng):
        return float(rng.random() < (0.8 if t // 40 % 3 == arm else 0.2))


def play_in_python(policy, rounds, seed):
    luck, total = cb.Xoshiro256(seed), 0.0
    for _ in range(rounds):
        arm = policy.select()
        reward = float(luck.random() < MEANS[arm])
        policy.update(arm, reward)
        total += reward
    return total


@pytest.mark.parametrize("settings", [{}, {"min_probability": 0.05}])
@each(BANDITS)
def test_the_embedded_loop_plays_as_python_calls_do(mybandits, make, settings):
    embedded, called = make(3, seed=1, **settings), make(3, seed=1, **settings)
    assert mybandits.play(embedded, cb.Bernoulli(MEANS), 2000, 5) == play_in_python(called, 2000, 5)
    assert embedded.counts.tolist() == called.counts.tolist()
    assert embedded.probabilities().tolist() == called.probabilities().tolist()
    assert embedded.select_many(50).tolist() == called.select_many(50).tolist()


def test_embedded_loops_on_one_policy_lose_no_update(mybandits):
    policy, world = cb.UCB(3), cb.Bernoulli(MEANS)
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda seed: mybandits.play(policy, world, 20_000, seed), range(16)))
    assert policy.rounds == 320_000
    assert policy.counts @ policy.means == pytest.approx(sum(totals))


def test_an_error_without_the_gil_is_raised_and_frees_the_lock(mybandits):
    policy = cb.UCB(2)
    with pytest.raises(ValueError, match="outside reward_range"):
        mybandits.play(policy, cb.Gaussian([50.0, 60.0]), 10, 0)
    policy.update(0, 1.0)
    assert policy.rounds == 1


def test_the_new_policy_follows_its_formula(mybandits):
    compiled, scripted = mybandits.Gradient(3, step=0.2, seed=2), PythonGradient(3, 0.2, seed=2)
    assert mybandits.play(compiled, cb.Bernoulli(MEANS), 500, 3) == play_in_python(scripted, 500, 3)
    np.testing.assert_allclose(compiled.probabilities(), scripted.probabilities(), rtol=1e-9)
    assert compiled.probabilities()[1] > 0.8


def test_the_new_policy_keeps_the_contract(mybandits):
    cb.testing.check_policy(mybandits.Gradient)


def test_the_new_policy_has_the_python_interface(mybandits, tmp_path):
    policy = mybandits.Gradient(["a", "b", "c"], step=0.3, seed=4, min_probability=0.01)
    policy.update_many(["a", "b", "b"], [0.0, 1.0, 1.0])
    policy.add_arm("d")
    policy.remove_arm("a")
    policy.save(tmp_path / "policy")
    twins = policy.copy(), cb.load(tmp_path / "policy"), pickle.loads(pickle.dumps(policy))
    for twin in twins:
        assert type(twin) is mybandits.Gradient
        assert (twin.arms, twin.settings["step"]) == (("b", "c", "d"), 0.3)
    for player in policy, *twins:
        mybandits.play(player, cb.Bernoulli(MEANS), 100, 0)
    for twin in twins:
        assert twin.probabilities().tolist() == policy.probabilities().tolist()


@pytest.mark.parametrize("fixtures", samples.FOLDERS, ids=lambda folder: folder.name)
def test_the_new_policy_opens_the_file_and_store_of_every_version(mybandits, fixtures, tmp_path):
    checkpoint = samples.members(fixtures, "checkpoints/sqlite")["Gradient"]
    with samples.sqlite_copy(fixtures, "Gradient", tmp_path) as store:
        states = samples.resumed(store, checkpoint, lambda: mybandits.Gradient(samples.ARMS))
    samples.assert_holds(states, samples.recorded(fixtures, "stores")["sqlite/Gradient"])


def test_the_new_policy_is_merged_by_its_roles(mybandits, tmp_path):
    def saved(policy):
        record = decode(policy.to_bytes())
        preferences = zip(policy.arms, record["columns"]["preference"], strict=True)
        return Counter(dict(preferences)), record["scalars"]["baseline"]

    first, second = mybandits.Gradient(["a", "b", "c"]), mybandits.Gradient(["b", "a"])
    first.update_many(["a", "b", "c"], [1.0, 0.0, 1.0])
    second.update_many(["b", "a"], [1.0, 0.0])
    second.add_arm("d")
    first.remove_arm("c")
    (mine, my_baseline), (theirs, their_baseline) = saved(first), saved(second)
    with SQLiteStore(tmp_path / "db", "bandit") as store:
        for worker in first, second, first, second:
            store.sync(worker)
        with pytest.raises(MergeError, match="step"):
            store.sync(mybandits.Gradient(["a", "b"], step=0.5))
    sums = pytest.approx({arm: mine[arm] + theirs[arm] for arm in "abd"})
    for worker, baseline in (first, my_baseline), (second, their_baseline):
        assert (dict(saved(worker)[0]), saved(worker)[1]) == (sums, baseline)


@pytest.mark.parametrize("removed", ["", "a", "abc"])
def test_a_sync_whose_admit_fails_changes_nothing(probe, tmp_path, removed):
    first, second = probe.Choosy(list("abc")), probe.Choosy(list("abc"), seed=0)
    for arm in "de":
        first.add_arm(arm)
    for arm in removed:
        first.remove_arm(arm)
    first.update("e", 1.0)
    second.update_many(list("abc"), [1.0, 0.0, 1.0])
    second.select_many(4)
    second.select()
    before = state_of(second)
    with SQLiteStore(tmp_path / "db", "bandit") as store:
        store.sync(first)
        probe.refused_arms.add("e")
        with pytest.raises(RuntimeError, match="refused"):
            store.sync(second)
        probe.refused_arms.clear()
        assert second.arms == ("a", "b", "c")
        assert state_of(second) == before
        store.sync(second)
    assert by_arm(second) == {arm: 1 for arm in "abce" if arm not in removed} | {"d": 0}
    assert column(second, "number")[-2:].tolist() == [1, 2]


def test_a_cache_follows_pending_selections(probe):
    policy = probe.Wary(3, seed=0)
    policy.update_many([0, 1, 2, 2], [1, 0, 0, 1])
    policy.select_many(30)
    shares = 1 / (policy.counts + policy.pending)
    np.testing.assert_allclose(policy.probabilities(), shares / shares.sum())


def test_a_cache_that_ignores_pending_selections_is_caught(probe):
    cb.testing.check_policy(probe.Wary)
    with pytest.raises(AssertionError, match="while selections are pending"):
        cb.testing.check_policy(probe.Careless)


@pytest.mark.parametrize(("discount", "factor"), [(1.0, 0.9), (0.9, 1.0)])
def test_ageing_does_not_repeat_a_single_trial(probe, discount, factor):
    policy = probe.Wary(3, discount=discount)
    policy.update_many([0, 1, 1], [1, 0, 0])
    assert policy.probabilities().tolist() == [0, 0, 1]
    policy.update(2, 0)
    policy.forget(factor)
    np.testing.assert_allclose(policy.probabilities(), 1 / policy.counts / sum(1 / policy.counts))


def test_a_reward_that_a_compiled_hook_rejects_changes_nothing(probe):
    policy = probe.Wary(3, seed=0)
    policy.update_many([0, 1, 2], [1, 0, 0])
    arm, before = policy.select(), policy.to_bytes()
    with pytest.raises(ArithmeticError):
        policy.update(arm, 0.5)
    with pytest.raises(ArithmeticError):
        policy.update_many([0, 1], [1, 0.5])
    assert policy.to_bytes() == before


def test_compiled_subclasses_simulate_as_python_ones_do(mybandits):
    world = pickle.loads(pickle.dumps(mybandits.Seasons(3, 40)))
    compiled = cb.simulate(mybandits.Gradient(3, step=0.2), world, 200, 4, seed=6)
    scripted = cb.simulate(PythonGradient(3, 0.2), PythonSeasons(3), 200, 4, seed=6)
    assert compiled.pulls.tolist() == scripted.pulls.tolist()
    np.testing.assert_allclose(compiled.regret, scripted.regret)


def test_compiled_subclasses_simulate_on_any_number_of_threads(mybandits):
    from cbandit.simulation.chunks import uses_python

    policy, world = mybandits.Gradient(3), mybandits.Seasons(3, 1000)
    assert not uses_python(policy, [(1, world)])
    one, three = (cb.simulate(policy, world, 20_000, 40, seed=7, threads=n) for n in (1, 3))
    assert one.final_regret.tolist() == three.final_regret.tolist()


def plays_while_another_thread_holds_the_gil(probe, policy):
    race = probe.Race()
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(race.play, policy)
        finished = race.hold_gil(lambda: time.sleep(0.001))
        playing.result()
    return finished


def test_rounds_of_the_new_policy_never_take_the_gil(mybandits, probe):
    assert plays_while_another_thread_holds_the_gil(probe, mybandits.Gradient(5, seed=0))


@each(BANDITS)
def test_rounds_never_take_the_gil(probe, make):
    assert plays_while_another_thread_holds_the_gil(probe, make(5, seed=0, min_probability=0.01))


@each(DISCOUNTING)
def test_discounted_rounds_never_take_the_gil(probe, make):
    assert plays_while_another_thread_holds_the_gil(probe, make(5, seed=0, discount=0.9))


def test_the_generator_is_the_one_python_sees(probe):
    generator = cb.Xoshiro256(8)
    generator.jump()
    expected = [generator.random_raw(), generator.random(), generator.below(1000)]
    for family, *parameters in (
        ("normal",),
        ("beta", 2, 3),
        ("binomial", 50, 0.25),
        ("exponential",),
    ):
        expected.append(internals().sample(generator, family, 1, *parameters)[0])
    assert probe.draws(8) == expected
    assert stats.kstest(probe.gammas(generator, 2.5, 20_000), stats.gamma(2.5).cdf).pvalue > 1e-3
    assert len({probe.first_of_stream(seed, n) for seed in range(9) for n in range(9)}) == 81


def test_numpy_draws_from_the_generator():
    uniforms = np.random.Generator(cb.Xoshiro256(9)).random(100)
    assert uniforms.tolist() == ((cb.Xoshiro256(9).random_raw(100) >> 11) * 2.0**-53).tolist()


def test_statistics(probe):
    policy = cb.UCB(3, reward_range=(0, 10))
    policy.update_many([0, 1, 1], [1, 2, 6])
    assert probe.statistics(policy, 1) == (0.4, 2, 3)


def test_late_rewards_masks_and_full_information(probe):
    embedded, called = cb.Exp3(3, seed=10), cb.Exp3(3, seed=10)
    choices = [probe.call(embedded, "choose"), probe.call(embedded, "select_among")]
    assert choices == [called.choose(), called.choose([0, 2])]
    for arm, propensity in choices:
        probe.call(embedded, "update_with", arm, 0.25, propensity)
        called.update(arm, 0.25, propensity)
    assert embedded.probabilities().tolist() == called.probabilities().tolist()

    embedded, called = cb.Hedge(3), cb.Hedge(3)
    probe.call(embedded, "update_all", reward=0.5)
    called.update_all([0, 0.5, 0])
    assert embedded.probabilities().tolist() == called.probabilities().tolist()


@pytest.mark.parametrize(
    ("kind", "arguments", "error", "message"),
    [
        (cb.UCB, ("update", 3, 1.0), IndexError, "no position 3"),
        (cb.UCB, ("update_with", -1, 1.0, 0.5), IndexError, "no position -1"),
        (cb.UCB, ("update", 0, math.nan), ValueError, "finite"),
        (cb.UCB, ("update_with", 0, 1.0, 0.0), ValueError, "propensity"),
        (cb.Exp3, ("update", 0, 1.0), ValueError, "choose"),
        (cb.Hedge, ("update", 0, 1.0), TypeError, "update_all"),
    ],
)
def test_updates_are_checked(probe, kind, arguments, error, message):
    policy = kind(3, seed=0)
    before = policy.to_bytes()
    with pytest.raises(error, match=message):
        probe.call(policy, *arguments)
    assert policy.to_bytes() == before


def test_a_compiled_class_that_adds_nothing_is_not_taken_for_a_python_one(probe):
    class Scripted(probe.Bare):
        def __new__(cls, *arguments, **options):
            return super().__new__(cls)

    for cls in probe.Bare, Scripted:
        twin = cls(3, seed=0).copy()
        assert type(twin) is cls
        assert sorted(twin.select_many(3)) == [0, 1, 2]


def test_inline_functions_keep_c_arithmetic_under_default_directives(folder):
    """A .pxd that divides needs `# cython: cdivision=True` on its first line."""
    code = (folder / "build/mybandits/probe.c").read_text(encoding="utf-8")
    assert "unit_mean" in code
    assert not re.findall(r"PyExc_ZeroDivisionError|__Pyx_div_|__Pyx_mod_|SoftComplex", code)
    assert "numpy/" not in code


@pytest.mark.parametrize("module", ["loop", "gradient", "seasons"])
def test_a_module_built_for_another_version_asks_to_be_rebuilt(folder, module):
    script = f"import cbandit.core.abi as abi; abi.VERSION += 1; import {module}"
    imported = run_python("-c", script, cwd=folder / "mybandits")
    assert re.search(r"^ImportError: .* rebuild the module", imported.stderr, re.MULTILINE)


def test_update_at(probe):
    policy = cb.UCB(2, half_life=60)
    with pytest.raises(ValueError, match="30 years"):
        probe.call(policy, "update_at", 1, 1.0, 0.5)
    policy.set_time(60)
    probe.call(policy, "update_at", 1, 1.0, 0.5)
    assert policy.counts.tolist() == [0, 0.25]


@cases()
def test_calls_with_a_context_play_as_python_calls_do(probe, case):
    embedded, called = case.make(min_probability=0.01), case.make(min_probability=0.01)
    _, rewards, visitors = case.log(120)
    visitors[70][0 if case.shape == "plain" else "age"] = None
    for t, (reward, visitor) in enumerate(zip(rewards, visitors, strict=True)):
        if case.shape == "plain":
            coded = [math.nan if x is None else x for x in visitor]
        else:
            coded = [
                kind.index(x) if kind is not float else math.nan if x is None else x
                for x, kind in zip(visitor.values(), case.context.values(), strict=True)
            ]
        arm, propensity = probe.call_for(
            embedded, ["select", "choose", "choose_among"][t % 3], coded
        )
        if t % 3:
            assert (ARMS[arm], propensity) == called.choose(visitor, [None, ["a", "c"]][t % 3 - 1])
        else:
            assert ARMS[arm] == called.select(visitor)
        probe.call_for(embedded, "update", coded, arm, reward)
        called.update(ARMS[arm], reward, visitor)
    assert state_of(embedded) == state_of(called)


@cases(["named"])
def test_calls_with_a_context_check_it(probe, case):
    policy = case.trained()
    before = state_of(policy)
    for name in "select", "choose", "update":
        for coded in [math.inf, 0, 0], [0, 3, 0], [0, -1, 0], [0, 0.5, 0]:
            with pytest.raises(ValueError, match="'age'" if coded[0] else "'country'"):
                probe.call_for(policy, name, coded)
    with pytest.raises(IndexError, match="position 4"):
        probe.call_for(policy, "update", [math.nan, 0, 0], 4)
    with pytest.raises(ValueError, match="reward"):
        probe.call_for(policy, "update", [math.nan, 0, 0], 0, math.nan)
    assert state_of(policy) == before
