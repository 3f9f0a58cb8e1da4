"""With a seed, a policy resumes its exact stream wherever it goes; without, it never does."""

import copy
import pickle

import numpy as np
import pytest
from support import BANDITS, DISCOUNTING, each, in_child, needs_fork, play, trained

import cbandit as cb

DUPLICATES = {
    "copy": lambda policy: policy.copy(),
    "copy.copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "bytes": lambda policy: cb.from_bytes(policy.to_bytes()),
    "pickle": lambda policy: pickle.loads(pickle.dumps(policy)),
}


def serve(policy, rounds, between=lambda policy: policy):
    """Mixed traffic. `between` may look at the policy, or swap it for a twin, at any moment."""
    world, moments = np.random.default_rng(0), np.random.default_rng(1)
    n_arms, log, waiting = len(policy.arms), [], []
    means = np.linspace(0.2, 0.7, n_arms)

    def maybe():
        return between(policy) if moments.random() < 0.1 else policy

    for kind in world.random(rounds).tolist():
        policy = maybe()
        if kind < 0.04:
            choices = policy.choose_top(min(n_arms, 7))
        elif kind < 0.08:
            choices = list(zip(*policy.choose_many(40, range(1, n_arms)), strict=True))
        elif kind < 0.15:
            choices = [policy.choose([0, n_arms - 1])]
        else:
            choices = [policy.choose()]
        log += choices
        waiting += choices
        policy = maybe()
        while waiting and world.random() < 0.9:
            arm, propensity = waiting.pop()
            if isinstance(policy, cb.Hedge):
                policy.update_all(world.random(n_arms) < means)
            else:
                policy.update(arm, float(world.random() < means[arm]), propensity)
    return log


def look(policy):
    policy.probabilities()
    policy.probabilities([0, 1])
    policy.allocation(10)
    for name in "indices", "probability_best":
        getattr(policy, name, list)()
    return policy


def assert_undisturbed(make, rounds, **options):
    expected = serve(make(seed=2, **options), rounds)
    for between in look, DUPLICATES["copy"], DUPLICATES["bytes"]:
        assert serve(make(seed=2, **options), rounds, between) == expected


@each()
@pytest.mark.parametrize("n_arms", [3, 45])
def test_looking_copying_and_saving_do_not_disturb_a_seeded_policy(make, n_arms):
    assert_undisturbed(make, 250, arms=n_arms, min_probability=0.01 * (n_arms == 3))


@each(DISCOUNTING)
def test_nor_under_a_discount(make):
    assert_undisturbed(make, 150, arms=6, discount=0.95)


INTERRUPTIONS = [
    lambda policy, arm: policy.update(0, 1.0, 0.5),
    lambda policy, arm: policy.update_many([arm] * 4, [0] * 4, [0.5] * 4),
    lambda policy, arm: policy.update(policy.select([0, 1]), 1.0, 0.5),
    lambda policy, arm: policy.update_many(policy.select_top(2), [0, 1], [0.5, 0.5]),
    lambda policy, arm: policy.update_many([policy.select(), policy.select()], [1, 0], [0.5, 0.5]),
    lambda policy, arm: (policy.update(arm, 1.0, 0.5), policy.revise(arm, 1, 0, 0.5)),
    lambda policy, arm: policy.forget(0.9),
]


@each(BANDITS)
@pytest.mark.parametrize("n_arms", [3, 45])
def test_shortcuts_for_a_steady_leader_survive_interruptions(make, n_arms):
    """The twin is a new copy each round, so it has no shortcut to take."""
    means, world = np.linspace(0.1, 0.5, n_arms), np.random.default_rng(0)
    means[-1] = 0.8
    policy = make(n_arms, seed=0)
    play(policy, 5000, means)
    twin = policy.copy()
    for t, luck in enumerate(world.random(1000).tolist()):
        twin = twin.copy()
        arm = policy.select()
        assert twin.select() == arm
        for either in policy, twin:
            either.update(arm, float(luck < means[arm]))
            if t % 10 == 9:
                INTERRUPTIONS[t // 10 % len(INTERRUPTIONS)](either, arm)


@each()
def test_choose_and_select_draw_alike(make):
    policy = trained(make, 8)
    twin = policy.copy()
    assert [policy.choose().arm for _ in range(50)] == twin.select_many(50).tolist()


@pytest.mark.parametrize("duplicate", DUPLICATES.values(), ids=DUPLICATES)
def test_seed_rule(duplicate):
    seeded, unseeded = cb.Thompson(1000, seed=0), cb.Thompson(1000)
    assert duplicate(seeded).select_top(9) == seeded.select_top(9)
    pages = [duplicate(unseeded).select_top(9) for _ in range(3)] + [unseeded.select_top(9)]
    assert len(set(map(tuple, pages))) == 4


def test_model_loaded_per_request_still_explores(tmp_path):
    cb.Thompson(4).save(tmp_path / "policy")
    assert {cb.load(tmp_path / "policy").select() for _ in range(100)} == {0, 1, 2, 3}


def test_reseed():
    policy = cb.Fixed(1000)
    policy.reseed(5)
    assert play(policy.copy(), 9) == play(cb.Fixed(1000, seed=5), 9)
    policy.reseed()
    assert play(policy.copy(), 9) != play(policy.copy(), 9)


@needs_fork
def test_seed_rule_after_fork():
    seeded, unseeded = cb.Thompson(1000, seed=0), cb.Thompson(1000)

    def pages():
        return tuple(seeded.select_top(9)), tuple(unseeded.select_top(9))

    with_seed, without = zip(in_child(pages), in_child(pages), pages(), strict=True)
    assert len(set(with_seed)) == 1
    assert len(set(without)) == 3


def test_looking_between_a_selection_and_discounted_totals():
    policy = trained(cb.UCB, discount=0.9)
    policy.select([0])
    twin = look(policy.copy())
    for either in policy, twin:
        either.add_totals([1], [10], [5])
    assert (policy.indices() == twin.indices()).all()
