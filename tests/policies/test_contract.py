"""Every built-in policy passes the checks that users run on theirs, and the checks have teeth."""

import random
from functools import partial
from typing import ClassVar

import numpy as np
import pytest
from support import DISCOUNTING, each

import cbandit as cb
from cbandit.testing import check_policy


@each()
def test_built_in_policy(make):
    check_policy(make)


@each()
def test_with_a_floor(make):
    check_policy(partial(make, min_probability=0.05))


@each(DISCOUNTING)
def test_with_a_discount(make):
    check_policy(partial(make, discount=0.98))


@each(["ucb", "thompson", "exp3", "hedge"])
def test_with_another_reward_range(make):
    check_policy(partial(make, reward_range=(-3, 5)))


class Softmax(cb.Policy):
    def weigh(self, arms):
        return np.exp(5 * np.nan_to_num(self.means[arms], nan=1.0))


class Recency(cb.Policy):
    """It keeps state of its own, by position."""

    def __init__(self, arms, **options):
        super().__init__(arms, **options)
        self.score = [0.5] * len(self.arms)

    def weigh(self, arms):
        return np.exp(5 * np.array(self.score)[arms])

    def learn(self, arm, reward, propensity):
        self.score[arm] += 0.3 * (reward - self.score[arm])

    def admit(self, arm):
        self.score.append(0.5)

    def dismiss(self, arm):
        del self.score[arm]


@pytest.mark.parametrize("cls", [Softmax, Recency])
def test_python_subclass(cls):
    check_policy(cls)


class UsesAnotherGenerator(Recency):
    def learn(self, arm, reward, propensity):
        self.score[arm] = random.random()


class ChangesWhenLookedAt(Recency):
    def probabilities(self, among=None):
        chances = super().probabilities(among)
        self.rng.random()
        return chances


class HasRandomWeights(cb.Policy):
    def weigh(self, arms):
        return self.rng.random(len(arms))


class IgnoresItsProbabilities(Softmax):
    def select(self, among=None):
        return self.arms[0]


class ForgetsToDismiss(Recency):
    def dismiss(self, arm):
        pass


class CannotBeSaved(Recency):
    def learn(self, arm, reward, propensity):
        self.seen = {arm}


class SwallowsBadRewards(Softmax):
    def update(self, arm, reward, propensity=None):
        super().update(arm, np.nan_to_num(reward), propensity)


class SharesState(Softmax):
    calls: ClassVar = []

    def learn(self, arm, reward, propensity):
        self.calls.append(arm)

    def weigh(self, arms):
        return (arms + len(self.calls)) % 7 + 1


@pytest.mark.parametrize(
    ("cls", "complaint"),
    [
        (UsesAnotherGenerator, "The seed and the rewards decide"),
        (SharesState, "The seed and the rewards decide"),
        (ChangesWhenLookedAt, "Looking at a policy"),
        (HasRandomWeights, "but propensity"),
        (IgnoresItsProbabilities, "chosen at the rates"),
        (ForgetsToDismiss, "kept by position"),
        (CannotBeSaved, "cannot save a set"),
        (SwallowsBadRewards, "NaN was accepted"),
    ],
)
def test_broken_subclass_is_caught(cls, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_policy(cls)
