"""Policies that take each arm's mean reward to be linear in a context.

Contexts must be complete. Arms have no attributes here, and wild values are not clipped.
"""

import math
import random
from collections.abc import Mapping, Sequence
from statistics import fmean, pvariance
from typing import Any

from cbandit.reference.policy import Arm, Arms, largest, normalised

Declaration = int | Mapping[str, Any]
Context = Sequence[float] | Mapping[str, Any]


class Regression:
    """Ridge regression, a row at a time: V = (the prior's precisions + sum of z z')^-1."""

    def __init__(self, precisions: Sequence[float]) -> None:
        n = len(precisions)
        self.V = [[(i == j) / precisions[i] for j in range(n)] for i in range(n)]
        self.theta = [0.0] * n
        self.squares = 0.0  # of the residuals, with the ridge's penalty

    def predict(self, z: Sequence[float]) -> tuple[float, float]:
        """The mean, and its variance in units of the noise's."""
        return math.sumprod(self.theta, z), math.sumprod(z, self.times(z))

    def add(self, z: Sequence[float], reward: float) -> None:
        """By Sherman and Morrison's formula."""
        u, error = self.times(z), reward - math.sumprod(self.theta, z)
        gain = 1 / (1 + math.sumprod(z, u))
        for i, row in enumerate(self.V):
            self.V[i] = [cell - gain * u[i] * u[j] for j, cell in enumerate(row)]
            self.theta[i] += gain * error * u[i]
        self.squares += gain * error**2

    def times(self, z: Sequence[float]) -> list[float]:
        return [math.sumprod(row, z) for row in self.V]


class ContextualPolicy:
    """A regression for each arm. Named features become a 1, numbers and indicators."""

    def __init__(self, arms: Arms, context: Declaration, ridge: float, seed: int | None) -> None:
        self.arms: tuple[Arm, ...] = tuple(range(arms) if isinstance(arms, int) else arms)
        self.positions = {arm: i for i, arm in enumerate(self.arms)}
        self.rng = random.Random(seed)
        self.constant = 0.0 if isinstance(context, int) else 1.0
        kinds: Any = dict.fromkeys(range(context), float) if isinstance(context, int) else context
        self.columns: list[tuple[Any, Any]] = [  # a feature, and a category or None
            (name, category)
            for name, kind in kinds.items()
            for category in ([None] if kind is float else kind)
        ]
        self.ridge = ridge
        self.models = [Regression([ridge] * (1 + len(self.columns))) for _ in self.arms]
        self.rewards: list[float] = []
        self.base = 0.0  # what is taken from every reward before the regression
        self.reward_variance, self.next_fit = 0.0, 1.0

    def select(self, context: Context) -> Arm:
        return self.rng.choices(self.arms, self.probabilities(context))[0]

    def update(
        self, arm: Arm, reward: float, context: Context, propensity: float | None = None
    ) -> None:
        self.models[self.positions[arm]].add(self.scaled(context), reward - self.base)
        self.rewards.append(reward)
        if self.is_due():
            self.reward_variance = pvariance(self.rewards)
            self.next_fit = 1.25 * len(self.rewards)
            self.fit()

    def probabilities(self, context: Context) -> list[float]:
        raise NotImplementedError(f"{type(self).__name__} has no closed-form probabilities")

    def expected(self, context: Context) -> list[float]:
        return [mean for mean, _ in self.predict(context, 1.0)]

    def predict(self, context: Context, unit: float) -> list[tuple[float, float]]:
        """Each arm's mean and standard error, if the noise has the deviation `unit`."""
        z = self.scaled(context)
        predictions = (model.predict(z) for model in self.models)
        return [(self.base + mean, unit * math.sqrt(variance)) for mean, variance in predictions]

    def expanded(self, context: Any) -> list[float]:
        return [
            context[name] if category is None else float(context[name] == category)
            for name, category in self.columns
        ]

    def scaled(self, context: Context) -> list[float]:
        return [self.constant, *self.expanded(context)]

    def noise(self) -> float:
        """The residuals' variance, with a prior worth ten rewards."""
        squares = sum(model.squares for model in self.models)
        return (squares + 10 * self.reward_variance) / (len(self.rewards) + 10)

    def is_due(self) -> bool:
        """When the rewards have grown by a quarter, and when two first differ."""
        first_to_differ = self.reward_variance == 0 and self.rewards[-1] != self.rewards[0]
        return len(self.rewards) >= self.next_fit or first_to_differ

    def fit(self) -> None:
        """Learn whatever a single step cannot."""


class LinUCB(ContextualPolicy):
    """Play the largest theta.x + alpha sqrt(x' V x)."""

    def __init__(
        self,
        arms: Arms,
        context: Declaration,
        *,
        alpha: float = 1.0,
        ridge: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, context, ridge, seed)
        self.alpha = alpha

    def probabilities(self, context: Context) -> list[float]:
        best = largest([mean + bonus for mean, bonus in self.predict(context, self.alpha)])
        return normalised([i in best for i in range(len(self.arms))])


class LinearThompson(ContextualPolicy):
    """Play the largest of normal draws with the mean theta.x and the variance s^2 x' V x."""

    def __init__(
        self, arms: Arms, context: Declaration, *, ridge: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(arms, context, ridge, seed)

    def posterior(self, context: Context) -> list[tuple[float, float]]:
        return self.predict(context, math.sqrt(self.noise()) or 1.0)

    def select(self, context: Context) -> Arm:
        draws = [self.rng.gauss(mean, sd) for mean, sd in self.posterior(context)]
        return self.arms[draws.index(max(draws))]


class AutoLinear(ContextualPolicy):
    """Standardise the numbers and learn the ridge. With top the largest mu + sigma, play in
    proportion to (sigma / (top - mu))^8."""

    def __init__(self, arms: Arms, context: Declaration, *, seed: int | None = None) -> None:
        super().__init__(arms, context, 1.0, seed)
        self.history: list[tuple[Arm, float, Context]] = []
        self.scales = [(0.0, 1.0)] * len(self.columns)  # a centre and a factor

    def update(
        self, arm: Arm, reward: float, context: Context, propensity: float | None = None
    ) -> None:
        self.history.append((arm, reward, context))
        super().update(arm, reward, context)

    def probabilities(self, context: Context) -> list[float]:
        if self.reward_variance == 0:
            return normalised([1.0] * len(self.arms))
        predictions = self.predict(context, math.sqrt(self.noise()))
        top = max(mean + sigma for mean, sigma in predictions)
        return normalised([(sigma / (top - mean)) ** 8 for mean, sigma in predictions])

    def scaled(self, context: Context) -> list[float]:
        pairs = zip(self.expanded(context), self.scales, strict=True)
        return [1.0, *((x - centre) * factor for x, (centre, factor) in pairs)]

    def fit(self) -> None:
        rows = [self.expanded(context) for _, _, context in self.history]
        total = 0.0
        for j, values in enumerate(zip(*rows, strict=True)):
            variance = pvariance(values)
            if self.columns[j][1] is None:  # A number counts once it has three values.
                factor = variance**-0.5 if variance and len(values) >= 3 else 0.0
                self.scales[j] = fmean(values), factor
            total += variance * self.scales[j][1] ** 2
        self.base, guess = fmean(self.rewards), max(total, 1.0) / 4
        if self.reward_variance == 0:
            self.solve(guess)
            return
        # The ridge is the highest guess * 2^(notch / 2) at which the evidence still rises.
        lowest = round(2 * math.log2(max(1e-8 * len(rows), 1e-3) / guess))
        notch = max(round(2 * math.log2(self.ridge / guess)), lowest)
        while self.evidence_rises(guess, notch + 1):
            notch += 1
        while not self.evidence_rises(guess, notch) and notch > lowest:
            notch -= 1

    def solve(self, ridge: float) -> None:
        self.ridge = ridge
        self.models = [Regression([1.0] + [ridge] * len(self.columns)) for _ in self.arms]
        for arm, reward, context in self.history:
            self.models[self.positions[arm]].add(self.scaled(context), reward - self.base)

    def evidence_rises(self, guess: float, notch: int) -> bool:
        """MacKay's slope of the log evidence in ln ridge, against a prior at the guess."""
        self.solve(guess * 2 ** (notch / 2))
        slopes = [(m.theta[j], m.V[j][j]) for m in self.models for j in range(1, len(m.theta))]
        freedom = sum(1 - self.ridge * variance for _, variance in slopes)
        squares = sum(theta**2 for theta, _ in slopes)
        return freedom - self.ridge * squares / self.noise() >= 6 * math.log(self.ridge / guess)
