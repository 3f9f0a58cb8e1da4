"""What every reference policy shares: labels, reward scaling and arm statistics."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence

Arm = str | float
Arms = int | Iterable[Arm]
Range = tuple[float, float]

UNIT_RANGE = (0.0, 1.0)


def normalised(weights: Sequence[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]


def largest(scores: Sequence[float], tolerance: float = 0.0) -> list[int]:
    """The positions that tie for the largest score."""
    top = max(scores) - tolerance
    return [i for i, score in enumerate(scores) if score >= top]


class Policy:
    """A policy over labelled arms. Subclasses work with positions and with scaled rewards."""

    def __init__(
        self,
        arms: Arms,
        seed: int | None,
        reward_range: Range | None = None,
        discount: float = 1.0,
    ) -> None:
        self.arms: tuple[Arm, ...] = tuple(range(arms) if isinstance(arms, int) else arms)
        self.positions = {arm: i for i, arm in enumerate(self.arms)}
        self.rng = random.Random(seed)
        self.reward_range = reward_range
        self.discount = discount
        self.rounds = 0
        self.counts = [0.0] * len(self.arms)
        self.sums = [0.0] * len(self.arms)

    def select(self) -> Arm:
        return self.arms[self.pick()]

    def update(self, arm: Arm, reward: float, propensity: float | None = None) -> None:
        self.learn(self.positions[arm], self.scaled(reward), propensity)

    def probabilities(self) -> list[float]:
        """The distribution of the next `select`, in the order of `arms`."""
        raise NotImplementedError(f"{type(self).__name__} has no closed-form probabilities")

    @property
    def means(self) -> list[float]:
        """Each arm's mean reward in the rewards' own unit; NaN for an untried arm."""
        low, high = self.reward_range or UNIT_RANGE
        return [low + (high - low) * mean for mean in self.sample_means(untried=math.nan)]

    def pick(self) -> int:
        return self.rng.choices(range(len(self.arms)), self.probabilities())[0]

    def learn(self, i: int, reward: float, propensity: float | None) -> None:
        if self.discount < 1:
            self.counts = [self.discount * count for count in self.counts]
            self.sums = [self.discount * total for total in self.sums]
        self.counts[i] += 1
        self.sums[i] += reward
        self.rounds += 1

    def scaled(self, reward: float) -> float:
        if self.reward_range is None:
            return reward
        low, high = self.reward_range
        if not low <= reward <= high:
            raise ValueError(f"reward {reward} is outside reward_range={self.reward_range}")
        return (reward - low) / (high - low)

    def sample_means(self, untried: float = -math.inf) -> list[float]:
        return [s / n if n else untried for s, n in zip(self.sums, self.counts, strict=True)]

    def untried(self) -> list[int]:
        return [i for i, count in enumerate(self.counts) if count == 0]

    def uniform_over(self, candidates: Sequence[int]) -> list[float]:
        probabilities = [0.0] * len(self.arms)
        for i in candidates:
            probabilities[i] = 1 / len(candidates)
        return probabilities


class Fixed(Policy):
    """Play each arm in proportion to its weight, whatever happens."""

    def __init__(
        self,
        arms: Arms,
        weights: Sequence[float] | Mapping[Arm, float] | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed)
        if weights is None:
            weights = [1.0] * len(self.arms)
        elif isinstance(weights, Mapping):
            weights = [weights[arm] for arm in self.arms]
        self.weights = normalised(weights)

    def probabilities(self) -> list[float]:
        return list(self.weights)
