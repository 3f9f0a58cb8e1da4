"""Policies that take each arm's rewards to come from one fixed distribution."""

import math
from collections.abc import Mapping

from cbandit.reference.policy import UNIT_RANGE, Arm, Arms, Policy, Range, largest, normalised

Prior = tuple[float, float]


def kl_bernoulli(p: float, q: float) -> float:
    """p ln(p/q) + (1-p) ln((1-p)/(1-q)), with 0 ln 0 = 0."""
    if p == q:
        return 0.0
    if q <= 0 or q >= 1:
        return math.inf
    successes = p * math.log(p / q) if p > 0 else 0.0
    failures = (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0
    return successes + failures


def log_plus(x: float) -> float:
    return math.log(x) if x > 1 else 0.0


class EpsilonFirst(Policy):
    """Explore uniformly for floor(epsilon T) rewards, then be greedy or commit to one arm."""

    def __init__(
        self,
        arms: Arms,
        horizon: int,
        epsilon: float | None = None,
        commit: bool = False,
        *,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, discount=discount)
        if epsilon is None:
            epsilon = 1 / math.sqrt(horizon)
        # The slack keeps 0.29 * 100 = 28.999999999999996 from losing a round.
        self.exploration_rounds = math.floor(epsilon * horizon + 1e-9)
        self.commit = commit
        self.committed: int | None = None

    def candidates(self) -> list[int]:
        if self.rounds < self.exploration_rounds:
            return list(range(len(self.arms)))
        if not self.commit:
            return largest(self.sample_means())
        if self.committed is None:
            self.committed = self.rng.choice(largest(self.sample_means()))
        return [self.committed]

    def pick(self) -> int:
        return self.rng.choice(self.candidates())

    def probabilities(self) -> list[float]:
        return self.uniform_over(self.candidates())

    def learn(self, i: int, reward: float, propensity: float | None) -> None:
        if self.commit and self.rounds == self.exploration_rounds:
            self.candidates()  # commit before a later reward can move the means
        super().learn(i, reward, propensity)


class EpsilonGreedy(Policy):
    """Explore with probability epsilon / (t+1)^power, otherwise play the best sample mean."""

    def __init__(
        self,
        arms: Arms,
        epsilon: float | None = None,
        power: float = 0.0,
        *,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, discount=discount)
        if epsilon is None:
            epsilon = 1.0 if power else 0.1
        self.epsilon = epsilon
        self.power = power

    def exploration_rate(self) -> float:
        return min(1.0, self.epsilon / math.pow(self.rounds + 1, self.power))

    def pick(self) -> int:
        if untried := self.untried():
            return self.rng.choice(untried)
        if self.rng.random() < self.exploration_rate():
            return self.rng.randrange(len(self.arms))
        return self.rng.choice(largest(self.sample_means()))

    def probabilities(self) -> list[float]:
        if untried := self.untried():
            return self.uniform_over(untried)
        rate = self.exploration_rate()
        greedy = self.uniform_over(largest(self.sample_means()))
        return [rate / len(self.arms) + (1 - rate) * share for share in greedy]


class IndexPolicy(Policy):
    """Play the arm with the best index. Untried arms have an infinitely good one."""

    def indices(self) -> list[float]:
        raise NotImplementedError

    def candidates(self) -> list[int]:
        return largest(self.indices())

    def pick(self) -> int:
        return self.rng.choice(self.candidates())

    def probabilities(self) -> list[float]:
        return self.uniform_over(self.candidates())


class UCB(IndexPolicy):
    """The largest m + sqrt(alpha ln t / (2n)), with ln T for ln t when the horizon is given."""

    def __init__(
        self,
        arms: Arms,
        alpha: float = 4.0,
        horizon: int | None = None,
        *,
        reward_range: Range = UNIT_RANGE,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, reward_range, discount)
        self.alpha = alpha
        self.horizon = horizon

    def indices(self) -> list[float]:
        log_t = log_plus(self.horizon or sum(self.counts))
        return [
            s / n + math.sqrt(self.alpha * log_t / (2 * n)) if n else math.inf
            for s, n in zip(self.sums, self.counts, strict=True)
        ]


class KLUCB(IndexPolicy):
    """The largest q >= m with n kl(m, q) <= ln t; with `plus`, ln(t/n)."""

    def __init__(
        self,
        arms: Arms,
        plus: bool = False,
        *,
        reward_range: Range = UNIT_RANGE,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, reward_range, discount)
        self.plus = plus

    def indices(self) -> list[float]:
        t = sum(self.counts)
        return [
            self.upper_bound(s / n, log_plus(t / n if self.plus else t) / n) if n else math.inf
            for s, n in zip(self.sums, self.counts, strict=True)
        ]

    @staticmethod
    def upper_bound(mean: float, divergence: float) -> float:
        # Pinsker's inequality, kl(m, q) >= 2 (q - m)^2, brackets the bisection.
        low, high = mean, min(1.0, mean + math.sqrt(divergence / 2))
        while high - low > 1e-12:
            middle = (low + high) / 2
            if kl_bernoulli(mean, middle) <= divergence:
                low = middle
            else:
                high = middle
        return low


class DivergencePolicy(Policy):
    """A policy that weighs n kl(m, m*), the evidence that an arm is worse than the leader."""

    def __init__(
        self,
        arms: Arms,
        *,
        reward_range: Range = UNIT_RANGE,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, reward_range, discount)

    def evidence(self) -> list[float]:
        means = self.sample_means()
        best = max(means)
        return [
            n * kl_bernoulli(m, best) if n else 0.0 for m, n in zip(means, self.counts, strict=True)
        ]


class IMED(DivergencePolicy, IndexPolicy):
    """The smallest n kl(m, m*) + ln n."""

    def indices(self) -> list[float]:
        return [
            evidence + math.log(n) if n else -math.inf
            for evidence, n in zip(self.evidence(), self.counts, strict=True)
        ]

    def candidates(self) -> list[int]:
        # Arms with different histories can tie exactly: kl(0, 2/3) + ln 1 = 0 + ln 3. The
        # tolerance keeps rounding from breaking such a tie.
        return largest([-index for index in self.indices()], 1e-13)


class Maillard(DivergencePolicy):
    """Probability proportional to exp(-n kl(m, m*))."""

    def probabilities(self) -> list[float]:
        if untried := self.untried():
            return self.uniform_over(untried)
        return normalised([math.exp(-evidence) for evidence in self.evidence()])


class Thompson(Policy):
    """The largest draw from Beta(a + sum r, b + n - sum r)."""

    def __init__(
        self,
        arms: Arms,
        prior: Prior | Mapping[Arm, Prior] = (1.0, 1.0),
        *,
        reward_range: Range = UNIT_RANGE,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, reward_range, discount)
        self.priors = [
            prior.get(arm, (1.0, 1.0)) if isinstance(prior, Mapping) else prior for arm in self.arms
        ]

    def pick(self) -> int:
        draws = [
            self.rng.betavariate(a + s, b + n - s)
            for (a, b), s, n in zip(self.priors, self.sums, self.counts, strict=True)
        ]
        return self.rng.choice(largest(draws))


class GaussianThompson(Policy):
    """The largest draw of m + sqrt(max(s^2, V) / n) t(n - 1), once every arm has been tried.

    s^2 is the arm's sample variance and V the variance of all arms' rewards together. An arm whose
    rewards are all equal has at most 2 degrees of freedom. Under a discount g, the n under the root
    is at least (3 K c^2)^2, with c = min(30 K (1 - g), 1).
    """

    def __init__(self, arms: Arms, *, discount: float = 1.0, seed: int | None = None) -> None:
        super().__init__(arms, seed, discount=discount)
        self.squared_deviations = [0.0] * len(self.arms)
        self.overall_mean = 0.0
        self.overall_squared_deviation = 0.0

    def learn(self, i: int, reward: float, propensity: float | None) -> None:
        mean_before = self.sums[i] / self.counts[i] if self.counts[i] else reward
        super().learn(i, reward, propensity)
        if self.discount < 1:
            self.squared_deviations = [self.discount * s for s in self.squared_deviations]
            self.overall_squared_deviation *= self.discount
        # Welford's update, for the arm and then for all arms together.
        self.squared_deviations[i] += (reward - mean_before) ** 2 * (1 - 1 / self.counts[i])
        difference = reward - self.overall_mean
        self.overall_mean += difference / sum(self.counts)
        self.overall_squared_deviation += difference * (reward - self.overall_mean)

    def posteriors(self) -> list[tuple[float, float, float]]:
        """Each arm's Student-t location, scale and degrees of freedom."""
        overall_variance = self.overall_squared_deviation / sum(self.counts)
        k = len(self.arms)
        least = (3 * k * min(30 * k * (1 - self.discount), 1) ** 2) ** 2
        posteriors = []
        for count, mean, deviation in zip(
            self.counts, self.sample_means(), self.squared_deviations, strict=True
        ):
            n = max(count, 2)
            variance = deviation / (n - 1)
            dof = n - 1 if variance > 1e-24 * mean**2 else min(n - 1, 2)
            scale = math.sqrt(max(variance, overall_variance) / max(n, least))
            posteriors.append((mean, scale, dof) if overall_variance else (0.0, n**-0.5, n - 1))
        return posteriors

    def pick(self) -> int:
        # A variance needs two rewards, but under a discount a count may never reach 2.
        under_two = [i for i, count in enumerate(self.counts) if count < 2]
        if unready := under_two if self.discount == 1 else self.untried():
            return self.rng.choice(unready)
        draws = [
            location + scale * self.rng.gauss() / math.sqrt(self.rng.gammavariate(df / 2, 2) / df)
            for location, scale, df in self.posteriors()
        ]
        return self.rng.choice(largest(draws))
