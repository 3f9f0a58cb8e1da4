"""Every policy's mean and 99th-percentile regret, and its cost per round, scenario by scenario.

Policies keep their default settings, apart from a scenario's discount and range of rewards. All
have the same luck, and the seeds are fixed: only the costs differ between runs of this section.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import ceil
from statistics import geometric_mean
from time import get_clock_info, process_time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cbandit as cb
from benchmarks import scenarios
from benchmarks.harness import Missing, Table, at_most, duration, figure
from benchmarks.roster import ADVERSARIAL, POLICIES, make
from benchmarks.scenarios import Scenario, World

ENTRANTS: dict[str, tuple[str, dict[str, Any]]] = {name: (name, {}) for name in POLICIES} | {
    "KLUCB(plus)": ("KLUCB", {"plus": True}),
    "UCB(alpha=1)": ("UCB", {"alpha": 1}),
    "Exp3(implicit)": ("Exp3", {"implicit": True}),
}
UNBOUNDED = ("Fixed", "EpsilonFirst", "EpsilonGreedy", "GaussianThompson")
SCANNING = ("Hedge", "TsallisINF")  # every round reads every arm
MAX_SCAN = 10**9  # arms times rounds in one run of those


@dataclass(frozen=True)
class Outcome:
    regrets: NDArray[np.float64]  # one for each run in each world
    round_time: float  # nanoseconds of processor time


Outcomes = Mapping[str, Mapping[str, Outcome]]  # by scenario and then by entrant


def run(effort: float) -> Iterator[Table]:
    chosen = scenarios.made_up()
    legend = Table("Scenarios", ["scenario", "what", "arms", "rounds", "runs"])
    try:
        chosen |= scenarios.real()
    except Missing as reason:
        legend.title += f" (no real data, because {reason})"
    chosen = {name: scaled(scenario, effort) for name, scenario in chosen.items()}
    for name, scenario in chosen.items():
        arms, rounds = np.mean([(w.n_arms, w.horizon) for w in scenario.worlds], axis=0)
        runs = scenario.runs * len(scenario.worlds)
        legend.add(name, scenario.description, f"{arms:,.0f}", f"{rounds:,.0f}", f"{runs:,}")
    yield legend

    outcomes = {name: contest(scenario) for name, scenario in chosen.items()}
    stationary = [outcomes[name] for name, scenario in chosen.items() if scenario.stationary]

    def table(title: str, score: Callable[[Outcome], float], cell: Callable[[Outcome], str]):
        overall = against_best(stationary, score)
        ranked = Table(title, ["policy", "against the best", *outcomes])
        for entrant in sorted(overall, key=overall.__getitem__):
            cells = [cell(row[entrant]) if entrant in row else "" for row in outcomes.values()]
            label = "Hedge (sees every arm)" if entrant == "Hedge" else entrant
            ranked.add(label, f"{overall[entrant]:.2f}x", *cells)
        return ranked

    yield table("Mean regret ± its standard error", mean, mean_and_error)
    yield table(
        "99th percentile of regret (under 100 runs, about the worst run)",
        tail,
        lambda outcome: figure(tail(outcome)),
    )
    yield table(
        "Processor time per round", lambda o: o.round_time, lambda o: duration(o.round_time)
    )
    yield against_thompson({name: outcomes[name] for name in chosen if chosen[name].stationary})


def against_thompson(outcomes: Outcomes) -> Table:
    """Overall leaves out revenue, whose range is so loose that it is hardly a bounded reward."""
    table = Table("Gittins's regret as a share of Thompson's", ["scenario", "mean", "99th"])
    shares = {
        name: [score(row["Gittins"]) / score(row["Thompson"]) for score in (mean, tail)]
        for name, row in outcomes.items()
    }
    for name, (of_mean, of_tail) in shares.items():
        table.add(name, at_most(of_mean, 0.72 if name == "random" else 1), at_most(of_tail, 1.25))
    means, tails = zip(*(pair for name, pair in shares.items() if name != "revenue"), strict=True)
    table.add("overall", at_most(geometric_mean(means), 0.62), at_most(geometric_mean(tails), 0.85))
    return table


def scaled(scenario: Scenario, effort: float) -> Scenario:
    """Effort changes the number of runs or of worlds, and never what a run is."""
    if len(scenario.worlds) > 1:
        return replace(scenario, worlds=scenario.worlds[: ceil(effort * len(scenario.worlds)) + 1])
    return replace(scenario, runs=max(2, round(effort * scenario.runs)))


def contest(scenario: Scenario) -> dict[str, Outcome]:
    """Without the policies that take no discount, or would take minutes for each run."""
    scan = max(world.n_arms * world.horizon for world in scenario.worlds)
    return {
        entrant: play(name, settings, scenario)
        for entrant, (name, settings) in ENTRANTS.items()
        if not (scenario.discount < 1 and name in ("Fixed", *ADVERSARIAL))
        and not (name in SCANNING and scan > MAX_SCAN)
    }


def play(name: str, settings: dict[str, Any], scenario: Scenario) -> Outcome:
    if scenario.discount < 1:
        settings = settings | {"discount": scenario.discount}
    if name not in UNBOUNDED:
        settings = settings | {"reward_range": (0, scenario.top_reward)}

    def regrets(seed: int, world: World) -> NDArray[np.float64]:
        horizon = {"horizon": world.horizon} if name == "EpsilonFirst" else {}
        return cb.simulate(
            make(name, world.n_arms, **settings, **horizon),
            world.environment,
            world.horizon,
            scenario.runs,
            seed=seed,
            delay=scenario.delay,
            batch_size=scenario.batch_size,
            progress=False,
        ).final_regret

    start = process_time()
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        found = list(pool.map(regrets, range(len(scenario.worlds)), scenario.worlds))
    rounds = scenario.runs * sum(world.horizon for world in scenario.worlds)
    taken = process_time() - start or get_clock_info("process_time").resolution  # under a tick
    return Outcome(np.concatenate(found), 1e9 * taken / rounds)


def against_best(
    contests: list[Mapping[str, Outcome]], score: Callable[[Outcome], float]
) -> dict[str, float]:
    """The geometric mean, over the contests it entered, of each entrant's ratio to the best.

    Hedge sets no standard, since it is shown the rewards that a bandit has to find out.
    """
    best = [min(score(row[e]) for e in row if e != "Hedge") for row in contests]
    return {
        entrant: geometric_mean(
            score(row[entrant]) / least
            for row, least in zip(contests, best, strict=True)
            if entrant in row
        )
        for entrant in ENTRANTS
    }


def mean(outcome: Outcome) -> float:
    return float(outcome.regrets.mean())


def tail(outcome: Outcome) -> float:
    return float(np.percentile(outcome.regrets, 99))


def mean_and_error(outcome: Outcome) -> str:
    error = outcome.regrets.std(ddof=1) / len(outcome.regrets) ** 0.5
    return f"{figure(mean(outcome))} ± {error:,.{int(error < 9.95)}f}"
