"""select(key=...) is weighted rendezvous hashing, with results that no release may change."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from support import POLICIES, WEIGHTED, assert_frequencies, each, state_of, trained

import cbandit as cb
from cbandit.stores import SQLiteStore

KEYS = range(20_000)


def assigned(policy, keys=KEYS, among=None):
    return np.array([policy.select(among, key=key) for key in keys])


def test_assignments_are_those_of_every_release():
    """docs/format.md derives the same from the specification, in plain Python."""
    arms = ["red", "grün-and-a-long-name", 7, -3, 10**30, 9.99, 20.0]
    policy = cb.Fixed(arms, [3, 2, 2, 1, 1, 2, 1], salt="checkout")
    keys = [*range(-2, 12), 2**64, "", "visitor-0123456789", "été", b"\xff\x00", "12345678"]
    assert (
        "".join(str(arms.index(policy.select(key=key))) for key in keys) == "20205040020014425601"
    )
    assert "".join(map(str, assigned(cb.Fixed(10), range(20)))) == "91465161845971685058"


def test_another_process_agrees():
    script = "import cbandit; print([cbandit.Fixed(list('abc')).select(key=k) for k in 'uvwxyz'])"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == str(assigned(cb.Fixed(list("cab")), "uvwxyz").tolist())


def test_a_key_is_the_same_in_any_type():
    policy = cb.Fixed(1000)
    for number in 0, 42, -5, 2**63 - 1:
        forms = number, str(number), str(number).encode(), np.int64(number), np.str_(number)
        assert len({policy.select(key=key) for key in forms}) == 1


def test_equal_labels_are_the_same_arm():
    numbered, listed = cb.Fixed(3), cb.Fixed([2.0, 0, 1])
    assert (assigned(numbered, range(200)) == assigned(listed, range(200))).all()
    mixed = cb.Fixed([1, "1"])
    assert {mixed.select(key=key) for key in range(20)} == {1, "1"}


@each()
@pytest.mark.parametrize("among", [None, [0, 2, 3]])
def test_frequencies_and_propensities_match_the_probabilities(make, among):
    policy = trained(make, 4, min_probability=0.03, salt="test")
    expected = policy.probabilities(among)
    arms, propensities = zip(
        *(policy.copy().choose(among, key=k) for k in range(1500)), strict=True
    )
    assert_frequencies(np.bincount(arms, minlength=4), expected)
    np.testing.assert_allclose(propensities, expected[list(arms)], rtol=1e-12)


@pytest.mark.parametrize("pattern", ["{}", "user-{:020}", "{}@example.org"])
def test_similar_keys_are_independent(pattern):
    arms = assigned(cb.Fixed(4, [1, 2, 3, 4]), map(pattern.format, KEYS))
    shares = np.array([0.1, 0.2, 0.3, 0.4])
    assert_frequencies(np.bincount(4 * arms[::2] + arms[1::2]), np.outer(shares, shares).ravel())


def test_salts_are_independent():
    first, second = (assigned(cb.Fixed(3, salt=salt)) for salt in ("test-1", "test-2"))
    assert_frequencies(np.bincount(3 * first + second), np.full(9, 1 / 9))


def test_only_the_keys_of_a_removed_arm_move_and_only_to_a_new_one():
    policy = cb.Fixed(5, [1, 2, 3, 4, 5])
    before, masked = assigned(policy), assigned(policy, among=[0, 1, 3, 4])
    policy.remove_arm(2)
    after = assigned(policy)
    assert ((after != before) == (before == 2)).all() and (after == masked).all()
    policy.add_arm(9)
    later = assigned(policy)
    assert set(later[later != after]) == {9}


def test_a_ramp_moves_only_the_keys_that_it_must():
    before, after = (assigned(cb.Fixed(2, weights)) for weights in ([9, 1], [1, 1]))
    assert (after >= before).all()
    assert stats.binomtest(int((after != before).sum()), len(KEYS), 0.4).pvalue > 1e-6


def test_few_more_move_than_must_when_every_weight_changes():
    old, new = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0.3, 0.3, 0.25, 0.15])
    moved = (assigned(cb.Fixed(4, old)) != assigned(cb.Fixed(4, new))).mean()
    assert moved < 1.5 * np.abs(old - new).sum() / 2


@each()
def test_the_selection_is_pending_and_draws_nothing(make):
    policy = trained(make)
    twin, arm = policy.copy(), policy.select(key="visitor")
    assert policy.pending[arm] == 1 == policy.pending.sum()
    assert policy.rng.random() == twin.rng.random()


@each(WEIGHTED)
def test_the_reward_is_weighted_by_the_propensity(make):
    policy = trained(make)
    twin, (arm, propensity) = policy.copy(), policy.choose(key=1)
    policy.update(arm, 0.0)
    twin.update(arm, 0.0, propensity)
    assert policy.probabilities() == pytest.approx(twin.probabilities(), rel=1e-12)


@pytest.mark.parametrize("key", [1.0, True, (1, 2), np.float64(3), np.True_])
def test_other_types_are_refused(key):
    policy = trained(cb.Thompson)
    before = state_of(policy)
    with pytest.raises(TypeError, match="key must be a str, an int or bytes"):
        policy.choose(key=key)
    assert state_of(policy) == before


def test_the_salt_is_a_setting():
    for make in POLICIES.values():
        policy = make(50, salt="test")
        for twin in policy.copy(), pickle.loads(pickle.dumps(policy)):
            assert twin.settings["salt"] == "test"
            assert twin.select(key=1) == policy.copy().select(key=1)
    with pytest.raises(TypeError, match="salt must be a str"):
        cb.Fixed(2, salt=3)


def test_each_worker_keeps_its_salt(tmp_path):
    with SQLiteStore(tmp_path / "store.db", "bandit") as store:
        store.sync(cb.Fixed(2, salt="a"))
        store.sync(other := cb.Fixed(2, salt="b"))
    assert other.settings["salt"] == "b"
