"""What a service pays: labels, batches, many small policies, one huge one, memory and Ctrl-C."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer, main_thread
from time import perf_counter
from typing import Any

import numpy as np

import cbandit as cb
from benchmarks.harness import (
    Missing,
    Table,
    Work,
    at_most,
    data_folder,
    duration,
    race,
    repeat,
    seconds,
)
from benchmarks.players import DRAWS, loop, opening
from benchmarks.roster import BANDITS, HORIZON, INSTANCES, POLICIES, STATISTICAL, make, spread_means

ROWS = 100_000
STATUS = Path("/proc/self/status")
SLACK = 256  # KB that the allocator may move by; a byte leaked per call would be 10,000
CAPTIONS = (
    "--arm target_id --successes funny --trials count --seed 0 "
    "--policy ucb --policy exp3 --policy epsilon-greedy"
)


def run(effort: float) -> Iterator[Table]:
    yield small_policies(effort)
    yield propensities(effort)
    yield saving(effort)
    if not STATUS.exists():
        raise Missing("the rest reads memory use from Linux's /proc")
    yield policy_memory(effort)
    yield simulation_memory(effort)
    yield interruption(effort)
    yield captions(effort)


def scaled(size: int, effort: float) -> int:
    """A target's own size, or a smaller one for a trial run. Each title says which."""
    return max(10, round(size * min(1, effort)))


def small_policies(effort: float) -> Table:
    table = Table(
        f"10 arms: select + update by kind of label, update_many on {ROWS:,} rows, construction",
        ["policy", "integers", "strings", "ratio", "update_many, a row", "built", "with a seed"],
    )
    means = spread_means(10)
    labelled = {f"headline {arm}": mean for arm, mean in enumerate(means.tolist())}
    rng = np.random.default_rng(0)
    arms = rng.integers(10, size=ROWS)
    rewards = (rng.random(ROWS) < means[arms]).astype(int)
    for name in BANDITS:
        build = partial(getattr(cb, name), 10, *([HORIZON] if name == "EpsilonFirst" else []))
        batch = [arms, rewards] if name in STATISTICAL else [arms, rewards, np.full(ROWS, 0.1)]
        contenders = {
            "integers": loop(means, policy=make(name, 10)),
            "strings": loop(labelled, policy=make(name, list(labelled))),
            "batch": repeat(partial(make(name, 10).update_many, *batch)),
            "built": repeat(build),
            "seeded": repeat(partial(build, seed=0)),
        }
        times = race(contenders, effort)
        row = times["batch"] / ROWS
        table.add(
            name,
            duration(times["integers"]),
            duration(times["strings"]),
            at_most(times["strings"] / times["integers"], 1.3),
            at_most(row, 10, " ns") if name in STATISTICAL else duration(row),
            *(at_most(times[key] / 1e3, 5, " µs") for key in ("built", "seeded")),
        )
    return table


def propensities(effort: float) -> Table:
    table = Table(
        "Thompson's propensities at 10 arms: probabilities() after an update, and when cached",
        ["policy", "history", "afresh", "cached"],
    )
    histories = {
        "3 pulls each": (np.full(10, 3.0), INSTANCES["easy"]),
        "1,000 pulls each, hard instance": (np.full(10, 1e3), INSTANCES["hard"]),
        "10⁶ pulls each, rates near 0.001": (np.full(10, 1e6), np.linspace(0.001, 0.00105, 10)),
        "1 to 10⁹ pulls": (np.logspace(0, 9, 10), np.full(10, 0.3)),
    }
    for name in "Thompson", "GaussianThompson":
        for history, (counts, means) in histories.items():
            policy = make(name, 10)
            sums = np.round(counts * means)
            policy.add_totals(range(10), counts + 1, sums, sums)
            times = race(
                {"afresh": afresh(policy), "cached": repeat(policy.copy().probabilities)}, effort
            )
            fresh = at_most(times["afresh"] / 1e3, 100, " µs")
            table.add(name, history, fresh, duration(times["cached"]))
    return table


def afresh(policy: cb.Policy) -> Work:
    """Revising a reward back and forth empties the cache and keeps the history."""

    def work(n: int) -> None:
        for _ in range(n):
            policy.revise(0, 0, 1)
            policy.revise(0, 1, 0)
            policy.probabilities()

    return work


def saving(effort: float) -> Table:
    n_arms = scaled(1_000_000, effort)
    table = Table(
        f"Saving and loading {n_arms:,} arms, to disk and back",
        ["policy", "labels", "file", "save", "load"],
    )
    strings = [f"item {arm}" for arm in range(n_arms)]
    cases = [(name, n_arms) for name in POLICIES] + [("Thompson", strings), ("UCB", strings)]
    rewards = np.random.default_rng(0).binomial(5, spread_means(n_arms))
    with TemporaryDirectory() as folder:
        path = Path(folder, "policy.cbandit")
        for name, arms in cases:
            policy = make(name, arms)
            if name in STATISTICAL:
                policy.add_totals(policy.arms, np.full(n_arms, 5), rewards, rewards)
            elif name == "Hedge":
                policy.update_all(rewards / 5)
            else:  # a column that is the same for every arm would take no space
                policy.update_many([0, 1], [0.0, 0.5], [0.5, 0.5])
            save = min(seconds(partial(policy.save, path)) for _ in range(2))
            load = min(seconds(partial(cb.load, path)) for _ in range(2))
            table.add(
                name,
                "strings" if arms is strings else "integers",
                f"{path.stat().st_size / 1e6:.1f} MB",
                *(at_most(1e3 * taken, 500, " ms") for taken in (save, load)),
            )
    return table


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Where no memory freed earlier can hide growth, and a signal disturbs nothing else."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def kilobytes(field: str = "VmRSS") -> int:
    """Resident memory: VmRSS now, or VmHWM at its peak."""
    return int(STATUS.read_text().partition(f"{field}:")[2].split()[0])


def policy_memory(effort: float) -> Table:
    copies, calls = scaled(20_000, effort), scaled(10**7, effort)
    table = Table(
        f"Resident memory at 10 arms: each of {copies:,} policies, and growth over {calls:,} calls",
        ["policy", "new", "after 30 rounds and a choose()", "growth"],
    )
    for name in BANDITS:
        new, used, growth = in_new_process(footprint, name, copies, calls)
        table.add(
            name, at_most(new, 2, " KB"), at_most(used, 2, " KB"), at_most(growth, SLACK, " KB")
        )
    return table


def footprint(name: str, copies: int, calls: int) -> tuple[float, float, int]:
    means = spread_means(10)
    play = loop(means, history=opening(name, means), policy=make(name, 10))
    play(len(DRAWS))  # the loop itself allocates until it has been through them once
    start = kilobytes()
    play(calls // 2)
    growth = kilobytes() - start

    make(name, 10).choose()  # anything that all policies share is loaded by now
    start = kilobytes()
    policies = [make(name, 10) for _ in range(copies)]
    new = kilobytes() - start
    for policy in policies:
        for t in range(30):
            policy.update(policy.select(), t % 2)
        policy.choose()
    return new / copies, (kilobytes() - start) / copies, growth


def simulation_memory(effort: float) -> Table:
    horizon = scaled(30_000_000, effort)
    table = Table(
        f"Growth of peak memory in simulate, from {horizon // 100:,} rounds to {horizon:,}",
        ["policy", "delay", "growth"],
    )
    for name, delay in ("UCB", 0), ("Exp3", 0), ("Thompson", 1000):
        growth = in_new_process(peak_growth, name, delay, horizon)
        table.add(name, delay, at_most(growth, 4 * SLACK, " KB"))  # threads have their own heaps
    return table


def peak_growth(name: str, delay: int, horizon: int) -> int:
    environment = cb.Bernoulli(INSTANCES["hard"])
    peaks = []
    for rounds in horizon // 100, horizon:
        cb.simulate(make(name, 10), environment, rounds, 2, seed=0, delay=delay, progress=False)
        peaks.append(kilobytes("VmHWM"))
    return peaks[1] - peaks[0]


def interruption(effort: float) -> Table:
    table = Table("From Ctrl-C to a stopped simulation", ["policy", "arms", "time"])
    many = scaled(1_000_000, effort)
    for name, n_arms, discount in (
        ("UCB", 10, 1),
        ("UCB", many, 1),
        ("TsallisINF", many, 1),
        ("Thompson", many, 0.999),
    ):
        settings = {"discount": discount} if discount < 1 else {}
        taken = in_new_process(time_to_stop, make(name, n_arms, **settings), min(1, 0.1 + effort))
        label = name + (f", discount={discount}" if settings else "")
        table.add(label, f"{n_arms:,}", at_most(1e3 * taken, 1000, " ms"))
    return table


def time_to_stop(policy: cb.Policy, wait: float) -> float:
    """Counted from when the signal is due, so that time spent waiting for the GIL counts."""
    environment = cb.Bernoulli(spread_means(len(policy.arms)))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    due = perf_counter() + wait
    try:
        Timer(wait, signal.pthread_kill, (main_thread().ident, signal.SIGINT)).start()
        cb.simulate(policy, environment, 10**12, 4, progress=False)
    except KeyboardInterrupt:
        return perf_counter() - due
    raise RuntimeError("the simulation ended without being interrupted")


def captions(effort: float) -> Table:
    horizon = scaled(2_249_813, effort)
    arguments = f"{CAPTIONS} --horizon {horizon} --runs 10"
    command = [sys.executable, "-m", "cbandit", "simulate", data_folder() / "captions_651.csv"]
    taken = seconds(partial(subprocess.check_output, [*command, *arguments.split()]))
    table = Table(f"cbandit simulate captions_651.csv {arguments}", ["arms", "time"])
    table.add("9,250", at_most(taken, 60, " s"))
    return table
