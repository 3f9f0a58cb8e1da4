"""The simulator at 10 arms: against Numba, the reference and peers, and on two threads."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import cbandit as cb
from benchmarks import players
from benchmarks.harness import Table, Work, at_least, duration, race
from benchmarks.players import Means
from benchmarks.roster import HORIZON, INSTANCES, POLICIES, make
from cbandit import reference

# (policy, the Numba loop that it is held against, target)
NUMBA_TARGETS = (
    ("Gittins", "Gittins", 2),
    ("UCB", "UCB", 5),
    ("Exp3", "Exp3", 3),
    ("KLUCB", "KLUCB", 10),
    ("Thompson", "Thompson", 10),
    ("KLUCB", "Thompson", 10),
    ("IMED", "Thompson", 10),
    ("Maillard", "Thompson", 10),
)
XBANDITS_RUNS = 1000  # it plays runs side by side in arrays, and gains nothing from more


def run(effort: float) -> Iterator[Table]:
    for horizon in HORIZON, 10 * HORIZON:
        yield against_numba(horizon, effort)
    yield against_reference(effort)
    yield against_peers(effort)


def compiled(policy: Any, means: Means, threads: int = 1, horizon: int = HORIZON) -> Work:
    """Work whose unit is a run."""
    environment = cb.Bernoulli(means)
    return partial(
        cb.simulate, policy, environment, horizon, seed=0, threads=threads, progress=False
    )


def per_round(
    contenders: dict[str, Work], effort: float, horizon: int = HORIZON, **options: int
) -> dict[str, float]:
    return {name: time / horizon for name, time in race(contenders, effort, **options).items()}


def against_numba(horizon: int, effort: float) -> Table:
    table = Table(
        f"Simulation against Numba: time per round, 10 arms, {horizon:,} rounds, one thread",
        ["policy", "instance", "cbandit", "Numba loop"],
    )
    if find_spec("numba") is None:
        table.add("all", "", "", "missing")
        return table
    from benchmarks.numba_loops import LOOPS, SOURCES, play

    table.header = [*table.header, *(cell for s in SOURCES for cell in (f"with {s}", "speed-up"))]
    for instance, means in INSTANCES.items():
        contenders = {
            f"{name} {source}": partial(play, name, source, means, horizon)
            for name in LOOPS
            for source in SOURCES
        }
        for name, _, _ in NUMBA_TARGETS:
            settings = {"horizon": horizon} if name == "Exp3" else {}  # as in the Numba loop
            contenders[name] = compiled(make(name, len(means), **settings), means, 1, horizon)
        times = per_round(contenders, 2 * effort, horizon)
        for name, loop, target in NUMBA_TARGETS:
            cells = []
            for source in SOURCES:
                theirs = times[f"{loop} {source}"]
                cells += [duration(theirs), at_least(theirs / times[name], target)]
            table.add(name, instance, duration(times[name]), loop, *cells)
    return table


def against_reference(effort: float) -> Table:
    table = Table(
        "Simulation against cbandit.reference, and on two threads: time per round, 10 arms",
        ["policy", "instance", "cbandit", "reference", "speed-up", "two threads against one"],
    )
    for instance, means in INSTANCES.items():
        environment = reference.Bernoulli(means.tolist())
        for name in POLICIES:
            policy, twin = make(name, len(means)), make(name, len(means), reference)
            plain = partial(reference.simulate, twin, environment, HORIZON, seed=0)
            times = per_round({"ours": compiled(policy, means), "plain": plain}, effort, laps=3)
            table.add(
                name,
                instance,
                duration(times["ours"]),
                duration(times["plain"]),
                at_least(times["plain"] / times["ours"], 100),
                two_threads(policy, means, times["ours"], effort) if instance == "hard" else "",
            )
    return table


def two_threads(policy: Any, means: Means, round_time: float, effort: float) -> str:
    """The same job on one thread and on two: about 0.4 s of work, at the usual effort."""
    runs = max(2, round(0.4e9 * effort / (round_time * HORIZON)))
    jobs = {str(threads): compiled(policy, means, threads) for threads in (1, 2)}
    times = race(jobs, 0, laps=3, least=runs)
    return at_least(times["1"] / times["2"], 1.8)


def against_peers(effort: float) -> Table:
    """River's harness wraps its own calls, so the bare loop over them is a lower bound on it."""
    harnesses = {"xbandits": xbandits_runs, "pymab": pymab_runs, "river": river_runs}
    table = Table(
        "Simulation against the peers' own harnesses: time per round, 10 arms",
        ["policy", "instance", "cbandit", "xbandits", "pymab", "river (bare loop)", "speed-up"],
    )
    for instance, means in INSTANCES.items():
        for name in players.PEERS["pymab"].policies:
            offered = [peer for peer in harnesses if name in players.PEERS[peer].policies]
            contenders = {peer: harnesses[peer](name, means) for peer in offered if find_spec(peer)}
            contenders["cbandit"] = compiled(make(name, len(means)), means)
            times = per_round(contenders, 4 * effort, laps=3)
            ours = times.pop("cbandit")
            cells = {
                peer: duration(times[peer]) if peer in times else "missing" for peer in offered
            }
            table.add(
                name,
                instance,
                duration(ours),
                *(cells.get(peer, "") for peer in harnesses),
                at_least(min(times.values()) / ours, 20) if times else "no peer",
            )
    return table


def pymab_runs(name: str, means: Means) -> Work:
    from pymab import BanditEnvironment, BernoulliReward, Experiment, ExperimentConfig

    environment = BanditEnvironment(means=means, reward_model=BernoulliReward())
    policies = {name: players.pymab_policy(name, len(means))}

    def work(runs: int) -> None:
        config = ExperimentConfig(horizon=HORIZON, n_replicates=runs, seed=0, backend="rust")
        Experiment(environment=environment, policies=policies, config=config).run()

    return work


def xbandits_runs(name: str, means: Means) -> Work:
    """As many rounds as n runs hold, cut into the wide, short table that suits it best."""
    from xbandits.algo import ucb
    from xbandits.core.rollout import play

    rng = np.random.default_rng(0)

    def work(n: int) -> None:
        shape = XBANDITS_RUNS, n * HORIZON // XBANDITS_RUNS, len(means)
        play(rng.random(shape) < means, ucb.initialize, ucb.select_arm, ucb.update)

    return work


def river_runs(name: str, means: Means) -> Work:
    def work(runs: int) -> None:
        for _ in range(runs):
            players.river(name, means)(HORIZON)

    return work
