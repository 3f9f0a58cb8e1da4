"""Made-up tests that are reported on every day, for the reports section and the test suite."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import cbandit

DAYS = 28


def flat(day: int) -> float:
    return 1.0


def weekends(day: int) -> float:
    return 1.4 if day % 7 >= 5 else 1.0


def rising(day: int) -> float:
    return 1.02**day


def falling(day: int) -> float:
    return 0.98**day


@dataclass(frozen=True)
class Trial:
    """Each arm converts at `rate`, times its entry in `lifts`, times the day's `season`."""

    lifts: Sequence[float] = (1, 1, 1)
    rate: float = 0.04
    visitors: int = 20_000  # a day
    season: Callable[[int], float] = flat
    floor: float | None = None  # Thompson sampling with this floor moves the traffic each night.
    ramp: bool = False  # The first arm has 90% of the traffic for the first week.
    joins: int = 0  # the day on which the last arm joins
    order_sigma: float = 0.0  # A conversion pays a log-normal amount with this sigma.
    price: float = 1.0  # The last arm sells this many times less often, for that much more.
    days: int = DAYS

    def play(self, seed: int) -> Iterator[tuple[cbandit.Report, Any]]:
        """Each evening's report, and the visitors so far by day and arm."""
        rng, arms = np.random.default_rng(seed), len(self.lifts)
        counts, sums, squares = np.zeros((3, self.days, arms))
        prices = np.array([1.0] * (arms - 1) + [self.price])
        for day in range(self.days):
            live = arms - (day < self.joins)
            shares = self._shares(day, counts[:day, :live], sums[:day, :live], squares[:day, :live])
            counts[day, :live] = visitors = rng.multinomial(self.visitors, shares / shares.sum())
            rates = self.rate * self.season(day) * np.array(self.lifts[:live])
            for arm, orders in enumerate(rng.binomial(visitors, rates / prices[:live])):
                sums[day, arm] = squares[day, arm] = orders
                if self.order_sigma:
                    paid = prices[arm] * rng.lognormal(3, self.order_sigma, orders)
                    sums[day, arm], squares[day, arm] = paid.sum(), paid @ paid
            period, arm_column = np.divmod(np.arange((day + 1) * arms), arms)
            n, total, square = (values[: day + 1].ravel() for values in (counts, sums, squares))
            report = cbandit.report(arm_column, counts=n, sums=total, squares=square, period=period)
            yield report, counts[: day + 1]

    def _shares(self, day: int, counts: Any, sums: Any, squares: Any) -> Any:
        arms = counts.shape[1]
        if self.ramp and day < 7:
            return np.array([9.0 * (arms - 1)] + [1.0] * (arms - 1))
        if self.floor is None or day == 0:
            return np.ones(arms)
        kind = cbandit.GaussianThompson if self.order_sigma else cbandit.Thompson
        policy = kind(arms, min_probability=self.floor)
        totals = [counts.sum(axis=0), sums.sum(axis=0)]
        policy.add_totals(range(arms), *totals, squares.sum(axis=0) if self.order_sigma else None)
        return policy.probabilities()

    def verdict(self, seed: int) -> tuple[Any, float]:
        """The first winner and its day, or None and infinity."""
        for report, counts in self.play(seed):
            if report.winner is not None:
                return report.winner, len(counts)
        return None, np.inf

    def is_missed(self, seed: int) -> tuple[bool, bool]:
        """Whether the last arm's lift, and the gain, were ever outside their intervals."""
        lifts, lift_missed, gain_missed = np.array(self.lifts), False, False
        for report, counts in self.play(seed):
            _, low, high = report.lift[len(lifts) - 1]
            lift_missed |= not low <= lifts[-1] / lifts[0] - 1 <= high
            worth = self.rate * np.array([*map(self.season, range(len(counts)))])
            worth *= np.exp(3 + self.order_sigma**2 / 2) if self.order_sigma else 1
            earned = worth @ (counts - self.visitors / len(lifts)) @ lifts
            gain_missed |= not report.gain.low - 1e-6 <= earned <= report.gain.high + 1e-6
        return lift_missed, gain_missed


EQUAL_ARMS = {
    "two even arms": Trial((1, 1)),
    "even": Trial(),
    "even, weekends +40%": Trial(season=weekends),
    "Thompson": Trial(floor=0.02),
    "Thompson, weekends +40%": Trial(season=weekends, floor=0.02),
    "Thompson, rising 2% a day": Trial(season=rising, floor=0.02),
    "Thompson with no floor, rising": Trial(season=rising, floor=0),
    "two arms, 90/10 then 50/50, rising": Trial((1, 1), season=rising, ramp=True),
    "Thompson, an arm joins on day 14, falling": Trial(season=falling, floor=0.02, joins=14),
    "two even arms, log-normal revenue": Trial((1, 1), 0.01, 2000, order_sigma=1.5),
    "two arms, 90/10 then 50/50, revenue": Trial((1, 1), 0.01, 2000, ramp=True, order_sigma=1.5),
    "Thompson, revenue, rising": Trial(rate=0.01, season=rising, floor=0.02, order_sigma=1.5),
    "two even arms, one 20 times dearer": Trial((1, 1), 0.1, 400, order_sigma=0.5, price=20),
    "two even arms, rate 0.001": Trial((1, 1), 0.001),
    "Thompson, rate 0.001, rising": Trial(rate=0.001, season=rising, floor=0.02),
}
TEN_PERCENT = Trial((1, 1, 1.1), rate=0.03, days=60)
UNEQUAL_ARMS = {
    "even, +10%": Trial((1, 1, 1.1), rate=0.03),
    "Thompson, +10%, rising": Trial((1, 1, 1.1), season=rising, floor=0.02),
    "Thompson, +100%, rate 0.001": Trial((1, 2), rate=0.001, floor=0.05),
    "90/10 then 50/50, +50%, revenue": Trial((1, 1.5), 0.01, 5000, ramp=True, order_sigma=1.5),
}


def scores_needed(seed: int, means: tuple[float, float] = (0.80, 0.82)) -> tuple[Any, float]:
    """The first winner among scores with sd 0.05, looking every 10 an arm, and how many it took."""
    arms = np.tile([0, 1], 1000)
    scores = np.random.default_rng(seed).normal(np.take(means, arms), 0.05)
    for each in range(10, 1001, 10):
        if (winner := cbandit.report(arms[: 2 * each], scores[: 2 * each]).winner) is not None:
            return winner, each
    return None, np.inf


def returning_visitors(seed: int, days: int = 14, *, by_unit: bool = True) -> Any:
    """The first winner of two equal arms, whose visitors differ in their views and click rates."""
    rng, visitors = np.random.default_rng(seed), 500
    unit = np.repeat(np.arange(days * visitors), np.minimum(rng.zipf(2.0, days * visitors), 200))
    ends = np.searchsorted(unit, visitors * np.arange(1, days + 1))
    arms = rng.integers(0, 2, days * visitors)[unit]
    clicks = rng.random(len(unit)) < rng.beta(0.2, 6, days * visitors)[unit]
    order = np.lexsort((rng.random(len(unit)), unit // visitors))  # A day's views interleave.
    unit, arms, clicks = unit[order], arms[order], clicks[order]
    for end in ends:
        seen = unit[:end]
        report = cbandit.report(
            arms[:end], clicks[:end], period=seen // visitors, unit=seen if by_unit else None
        )
        if report.winner is not None:
            return report.winner
    return None


def live_log(seed: int, days: int = DAYS) -> Any:
    """The first winner of three equal arms, from a log with no periods, under a rising rate.

    Thompson sampling learns after every 20 visitors, so traffic also moves within stretches.
    """
    rng, policy = np.random.default_rng(seed), cbandit.Thompson(3, seed=seed)
    arms, clicks = np.zeros((2, days, 50, 20), int)
    for day in range(days):
        for batch in range(50):
            arms[day, batch] = policy.select_many(20)
            clicks[day, batch] = rng.random(20) < 0.1 * rising(day)
            policy.update_many(arms[day, batch], clicks[day, batch])
        report = cbandit.report(arms[: day + 1].ravel(), clicks[: day + 1].ravel())
        if report.winner is not None:
            return report.winner
    return None
