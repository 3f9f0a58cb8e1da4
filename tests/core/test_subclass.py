"""Mistakes in a Python subclass give clear errors, and leave the policy usable."""

import threading

import numpy as np
import pytest
from support import state_of

import cbandit as cb


class Tally(cb.Policy):
    def __init__(self, arms, **options):
        super().__init__(arms, **options)
        self.lessons = []

    def weigh(self, arms):
        return np.ones(len(arms))

    def learn(self, arm, reward, propensity):
        if reward == 0.5:
            raise ArithmeticError("cannot learn that")
        self.lessons.append((arm, reward, propensity))


@pytest.mark.parametrize("weights", [[1], [0, 0], [1, -1], [1, np.nan], [1, np.inf], None, "ab"])
def test_bad_weights(weights):
    class Broken(cb.Policy):
        def weigh(self, arms):
            return weights

    policy = Broken(2)
    for call in policy.select, policy.probabilities, lambda: policy.select_top(2):
        with pytest.raises((TypeError, ValueError), match="weigh"):
            call()
    assert not policy.pending.any()


def test_hooks_get_positions_and_the_propensity():
    class Weighted(Tally):
        needs_propensity = True

    policy = Weighted(["a", "b", "c"])
    arm = policy.select(["b", "c"])
    policy.update(arm, 1)
    assert policy.lessons == [("abc".index(arm), 1.0, 0.5)]
    with pytest.raises(ValueError, match=r"choose\(\)"):
        policy.update("a", 1)


def test_reward_that_a_hook_rejects_changes_nothing():
    policy = Tally(2, seed=0)
    policy.update(0, 1)
    before = policy.to_bytes()
    with pytest.raises(ArithmeticError):
        policy.update_many([0, 1, 1], [1, 0, 0.5])
    with pytest.raises(ArithmeticError):
        policy.update(1, 0.5)
    assert policy.to_bytes() == before


@pytest.mark.parametrize("discount", [1.0, 0.1])
def test_a_rejected_reward_undoes_write_offs_and_rescaling(discount):
    policy, twin = (Tally(5, seed=0, discount=discount) for _ in range(2))
    for step in range(400):
        for player in policy, twin:
            player.select_many(int(step % 50 == 0), among=[3, 4])  # 8 in all, never answered
            arm = player.select([0, 1, 2])
        with pytest.raises(ArithmeticError):
            policy.update((arm + step % 2) % 5, 0.5)
        for player in policy, twin:
            player.probabilities()  # the failed call may have counted the selection as pending
        assert state_of(policy) == state_of(twin)
        for player in policy, twin:
            player.update(arm, step % 3 == 0)
    assert 0 < policy.pending.sum() < 8


def test_one_reward_copies_no_attributes():
    policy = Tally(2)
    policy.guard = threading.Lock()  # which cannot be copied
    for _ in range(150):
        policy.update(0, 1)
    assert len(policy.lessons) == policy.rounds == 150


def test_allocation_follows_a_rule_that_heeds_pending_selections():
    class Fewest(cb.Policy):
        heeds_pending = True

        def weigh(self, arms):
            pulls = (self.counts + self.pending)[arms]
            return pulls == pulls.min()

    policy = Fewest(2, seed=0)
    policy.update_many([0, 0], [1, 1])
    assert policy.allocation(10) == {0: 0.4, 1: 0.6}


def test_missing_hooks_are_named():
    with pytest.raises(TypeError, match="weigh"):
        cb.Policy(2)
    policy = Tally(2)
    policy.update(0, 0)
    with pytest.raises(TypeError, match="amend"):
        policy.revise(0, 0, 1)
    with pytest.raises(TypeError, match="age"):
        policy.forget(0.5)


def test_hooks_that_would_be_ignored_are_refused():
    class OnCompiled(cb.UCB):
        def weigh(self, arms):
            return arms

    class OverridesSelect(Tally):
        def select(self, among=None):
            return 0

    with pytest.raises(TypeError, match="would never call"):
        OnCompiled(2)
    with pytest.raises(TypeError, match="would not call"):
        cb.simulate(OverridesSelect(2), cb.Bernoulli([0, 1]), 5)
