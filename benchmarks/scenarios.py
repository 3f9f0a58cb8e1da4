"""What the policies are ranked on. All but the Upworthy and caption data is made up."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import cbandit as cb
from benchmarks.harness import data_folder
from benchmarks.roster import HORIZON, INSTANCES
from cbandit import reference

VOTES = {"unfunny": 0.0, "somewhat_funny": 0.5, "funny": 1.0}
ORDERS = np.array([10.0, 50.0, 250.0, 2000.0])
ORDER_SHARES = np.array([0.7, 0.23, 0.06, 0.01])


@dataclass(frozen=True)
class World:
    environment: cb.Environment
    n_arms: int
    horizon: int = HORIZON


@dataclass(frozen=True)
class Scenario:
    description: str
    worlds: Sequence[World]
    runs: int  # in each world, at the usual effort
    stationary: bool = True
    delay: int = 0
    batch_size: int = 1
    discount: float = 1.0
    top_reward: float = 1.0


def bernoulli(means: Sequence[float], horizon: int = HORIZON) -> World:
    return World(cb.Bernoulli(means), len(means), horizon)


def made_up() -> dict[str, Scenario]:
    easy, hard = ([bernoulli(INSTANCES[name])] for name in ("easy", "hard"))
    phases = [(HORIZON, cb.Bernoulli(np.roll([0.7, 0.5, 0.4, 0.3, 0.2], i))) for i in range(3)]
    switching = [World(cb.Piecewise(phases), 5, 3 * HORIZON)]
    buying = np.array([0.03, 0.035, 0.04, 0.045, 0.06])
    revenue = cb.Categorical([0, *ORDERS], np.c_[1 - buying, np.outer(buying, ORDER_SHARES)])
    return {
        "two": Scenario("means 0.9 and 0.8", [bernoulli([0.9, 0.8])], 1000),
        "easy": Scenario("ten means from 0.05 to 0.95", easy, 500),
        "hard": Scenario("one mean of 0.1, three each of 0.05, 0.02 and 0.01", hard, 1000),
        "late": Scenario("hard, with rewards 1,000 rounds late", hard, 500, delay=1000),
        "batched": Scenario("hard, learning 1,000 rewards at a time", hard, 500, batch_size=1000),
        "random": Scenario("2 to 100 means from one of four Beta laws", random_worlds(), 1),
        "revenue": Scenario(
            "3% to 6% of visitors order, for 10 to 2,000",
            [World(revenue, 5, 5 * HORIZON)],
            200,
            top_reward=ORDERS.max(),
        ),
        "switch": Scenario("five means rotate every 10,000 rounds", switching, 200, False),
        "discounted": Scenario(
            "switch, with discount=0.999", switching, 200, False, discount=0.999
        ),
        "adversary": Scenario("a table built against UCB and greedy play", [trap()], 500, False),
    }


def real() -> dict[str, Scenario]:
    return {
        "Upworthy": Scenario("headline tests, at their observed click rates", upworthy(), 1),
        "contest 559": Scenario("captions, at their observed votes", [captions(559)], 100),
        "contest 651": Scenario("captions, at their observed votes", [captions(651)], 3),
    }


def random_worlds() -> list[World]:
    """Means that are anywhere, near 5%, near 1% or near 70%; arms evenly on a log scale."""
    rng = np.random.default_rng(2)
    shapes = [(1, 1), (3, 57), (5, 495), (7, 3)] * 250
    return [bernoulli(rng.beta(a, b, round(2 * 50 ** rng.random())).tolist()) for a, b in shapes]


def trap() -> World:
    """Three rows that avoid ties; then each pays 0 to the arms that UCB and greedy play pick."""
    rows = np.ones((HORIZON, 3))
    rows[:3] = np.array([2, 3, 5]) ** -0.5
    victims = reference.UCB(3, seed=0), reference.EpsilonGreedy(3, epsilon=0, seed=0)
    for t, row in enumerate(rows):
        picks = {victim: victim.select() for victim in victims}
        if t >= 3:
            row[list(picks.values())] = 0
        for victim, arm in picks.items():
            victim.update(arm, row[arm])
    return World(cb.RewardTable(rows), 3)


def records(name: str) -> list[dict[str, str]]:
    with (data_folder() / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def upworthy() -> list[World]:
    """Each test lasts as many rounds as it had impressions. Shuffled, so any slice is a sample."""
    tests = defaultdict(list)
    for row in records("upworthy.csv"):
        tests[row["test"]].append((int(row["clicks"]), int(row["impressions"])))
    worlds = [
        bernoulli([clicks / shown for clicks, shown in test], sum(shown for _, shown in test))
        for test in tests.values()
    ]
    return [worlds[i] for i in np.random.default_rng(0).permutation(len(worlds))]


def captions(contest: int) -> World:
    """As many rounds as there were votes. Shuffled, because the files list the best first."""
    votes = np.array([[int(row[v]) for v in VOTES] for row in records(f"captions_{contest}.csv")])
    environment = cb.Categorical(list(VOTES.values()), np.random.default_rng(0).permutation(votes))
    return World(environment, len(votes), int(votes.sum()))
