"""Any sequence of calls keeps a policy equal to a simple model, and to a twin rebuilt each step."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import each

import cbandit as cb

REWARDS = st.sampled_from([0.0, 1.0, 0.25, 1e-9])
PICKS = st.integers(0, 1000)
MASKS = st.none() | st.lists(PICKS, min_size=1, max_size=30)


class Machine(RuleBasedStateMachine):
    """`twin` gets the same calls as `policy`, but is saved and loaded between them."""

    def __init__(self, make):
        super().__init__()
        self.make = make

    @initialize(
        n_arms=st.sampled_from([1, 2, 5, 35]),
        floor=st.sampled_from([0, 0.001]),
        discount=st.sampled_from([1.0, 1.0, 0.9, 1e-9]),
    )
    def start(self, n_arms, floor, discount):
        options = {"discount": discount} if "discount" in self.make(1).settings else {}
        self.policy = self.make(n_arms, seed=0, min_probability=floor, **options)
        self.twin = self.policy.copy()
        self.discount, self.aged = options.get("discount", 1.0), False
        self.model = {arm: np.zeros(2) for arm in range(n_arms)}  # count and sum
        self.waiting, self.recorded, self.names = [], [], 0

    def both(self, method, *arguments):
        result = getattr(self.policy, method)(*arguments)
        np.testing.assert_equal(getattr(self.twin, method)(*arguments), result)
        self.twin = cb.from_bytes(self.twin.to_bytes())
        return result

    def arm(self, pick):
        return self.policy.arms[pick % len(self.model)]

    def mask(self, picks):
        return picks and [self.arm(pick) for pick in picks]

    def age(self, factor):
        self.aged |= factor < 1
        for cells in self.model.values():
            cells *= factor

    def note(self, arm, reward):
        if arm in self.model:
            self.age(self.discount)
            self.model[arm] += 1, reward

    def learns(self):
        return not isinstance(self.policy, cb.Hedge)

    def counts_pulls(self):
        return not isinstance(self.policy, cb.Hedge | cb.Exp3 | cb.TsallisINF)

    @rule(picks=MASKS)
    def choose(self, picks):
        among = self.mask(picks)
        expected = self.policy.copy().probabilities(among)
        arm, propensity = self.both("choose", among)
        assert arm in (among or self.model)
        assert propensity == pytest.approx(expected[self.policy.arms.index(arm)], rel=1e-6)
        self.waiting.append((arm, propensity))

    @rule(n=st.sampled_from([0, 3, 150]), picks=MASKS)
    def choose_many(self, n, picks):
        arms, propensities = self.both("choose_many", n, self.mask(picks))
        assert set(arms) <= set(self.mask(picks) or self.model)
        self.waiting += zip(arms.tolist(), propensities.tolist(), strict=True)

    @rule(k=st.integers(1, 40), picks=MASKS)
    def choose_top(self, k, picks):
        available = set(self.mask(picks) or self.model)
        page = self.both("choose_top", min(k, len(available)), self.mask(picks))
        assert len(available & {arm for arm, _ in page}) == len(page)
        self.waiting += page

    @precondition(lambda self: self.learns() and self.waiting)
    @rule(pick=PICKS, reward=REWARDS)
    def update(self, pick, reward):
        arm, propensity = self.waiting.pop(-1 - pick % len(self.waiting))
        self.both("update", arm, reward, propensity)
        self.note(arm, reward)
        self.recorded.append((arm, reward, propensity))

    @precondition(learns)
    @rule(rounds=st.sampled_from([1, 3]), rewards=st.lists(REWARDS, min_size=1, max_size=4))
    def reward_every_arm(self, rounds, rewards):
        arms = list(self.model) * rounds
        rewards = np.resize(rewards, len(arms))
        self.both("update_many", arms, rewards, [0.3] * len(arms))
        for arm, reward in zip(arms, rewards, strict=True):
            self.note(arm, reward)

    @precondition(lambda self: not self.learns())
    @rule(rewards=st.lists(REWARDS, min_size=1, max_size=4))
    def update_all(self, rewards):
        rewards = np.resize(rewards, len(self.model))
        self.both("update_all", rewards)
        for arm, reward in zip(self.model, rewards, strict=True):
            self.note(arm, reward)

    @precondition(lambda self: self.recorded and not self.aged)
    @rule(new=REWARDS)
    def revise(self, new):
        arm, old, propensity = self.recorded.pop()
        self.both("revise", arm, old, new, propensity)
        if arm in self.model:
            self.model[arm][1] += new - old

    @precondition(counts_pulls)
    @rule(pick=PICKS, count=st.sampled_from([0, 3, 10**9]), mean=REWARDS, replace=st.booleans())
    def totals(self, pick, count, mean, replace):
        arm = self.arm(pick)
        self.both("set_totals" if replace else "add_totals", [arm], [count], *[[count * mean]] * 2)
        if replace:
            self.model[arm][:] = 0
            self.recorded.clear()
        else:
            self.age(self.discount**count)
        self.model[arm] += count, count * mean

    @rule(factor=st.sampled_from([0, 0.3, 1]))
    def forget(self, factor):
        self.both("forget", factor)
        self.age(factor)

    @rule()
    def add_arm(self):
        self.names += 1
        self.both("add_arm", f"new {self.names}")
        self.model[f"new {self.names}"] = np.zeros(2)

    @precondition(lambda self: len(self.model) > 1)
    @rule(pick=PICKS)
    def remove_arm(self, pick):
        arm = self.arm(pick)
        self.both("remove_arm", arm)
        del self.model[arm]

    @invariant()
    def matches_the_model(self):
        counts, sums = np.array(list(self.model.values())).T
        seen = counts > 1e-50
        assert self.policy.arms == tuple(self.model)
        np.testing.assert_allclose(self.policy.counts, counts, rtol=1e-6, atol=1e-50)
        np.testing.assert_allclose(self.policy.means[seen], sums[seen] / counts[seen], atol=1e-9)
        assert (self.policy.pending == self.twin.pending).all()
        assert self.policy.pending.min() >= 0
        assert self.twin.probabilities().sum() == pytest.approx(1)


@each()
def test_any_sequence_of_calls(make):
    run_state_machine_as_test(
        lambda: Machine(make),
        settings=settings(
            max_examples=10,
            stateful_step_count=30,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
