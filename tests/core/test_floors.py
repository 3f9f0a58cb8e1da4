"""A min_probability for each arm."""

import numpy as np
import pandas as pd
import pytest
from support import WEIGHTED, assert_frequencies, each, play, state_of, sync_all, trained

import cbandit as cb
from cbandit.stores import SQLiteStore

FLOORS = np.array([0.2, 0, 0, 0.05, 0])


def with_twin(make):
    """A policy with floors, and one without that has learned the same."""
    pair = make(5, seed=0, min_probability={0: 0.2, 3: 0.05}), make(5, seed=0)
    for policy in pair:
        if isinstance(policy, cb.Hedge):
            policy.update_all([0, 1, 0.5, 0, 0])
        else:
            policy.update_many([0, 1, 2, 3, 4] * 8, [0, 1, 0.5, 0, 0] * 8, 0.123)
    return pair


@each()
@pytest.mark.parametrize("among", [[0, 1, 2, 3, 4], [1, 3, 4], [1, 2]])
def test_the_distribution_is_the_floors_plus_the_rest_of_the_rule(make, among):
    policy, plain = with_twin(make)
    floors = FLOORS * np.isin(range(5), among)
    expected = floors + (1 - floors.sum()) * plain.probabilities(among)
    assert policy.probabilities(among) == pytest.approx(expected, abs=1e-9)
    tally = np.zeros(5)
    for seed in range(1500):
        twin = policy.copy()
        twin.reseed(seed)
        arm, propensity = twin.choose(among)
        assert propensity == pytest.approx(expected[arm], abs=1e-9)
        tally[arm] += 1
    assert_frequencies(tally, expected)


@each()
def test_a_control_keeps_its_share(make):
    policy = make(3, seed=0, min_probability={0: 0.1})
    assert play(policy, 4000, [0.0, 0.9, 0.5])[2000:].count(0) > 160
    assert policy.allocation(1000)[0] >= 0.1 - 1e-12


@each(WEIGHTED)
def test_floors_alone_leave_play_plain(make):
    by_arm, common = (trained(make, 2, min_probability=floor) for floor in ([0.1, 0.1], 0.1))
    assert cb.format.decode(by_arm.to_bytes())["scalars"]["centred"] == 0
    assert by_arm.probabilities().min() >= 0.1 <= common.probabilities().min()


@pytest.mark.parametrize("masked", [False, True])
def test_each_slot_of_a_page_has_the_floors_of_the_arms_left(masked):
    """So many arms and slots are drawn by hiding arms, and not from a list."""
    weights, floors = np.arange(1.0, 201), np.zeros(200)
    floors[[0, 1, 150]] = 0.3, 0.2, 0.1
    policy = cb.Fixed(200, weights, seed=0, min_probability=floors)
    firsts = []
    for _ in range(300):
        left = np.arange(masked, 200)
        page = policy.choose_top(8, left if masked else None)
        firsts.append(page[0].arm)
        for arm, propensity in page:
            share = (1 - floors[left].sum()) * weights[arm] / weights[left].sum()
            assert arm in left and propensity == pytest.approx(floors[arm] + share)
            left = left[left != arm]
    expected = policy.probabilities(range(masked, 200))
    assert_frequencies(np.bincount(firsts, minlength=200), expected)


def test_floors_follow_their_arms():
    policy = cb.Fixed(["a", "b", "c"], min_probability=pd.Series({"c": 0.4, "a": 0.1}))
    policy.remove_arm("a")
    policy.add_arm("d", min_probability=0.3)
    policy.add_arm("a")
    remade = cb.Fixed(policy.arms, **policy.settings)
    for twin in policy, policy.copy(), cb.from_bytes(policy.to_bytes()), remade:
        assert twin.settings["min_probability"] == {"c": 0.4, "d": 0.3}
        assert twin.probabilities() == pytest.approx([0.075, 0.475, 0.375, 0.075])


@pytest.mark.parametrize(
    ("floors", "message"),
    [
        ({"a": 0.6, "b": 0.5}, r"add up to 1\.1"),
        ({"contrl": 0.1}, "'contrl'"),
        ({"b": -0.1}, "entry for 'b' in min_probability must be between 0 and 1"),
        ({"b": np.nan}, "min_probability"),
        ([0.1], "has 1 numbers, but there are 2 arms"),
    ],
)
def test_bad_floors_are_refused(floors, message):
    with pytest.raises(ValueError, match=message):
        cb.Gittins(["a", "b"], min_probability=floors)


def test_floors_in_single_precision_may_add_up_to_1():
    policy = cb.UCB(10, min_probability=np.full(10, 0.1, np.float32))
    assert policy.probabilities() == pytest.approx([0.1] * 10)


def test_a_new_arm_cannot_take_the_floors_past_1():
    policy = cb.UCB(["a"], seed=0, min_probability={"a": 0.6})
    before = state_of(policy)
    with pytest.raises(ValueError, match=r"add up to 1\.1"):
        policy.add_arm("b", min_probability=0.5)
    assert state_of(policy) == before


def test_workers_share_floors(tmp_path):
    first, second = (cb.Thompson(["a"], min_probability={"a": 0.2}) for _ in range(2))
    first.add_arm("b", min_probability=0.7)
    second.add_arm("c", min_probability=0.7)
    with SQLiteStore(tmp_path / "store.db", "bandit") as store:
        sync_all(store, first, second)
        assert second.settings["min_probability"] == {"a": 0.2, "b": 0.7, "c": 0.7}
        assert first.probabilities() == pytest.approx(np.array([2, 7, 7]) / 16)
        store.sync(third := cb.Thompson(["a"], min_probability={"a": 0.3}))
        assert third.settings["min_probability"] == {"a": 0.3, "b": 0.7, "c": 0.7}
