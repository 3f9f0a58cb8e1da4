"""Sources of rewards. Arms are positions, and t counts rounds from 0."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cbandit.reference.policy import Arm

type PerArm[Value] = Sequence[Value] | Mapping[Arm, Value]


def labelled[Value](per_arm: PerArm[Value]) -> tuple[tuple[Arm, ...], list[Value]]:
    if isinstance(per_arm, Mapping):
        return tuple(per_arm), list(per_arm.values())
    return tuple(range(len(per_arm))), list(per_arm)


class Environment:
    arms: tuple[Arm, ...]

    def reward(self, i: int, t: int, rng: random.Random) -> float:
        raise NotImplementedError

    def mean(self, i: int, t: int) -> float:
        """The expected reward of arm i in round t."""
        raise NotImplementedError

    def best_total(self, horizon: int) -> float:
        """The expected total reward that regret is measured against."""
        raise NotImplementedError


class Stationary(Environment):
    def __init__(self, means: PerArm[float]) -> None:
        self.arms, self.means = labelled(means)

    def mean(self, i: int, t: int) -> float:
        return self.means[i]

    def best_total(self, horizon: int) -> float:
        return horizon * max(self.means)


class Bernoulli(Stationary):
    def reward(self, i: int, t: int, rng: random.Random) -> float:
        return 1.0 if rng.random() < self.means[i] else 0.0


class Gaussian(Stationary):
    def __init__(self, means: PerArm[float], sd: float | Sequence[float] = 1.0) -> None:
        super().__init__(means)
        self.sd = [sd] * len(self.arms) if isinstance(sd, int | float) else list(sd)

    def reward(self, i: int, t: int, rng: random.Random) -> float:
        return rng.gauss(self.means[i], self.sd[i])


class Categorical(Stationary):
    """Rewards from a short list of values, with one row of weights per arm."""

    def __init__(self, values: Iterable[float], weights: PerArm[Sequence[float]]) -> None:
        self.values = list(values)
        self.arms, self.weights = labelled(weights)
        self.means = [
            sum(value * weight for value, weight in zip(self.values, row, strict=True)) / sum(row)
            for row in self.weights
        ]

    def reward(self, i: int, t: int, rng: random.Random) -> float:
        return rng.choices(self.values, self.weights[i])[0]


class Piecewise(Environment):
    """One environment after another; the last carries on. Regret is against each phase's best."""

    def __init__(self, phases: Iterable[tuple[int, Environment]]) -> None:
        self.phases = list(phases)
        self.arms = self.phases[0][1].arms

    def phase(self, t: int) -> tuple[Environment, int]:
        """The environment in force in round t, and the round on its own clock."""
        for rounds, environment in self.phases[:-1]:
            if t < rounds:
                return environment, t
            t -= rounds
        return self.phases[-1][1], t

    def reward(self, i: int, t: int, rng: random.Random) -> float:
        environment, t = self.phase(t)
        return environment.reward(i, t, rng)

    def mean(self, i: int, t: int) -> float:
        environment, t = self.phase(t)
        return environment.mean(i, t)

    def best_total(self, horizon: int) -> float:
        total = 0.0
        for rounds, environment in self.phases[:-1]:
            played = min(rounds, horizon)
            total += environment.best_total(played)
            horizon -= played
        return total + self.phases[-1][1].best_total(horizon)


class RewardTable(Environment):
    """A fixed table of rounds by arms. Regret is against the best single arm."""

    def __init__(self, rewards: Iterable[Iterable[float]]) -> None:
        self.rewards = [[float(reward) for reward in row] for row in rewards]
        self.arms = tuple(range(len(self.rewards[0])))

    def reward(self, i: int, t: int, rng: random.Random) -> float:
        return self.rewards[t][i]

    def mean(self, i: int, t: int) -> float:
        return self.rewards[t][i]

    def best_total(self, horizon: int) -> float:
        return max(map(sum, zip(*self.rewards[:horizon], strict=True)), default=0.0)


class Contextual(Environment):
    """Each round has a context of plain numbers. Regret is against each round's best arm."""

    contexts: list[list[float]]  # Of the present run, as are the means of the arms in each round.
    means: list[list[float]]

    def start(self, horizon: int, rng: random.Random) -> None:
        """Draw the rounds of a new run."""
        raise NotImplementedError

    def reward(self, i: int, t: int, rng: random.Random) -> float:
        return 1.0 if rng.random() < self.means[t][i] else 0.0

    def mean(self, i: int, t: int) -> float:
        return self.means[t][i]

    def best_total(self, horizon: int) -> float:
        return sum(map(max, self.means[:horizon]))


class Classification(Contextual):
    """Rows in a random order, none twice. The arm that is a row's label pays 1."""

    def __init__(self, features: Iterable[Iterable[float]], labels: Iterable[Arm]) -> None:
        self.rows = [(list(row), label) for row, label in zip(features, labels, strict=True)]
        self.arms = tuple(sorted({label for _, label in self.rows}))

    def start(self, horizon: int, rng: random.Random) -> None:
        rows = rng.sample(self.rows, horizon)
        self.contexts = [context for context, _ in rows]
        self.means = [[float(arm == label) for arm in self.arms] for _, label in rows]


class World(Contextual):
    """Standard normal features. An arm's score is intercept + coefficients . features."""

    def __init__(
        self,
        arms: int | Iterable[Arm],
        context: int,
        *,
        coefficients: Sequence[Sequence[float]],
        intercepts: Sequence[float],
    ) -> None:
        self.arms = tuple(range(arms) if isinstance(arms, int) else arms)
        self.context, self.models = context, list(zip(intercepts, coefficients, strict=True))

    def mean_of(self, score: float) -> float:
        raise NotImplementedError

    def start(self, horizon: int, rng: random.Random) -> None:
        self.contexts = [[rng.gauss() for _ in range(self.context)] for _ in range(horizon)]
        self.means = [
            [self.mean_of(level + math.sumprod(slopes, x)) for level, slopes in self.models]
            for x in self.contexts
        ]


class LinearWorld(World):
    def __init__(self, *arguments: Any, sd: float = 1.0, **model: Any) -> None:
        super().__init__(*arguments, **model)
        self.sd = sd

    def mean_of(self, score: float) -> float:
        return score

    def reward(self, i: int, t: int, rng: random.Random) -> float:
        return rng.gauss(self.means[t][i], self.sd)


class LogisticWorld(World):
    def mean_of(self, score: float) -> float:
        return (1 + math.tanh(score / 2)) / 2
