"""Vowpal Wabbit and mabwiser behind cbandit's calls, for comparing what they earn.

Each is at its default settings, and is given features as its tutorial gives them. These adapters
are not for timing: `contextual_players` compiles each library's own calls into the loop.
"""

from bisect import bisect
from collections.abc import Mapping
from itertools import accumulate
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

Row = Mapping[str, Any]  # a value for each feature
Declaration = Mapping[str, Any]  # float, or a list of categories, for each feature


def sample(probabilities: list[float], draw: float) -> int:
    """Vowpal Wabbit gives a distribution in single precision, and leaves the draw to its user."""
    totals = list(accumulate(probabilities))
    return bisect(totals, draw * totals[-1])


def wabbit_text(row: Row, declaration: Declaration) -> str:
    """Categories go by position, because a space, colon or bar in one would be read as syntax."""
    return " ".join(
        f"{name}:{row[name]}" if kind is float else f"{name}={kind.index(row[name])}"
        for name, kind in declaration.items()
    )


class Wabbit:
    """`--cb_explore`: epsilon-greedy over fixed arms. It minimises cost, so a reward is negated."""

    def __init__(self, arms: int, context: Declaration, seed: int) -> None:
        from vowpalwabbit import Workspace

        self.workspace = Workspace(f"--cb_explore {arms} --quiet")
        self.context, self.luck = context, Random(seed)

    def choose(self, row: Row) -> tuple[int, float]:
        probabilities = self.workspace.predict(f"| {wabbit_text(row, self.context)}")
        arm = sample(probabilities, self.luck.random())
        return arm, probabilities[arm]

    def update(self, arm: int, reward: float, row: Row, propensity: float) -> None:
        self.workspace.learn(f"{arm + 1}:{-reward}:{propensity} | {wabbit_text(row, self.context)}")


class WabbitWithArmFeatures:
    """`--cb_explore_adf`, crossing the visitor's features with the arm's name and attributes."""

    def __init__(
        self,
        arms: int | Mapping[int, Row],
        context: Declaration,
        seed: int,
        attributes: Declaration | None = None,
        exploration: str = "",
    ) -> None:
        from vowpalwabbit import Workspace

        self.workspace = Workspace(f"--cb_explore_adf -q UA --quiet {exploration}")
        self.context, self.attributes, self.luck = context, attributes or {}, Random(seed)
        self.lines: dict[int, str] = {}
        items = {arm: {} for arm in range(arms)} if isinstance(arms, int) else arms
        for arm, row in items.items():
            self.add_arm(arm, row)

    def add_arm(self, arm: int, attributes: Row) -> None:
        self.lines[arm] = f"|Action arm={arm} {wabbit_text(attributes, self.attributes)}"

    def remove_arm(self, arm: int) -> None:
        del self.lines[arm]

    def choose(self, row: Row) -> tuple[int, float]:
        probabilities = self.workspace.predict(self.example(row, self.lines))
        position = sample(probabilities, self.luck.random())
        return list(self.lines)[position], probabilities[position]

    def update(self, arm: int, reward: float, row: Row, propensity: float) -> None:
        labelled = self.lines | {arm: f"0:{-reward}:{propensity} {self.lines[arm]}"}
        self.workspace.learn(self.example(row, labelled))

    def example(self, row: Row, lines: dict[int, str]) -> list[str]:
        return [f"shared |User {wabbit_text(row, self.context)}", *lines.values()]


def untrained_mabwiser(n_arms: int, n_features: int, seed: int = 0) -> Any:
    """Its LinUCB. It predicts only after a fit, and a row of zeros teaches it nothing."""
    from mabwiser.mab import MAB, LearningPolicy

    policy = MAB(list(range(n_arms)), LearningPolicy.LinUCB(), seed=seed)
    policy.fit([0], [0.0], np.zeros((1, n_features)))
    return policy


class Mabwiser:
    """It takes only numbers, so a category becomes one-hot columns. It gives no propensity."""

    def __init__(self, arms: int, context: Declaration, seed: int) -> None:
        width = sum(1 if kind is float else len(kind) for kind in context.values())
        self.policy, self.context = untrained_mabwiser(arms, width, seed), context

    def choose(self, row: Row) -> tuple[int, None]:
        return self.policy.predict(self.one_hot(row)), None

    def update(self, arm: int, reward: float, row: Row, propensity: None) -> None:
        self.policy.partial_fit([arm], [reward], self.one_hot(row))

    def one_hot(self, row: Row) -> NDArray[np.float64]:
        columns = []
        for name, kind in self.context.items():
            columns += [row[name]] if kind is float else [row[name] == value for value in kind]
        return np.array([columns], dtype=float)
