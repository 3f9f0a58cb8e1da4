"""set_arms() is add_arm() for each missing arm and then remove_arm() for the rest."""

import numpy as np
import pytest
from support import BANDITS, each, state_of, sync_all, trained

import cbandit as cb


@each([name for name in BANDITS if name != "fixed"])
@pytest.mark.parametrize("arms", [[3, "x", 1, "y"], ["x", "y"], 6, 2, 4], ids=str)
def test_it_equals_the_single_calls(make, arms):
    policy = trained(make)
    policy.select_many(5)
    stepwise, labels = policy.copy(), range(arms) if type(arms) is int else arms
    for label in labels:
        if label not in policy.arms:
            stepwise.add_arm(label)
    for label in policy.arms:
        if label not in labels:
            stepwise.remove_arm(label)
    policy.set_arms(arms)
    assert (policy.arms, policy.rounds) == (stepwise.arms, stepwise.rounds)
    for name in "counts", "means", "pending":
        np.testing.assert_array_equal(getattr(policy, name), getattr(stepwise, name))
    assert policy.probabilities() == pytest.approx(stepwise.probabilities(), abs=1e-6)


@pytest.mark.parametrize("weight", [{"c": 3, "d": 4, "a": 9}, [4, 9, 3]])
def test_settings_go_to_the_new_arms(weight):
    policy = cb.Fixed(["a", "b"], [1, 2])
    policy.set_arms(["d", "a", "c"], weight=weight)
    assert policy.arms == ("a", "d", "c")
    assert policy.probabilities() == pytest.approx([1 / 8, 4 / 8, 3 / 8])


@pytest.mark.parametrize(
    ("arms", "settings"),
    [
        ([], {}),
        (["x", "x"], {}),
        (["x", None], {}),
        (range(20), {}),
        (["x", "y"], {"prior": {"x": (1, 1), "y": (-1, 1)}}),
        (["x", "y"], {"prior": {"z": (1, 1)}}),
        (["x", "y"], {"colour": [1, 2]}),
    ],
)
def test_after_an_error_nothing_has_changed(arms, settings):
    policy = trained(cb.Thompson, min_probability=0.1)
    before = state_of(policy)
    with pytest.raises((ValueError, TypeError, cb.UnknownArmError)):
        policy.set_arms(arms, **settings)
    assert state_of(policy) == before


def test_every_worker_may_apply_the_same_list(tmp_path):
    store = cb.stores.SQLiteStore(tmp_path / "db", "bandit")
    workers = [cb.UCB(["a", "b"]) for _ in range(3)]
    for arms in ["b", "c"], ["c", "a"], ["a", "b"]:
        for worker in workers:
            store.sync(worker)
            worker.set_arms(arms)
            worker.update(arms[1], 1.0)
        sync_all(store, *workers)
        assert [(worker.arms, worker.counts[1]) for worker in workers] == [(tuple(arms), 3)] * 3


def test_set_arms_brings_an_arm_back_while_several_leave():
    policy = cb.UCB(["a", "b", "c"])
    policy.remove_arm("a")
    policy.set_arms(["a"])
    assert policy.arms == ("a",) and policy.select() == "a"
