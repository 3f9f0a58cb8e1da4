"""Policies that assume nothing about where rewards come from. They keep losses, 1 - reward."""

import math
from collections.abc import Mapping, Sequence

from cbandit.reference.policy import UNIT_RANGE, Arm, Arms, Policy, Range, largest, normalised


class LossPolicy(Policy):
    """A policy whose distribution follows from each arm's cumulative loss."""

    def __init__(self, arms: Arms, seed: int | None, reward_range: Range) -> None:
        super().__init__(arms, seed, reward_range)
        self.losses = [0.0] * len(self.arms)
        self.distribution = [1 / len(self.arms)] * len(self.arms)

    def probabilities(self) -> list[float]:
        return list(self.distribution)

    def exponential_weights(self, rate: float) -> list[float]:
        """p proportional to exp(-rate L). An infinite rate follows the leader."""
        if rate == math.inf:
            return self.uniform_over(largest([-loss for loss in self.losses]))
        least = min(self.losses)
        return normalised([math.exp(-rate * (loss - least)) for loss in self.losses])


class Hedge(LossPolicy):
    """Exponential weights on every arm's loss; AdaHedge when given neither horizon nor rate."""

    def __init__(
        self,
        arms: Arms,
        horizon: int | None = None,
        learning_rate: float | None = None,
        *,
        reward_range: Range = UNIT_RANGE,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, reward_range)
        if learning_rate is None and horizon is not None:
            learning_rate = math.sqrt(8 * math.log(len(self.arms)) / horizon)
        self.learning_rate = learning_rate
        self.mixability_gap = 0.0

    def rate(self) -> float:
        if self.learning_rate is not None:
            return self.learning_rate
        return math.log(len(self.arms)) / self.mixability_gap if self.mixability_gap else math.inf

    def mix_loss(self, rate: float) -> float:
        """The cumulative mix loss, -ln(mean of exp(-eta L)) / eta, for total losses L.

        A round with distribution p and losses l adds -ln(sum of p exp(-eta l)) / eta to it.
        """
        least = min(self.losses)
        if rate == math.inf:
            return least
        total = sum(math.exp(-rate * (loss - least)) for loss in self.losses)
        return least - math.log(total / len(self.arms)) / rate

    def update(self, arm: Arm, reward: float, propensity: float | None = None) -> None:
        raise TypeError("Hedge learns from every arm's reward: call update_all(rewards)")

    def update_all(self, rewards: Sequence[float] | Mapping[Arm, float]) -> None:
        if isinstance(rewards, Mapping):
            rewards = [rewards[arm] for arm in self.arms]
        scaled = [self.scaled(reward) for reward in rewards]
        losses = [1 - reward for reward in scaled]
        adaptive = self.learning_rate is None
        rate = self.rate()
        mix_loss_before = self.mix_loss(rate) if adaptive else 0.0
        self.losses = [total + loss for total, loss in zip(self.losses, losses, strict=True)]
        if adaptive:
            expected = sum(p * loss for p, loss in zip(self.distribution, losses, strict=True))
            gap = expected - (self.mix_loss(rate) - mix_loss_before)
            self.mixability_gap += max(0.0, gap)
        self.counts = [count + 1 for count in self.counts]
        self.sums = [total + reward for total, reward in zip(self.sums, scaled, strict=True)]
        self.rounds += 1
        self.distribution = self.exponential_weights(self.rate())


class Exp3(LossPolicy):
    """Exponential weights on the estimate l/p of the played arm; l/(p + eta/2) if `implicit`."""

    def __init__(
        self,
        arms: Arms,
        horizon: int | None = None,
        learning_rate: float | None = None,
        implicit: bool = False,
        *,
        reward_range: Range = UNIT_RANGE,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, reward_range)
        k = len(self.arms)
        if learning_rate is None and horizon is not None:
            learning_rate = math.sqrt(2 * math.log(k) / (k * horizon))
        self.learning_rate = learning_rate
        self.implicit = implicit

    def rate(self) -> float:
        if self.learning_rate is not None:
            return self.learning_rate
        # sqrt(ln K / (K t)), with t rounded up to a number of K-round blocks that has five
        # significant bits. The rate then changes rarely, which the compiled policy relies on.
        k = len(self.arms)
        blocks = self.rounds // k + 1
        unit = 1 << max(0, blocks.bit_length() - 5)
        return math.sqrt(math.log(k) / (k * k * math.ceil(blocks / unit) * unit))

    def learn(self, i: int, reward: float, propensity: float | None) -> None:
        p = self.distribution[i] if propensity is None else propensity
        self.losses[i] += (1 - reward) / (p + self.rate() / 2 if self.implicit else p)
        super().learn(i, reward, propensity)
        self.distribution = self.exponential_weights(self.rate())


class TsallisINF(LossPolicy):
    """p = 4 / (eta (L - x))^2 with eta = 4 / sqrt(t+1), on reduced-variance loss estimates."""

    def __init__(
        self, arms: Arms, *, reward_range: Range = UNIT_RANGE, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed, reward_range)

    def rate(self) -> float:
        return 4 / math.sqrt(self.rounds + 1)

    def learn(self, i: int, reward: float, propensity: float | None) -> None:
        played = self.distribution[i] if propensity is None else propensity
        threshold = 16 / (self.rounds + 1)  # eta^2
        for j, p in enumerate(self.distribution):
            baseline = 0.5 if p >= threshold else 0.0
            self.losses[j] += baseline + ((1 - reward - baseline) / played if j == i else 0.0)
        super().learn(i, reward, propensity)
        self.distribution = self.solve()

    def solve(self) -> list[float]:
        # Newton's method on sum p = 1. The sum is convex and increasing in x, and the start gives
        # the leader alone probability 1, so the steps fall monotonically onto the root.
        eta = self.rate()
        least = min(self.losses)
        gaps = [loss - least for loss in self.losses]
        x = -2 / eta
        while True:
            weights = [4 / (eta * (gap - x)) ** 2 for gap in gaps]
            excess = math.fsum(weights) - 1
            if excess < 1e-14:
                return normalised(weights)
            x -= excess / (eta * sum(weight**1.5 for weight in weights))
