"""A Generator on cbandit's stream does what one on NumPy's own bit generators does."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from support import in_child, needs_fork

import cbandit as cb


@pytest.fixture(params=["policy", "own"])
def make(request):
    if request.param == "policy":
        return lambda seed=1: cb.UCB(2, seed=seed).rng
    return lambda seed=1: np.random.Generator(cb.Xoshiro256(seed))


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def spawned(rng):
    return [child.random() for child in rng.spawn(2)]


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
def test_a_duplicate_goes_on_alike_and_apart(make, duplicate):
    rng = make(None)
    twin = duplicate(rng)
    assert type(twin.bit_generator) is cb.Xoshiro256
    assert (twin.random(), spawned(twin)) == (rng.random(), spawned(rng))


def test_shallow_copies_and_default_rng(make):
    assert copy.copy(make()).random() == np.random.default_rng(make()).random() == make().random()
    assert np.random.default_rng(make().bit_generator).random() == make().random()


def test_children_differ_and_a_seed_repeats_them(make):
    def family(rng):
        return [*spawned(rng), *spawned(rng), *spawned(rng.spawn(1)[0]), rng.random()]

    assert family(make()) == family(make())
    assert len({*family(make()), *family(make(2))}) == 14


def test_seed_seq_and_state(make):
    rng = make()
    state, seeds = rng.bit_generator.state, rng.bit_generator.seed_seq
    assert isinstance(seeds, np.random.SeedSequence)
    assert pickled(seeds).entropy == seeds.entropy
    assert rng.bit_generator.state == state
    first, second = (np.random.default_rng(*seeds.spawn(1)).random() for _ in range(2))
    assert first != second
    rng.bit_generator.state = state
    assert rng.random() == make().random()


def test_a_bad_number_of_children_draws_nothing(make):
    rng = make()
    with pytest.raises(ValueError, match="n_children"):
        rng.spawn(-1)
    assert rng.random() == make().random()


@pytest.mark.parametrize("engine", [stats.qmc.Sobol, stats.qmc.Halton, stats.qmc.LatinHypercube])
def test_scipy(make, engine):
    rng = make()
    first, second, again = (engine(2, seed=source).random(4) for source in (rng, rng, make()))
    assert first.tolist() == again.tolist() != second.tolist()
    assert stats.norm.rvs(random_state=make()) == make().standard_normal()


def test_a_seeded_policy_spawns_alike_after_saving_and_copying():
    policy = cb.UCB(2, seed=1)
    before = spawned(policy.rng)
    twins = cb.from_bytes(policy.to_bytes()), policy.copy(), pickled(policy)
    assert [spawned(twin.rng) for twin in twins] == [after := spawned(policy.rng)] * 3
    policy.reseed(1)
    assert spawned(policy.rng) == before != after


@needs_fork
def test_an_unseeded_policy_never_spawns_alike():
    policy = cb.UCB(2)
    draws = spawned(policy.rng)
    draws += in_child(lambda: spawned(policy.rng)) + in_child(lambda: spawned(policy.rng))
    for twin in cb.from_bytes(policy.to_bytes()), policy.copy(), pickled(policy), policy:
        draws += spawned(twin.rng)
    assert len(set(draws)) == 14


def test_an_environment_may_spawn_from_its_stream():
    draws = []

    class Spawning(cb.Environment):
        def reward(self, arm, t, rng):
            assert pickled(rng).random() == rng.random()
            draws.extend([*spawned(rng), stats.qmc.Halton(1, seed=rng).random().item()])
            return 0.0

    for _ in range(2):
        cb.simulate(cb.Fixed(1), Spawning(1), horizon=3, runs=2, seed=0)
    assert draws[:18] == draws[18:]
    assert len(set(draws)) == 18


def test_serving_does_not_import_numpy_random():
    script = """
import sys, numpy
before = set(sys.modules)
import cbandit
cbandit.from_bytes(cbandit.UCB(2, seed=cbandit.Xoshiro256(1).random_raw()).to_bytes()).select()
assert "numpy.random" not in set(sys.modules) - before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
