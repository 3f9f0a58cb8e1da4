"""The states in which the wide section finds a policy. None of them was used for tuning."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks import plain_numpy
from benchmarks.harness import Work
from benchmarks.players import Means, loop
from benchmarks.roster import ADVERSARIAL, make, spread_means
from benchmarks.scenarios import records


@dataclass(frozen=True)
class Situation:
    means: Means
    counts: Means
    sums: Means
    settings: dict[str, float] = field(default_factory=dict)
    delay: int = 0

    def suits(self, name: str) -> bool:
        return "discount" not in self.settings or name not in ("Fixed", *ADVERSARIAL)

    def policy(self, name: str) -> Any:
        """Those that cannot learn from totals play instead, for fewer rounds on more arms."""
        n_arms = len(self.means)
        policy = make(name, n_arms, **self.settings)
        if not self.counts.any():
            return policy
        if name not in ADVERSARIAL:
            policy.add_totals(np.arange(n_arms), self.counts, self.sums, self.sums)
        else:
            self.alternation(name, policy)(min(10_000, 2_000_000 // n_arms))
        return policy

    def plain(self, name: str) -> Any:
        sums = np.zeros_like(self.sums) if name == "Exp3" else self.sums
        kind = plain_numpy.POLICIES.get(name, plain_numpy.Plain)
        return kind(self.counts, sums, self.settings.get("discount", 1.0))

    def alternation(self, name: str, policy: Any) -> Work:
        if name == "Hedge":
            return loop(self.means, update="policy.update_all(row)", policy=policy, row=self.means)
        return loop(self.means, policy=policy)

    def rounds(self, name: str, policy: Any) -> Work:
        """Work whose unit is a select and an update, which may be for an earlier selection."""
        if not self.delay or name == "Hedge":
            return self.alternation(name, policy)
        if name in ADVERSARIAL:
            arms, chances = policy.choose_many(self.delay)
            select = "(choice := policy.choose())[0]"
            update = "due.append((arm, reward, choice[1])); policy.update(*due.popleft())"
            due = deque(zip(arms.tolist(), [0.0] * self.delay, chances.tolist(), strict=True))
        else:
            select = "policy.select()"
            update = "due.append((arm, reward)); policy.update(*due.popleft())"
            waits = not isinstance(policy, plain_numpy.Plain)  # NumPy keeps no record of them
            arms = policy.select_many(self.delay).tolist() if waits else [0] * self.delay
            due = deque((arm, 0.0) for arm in arms)
        return loop(self.means, select, update, policy=policy, due=due)


def made_up(n_arms: int) -> dict[str, Situation]:
    rng = np.random.default_rng(3)
    means = spread_means(n_arms)

    def observed(rates: Means, pulls: Any, **options: Any) -> Situation:
        counts = np.broadcast_to(pulls, n_arms).astype(np.int64)
        return Situation(rates, counts * 1.0, rng.binomial(counts, rates) * 1.0, **options)

    # As after a long run: an arm has had about ln t / kl pulls.
    settled = np.minimum(1e7, 5 + 10 / (means.max() - means + 1e-9) ** 2)
    return {
        "fresh": observed(means, 0),
        "trained": observed(means, settled),
        "tied": observed(np.zeros(n_arms), 100),  # no arm ever pays
        "near ties": observed(0.5 + 1e-4 * means, 10**6),
        "rare clicks": observed(0.0005 + 0.001 * means, 2000),
        "late": observed(means, 20, delay=1000),
        "discount": observed(means, 20, settings={"discount": 1 - 0.01 / n_arms}),
        "floor": observed(means, 20, settings={"min_probability": 0.1 / n_arms}),
    }


def real() -> dict[str, Situation]:
    """Each continues from the totals in its file."""
    headlines = records("upworthy.csv")
    first_test = [row for row in headlines if row["test"] == headlines[0]["test"]]
    found = {}
    for label, rows, columns in (
        ("an Upworthy test", first_test, ("impressions", "clicks")),
        ("contest 559", records("captions_559.csv"), ("count", "funny")),
        ("contest 651", records("captions_651.csv"), ("count", "funny")),
    ):
        counts, sums = np.array([[float(row[column]) for row in rows] for column in columns])
        found[label] = Situation(sums / counts, counts, sums)
    return found
