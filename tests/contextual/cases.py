"""Each contextual policy with each kind of context, and made-up visitors for them."""

from dataclasses import dataclass

import numpy as np
import pytest

import cbandit as cb

POLICIES = cb.AutoLinear, cb.LinUCB, cb.LinearThompson
COUNTRIES, TOWNS = ["DE", "FR", "IT"], [f"town {i}" for i in range(200)]
NAMED = {"age": float, "country": COUNTRIES, "spend": float}
CONTEXTS = {
    "plain": 3,
    "named": NAMED,
    "segments": {"age": float, "town": TOWNS, "country": COUNTRIES},
    "attributes": NAMED,
}
ATTRIBUTES = {"price": float, "kind": ["hat", "shoe"]}
CATALOGUE = {
    "a": {"price": -1.0, "kind": "hat"},
    "b": {"price": 0.25, "kind": "shoe"},
    "c": {"price": 1.5, "kind": "hat"},
    "d": {"price": 0.5, "kind": "shoe"},
    "new": {"price": 1.0, "kind": "shoe"},
}
ARMS = ("a", "b", "c", "d")


@dataclass
class Case:
    policy: type
    shape: str

    @property
    def context(self):
        return CONTEXTS[self.shape]

    def make(self, arms=ARMS, seed=1, **options):
        if self.shape == "attributes":
            arms, options["attributes"] = {arm: CATALOGUE[arm] for arm in arms}, ATTRIBUTES
        return self.policy(arms, self.context, seed=seed, **options)

    def settings(self, arm):
        """For add_arm."""
        return {"attributes": CATALOGUE[arm]} if self.shape == "attributes" else {}

    def visitors(self, n, seed=0):
        """Low-numbered categories are the commonest."""
        rng = np.random.default_rng(seed)
        if self.shape == "plain":
            return rng.normal(size=(n, 3)).tolist()
        columns = [
            rng.normal(size=n).tolist()
            if kind is float
            else [kind[i] for i in (len(kind) * rng.random(n) ** 2).astype(int)]
            for kind in self.context.values()
        ]
        return [dict(zip(self.context, row, strict=True)) for row in zip(*columns, strict=True)]

    def log(self, n, seed=0, arms=ARMS):
        """Arms, rewards and contexts, for update_many."""
        rng, visitors = np.random.default_rng([seed, 1]), self.visitors(n, seed)
        played = [arms[i] for i in rng.integers(len(arms), size=n)]
        means = [mean_reward(*row) for row in zip(played, visitors, strict=True)]
        return played, means + rng.normal(0, 0.5, n), visitors

    def trained(self, n=80, **options):
        return teach(self.make(**options), *self.log(n))


def mean_reward(arm, visitor):
    if not isinstance(visitor, dict):
        visitor = {"age": visitor[0]}
    item = CATALOGUE[arm]
    likes = (visitor.get("country") == "DE") == (item["kind"] == "hat")
    return (
        0.4 * item["price"] * visitor["age"] + 0.3 * likes + 0.5 * (visitor.get("town") == TOWNS[0])
    )


def teach(policy, *log, **options):
    """A row at a time."""
    for row in zip(*log, strict=True):
        policy.update(*row, **options)
    return policy


def batch(policy, *log, **options):
    policy.update_many(*log, **options)
    return policy


def play(policy, visitors, seed=0):
    """Returns the choices."""
    choices = []
    for visitor, luck in zip(
        visitors, np.random.default_rng(seed).normal(0, 0.5, len(visitors)), strict=True
    ):
        choices.append(choice := policy.choose(visitor))
        policy.update(choice.arm, mean_reward(choice.arm, visitor) + luck, visitor)
    return choices


def refitted(policy):
    """A copy whose model is solved from all its rows. Forgetting, however little, causes that."""
    policy = cb.from_bytes(policy.to_bytes())
    policy.forget(1 - 1e-15)
    return policy


def assert_same_model(policy, other, visitors, tolerance=1e-7):
    assert policy.arms == other.arms
    for method in "expected_many", "probabilities_many":
        ours, theirs = (getattr(each, method)(visitors) for each in (policy, other))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=False)


def cases(shapes=CONTEXTS, policies=POLICIES):
    """Run a test with `case` set to each of these."""
    listed = [Case(policy, shape) for policy in policies for shape in shapes]
    ids = [f"{case.policy.__name__}-{case.shape}" for case in listed]
    return pytest.mark.parametrize("case", listed, ids=ids)


each_policy = pytest.mark.parametrize("make", POLICIES)
