"""Mistakes in a Python subclass give clear errors, and leave the policy usable."""

import numpy as np
import pytest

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
