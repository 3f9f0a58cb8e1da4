"""An approximate Gittins index on a learned prior."""

import math
from statistics import NormalDist

from cbandit.reference.policy import UNIT_RANGE, Arms, Range
from cbandit.reference.stochastic import IndexPolicy

NORMAL = NormalDist()


def break_even(h: float) -> float:
    """The z with z = h (pdf(z) - z (1 - cdf(z))), by Newton's method from below."""
    z, step = 0.0, 1.0
    while step > 1e-12:
        tail = NORMAL.cdf(-z)
        step = (h * (NORMAL.pdf(z) - z * tail) - z) / (1 + h * tail)
        z += step
    return z


def upper_quantile(mean: float, budget: float) -> float:
    """The q above the mean with (q - mean)^2 = 2 budget x (1 - x), at x = (mean + 2 q) / 3."""
    a = 1 + 8 / 9 * budget
    b = -4 / 3 * budget * (1 - 2 * mean)
    c = -2 * budget * mean * (1 - mean)
    return mean + (-b + math.sqrt(b * b - 4 * a * c)) / (2 * a)


class Gittins(IndexPolicy):
    """The largest upper quantile of a posterior, at the level where exploring breaks even."""

    def __init__(
        self,
        arms: Arms,
        *,
        reward_range: Range = UNIT_RANGE,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed, reward_range, discount)
        self.squares = [0.0] * len(self.arms)
        self.fit()

    def learn(self, i: int, reward: float, propensity: float | None) -> None:
        super().learn(i, reward, propensity)
        if self.discount < 1:
            self.squares = [self.discount * square for square in self.squares]
        self.squares[i] += reward**2
        if self.rounds >= self.next_fit:
            self.fit()

    def fit(self) -> None:
        """The dispersion phi, the prior's mean m0 and weight k, and the horizon."""
        n_arms, t = len(self.arms), sum(self.counts)
        rows = zip(self.counts, self.sample_means(), self.squares, strict=True)
        tried = [(n, m, square) for n, m, square in rows if n > 0]
        seen = 2 + sum(square - n * m * m for n, m, square in tried if n > 1)
        of_clicks = 2 + sum(n * m * (1 - m) for n, m, _ in tried if n > 1)
        phi = min(max(seen / of_clicks, 0.05), 1)

        share = 0.5 + 1.5 * n_arms / (n_arms + 50)
        k = cap = max(share * (t - max(self.counts)) / n_arms, 0.001)
        for _ in range(4):
            weighted = [(n / (n + k), n, m) for n, m, _ in tried]
            m0 = 0.5 + k * sum(w * m for w, _, m in weighted)
            m0 /= 1 + k * sum(w for w, _, _ in weighted)
            v, k0 = m0 * (1 - m0), 1 / min(m0, 1 - m0)
            excess = sum(w * w * ((m - m0) ** 2 - phi * v / n) for w, n, m in weighted)
            tau2 = (2 * v / (k0 + 1) + excess) / (2 + sum(w * w for w, _, _ in weighted))
            k = min(max(phi * v / tau2 - 1, 0.001), cap) if tau2 > 0 else cap
        lead = max([0.0, *(n * (m - m0) / (n + k) for _, n, m in weighted)])
        x = m0 + 2 / 3 * lead
        if k * lead**2 > (reach := 3.5**2 * phi * x * (1 - x)):
            k = max(reach / lead**2, 0.001)

        self.phi, self.m0, self.k, self.horizon = phi, m0, k, 25 * (t + 10 * n_arms)
        self.next_fit = self.rounds + max(0.1 * t, min(t, n_arms / 4))

    def indices(self) -> list[float]:
        return [self.index(n, s) for n, s in zip(self.counts, self.sums, strict=True)]

    def index(self, pulls: float, successes: float) -> float:
        weight = pulls + self.k + self.phi
        mean = (successes + self.k * self.m0 + self.phi / 2) / weight
        z = break_even(self.horizon / weight)
        return upper_quantile(mean, self.phi * z * z / (2 * weight))
