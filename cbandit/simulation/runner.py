"""simulate and compare: spreading chunks of runs over threads or an executor."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from cbandit.core.checks import whole
from cbandit.core.policy import Policy
from cbandit.environments import Environment
from cbandit.simulation.chunks import Control, run_chunk, uses_python
from cbandit.simulation.jobs import ChunkResult, Job, assemble, chosen_seed, make_job
from cbandit.simulation.progress import Progress, Reporter
from cbandit.simulation.results import Comparison, Result

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_ROUNDS = 10**15
MAX_RUNS = 10**8
# Up to this many rounds times arms, a simulation ends too soon to need threads or Ctrl-C.
SHORT_WORK = 1 << 21

Task = tuple[Job, int, int]


def simulate(
    policy: Policy,
    environment: Environment,
    horizon: int | None = None,
    runs: int = 100,
    *,
    seed: int | None = None,
    delay: int = 0,
    batch_size: int = 1,
    threads: int | None = None,
    progress: Progress = None,
    executor: Executor | None = None,
) -> Result:
    """Play `runs` independent runs of `horizon` rounds, and measure the regret.

    Each run starts from a copy of `policy`, with what it has learned. A reward is due `delay`
    rounds late, and rewards are learned `batch_size` at a time. A seed gives the same result on
    any number of `threads` (by default, every core) and on any `executor`. `progress` is True or
    False for a bar, or a function of (rounds played, rounds in all).
    """
    return compare(
        {"": policy},
        environment,
        horizon,
        runs,
        seed=seed,
        delay=delay,
        batch_size=batch_size,
        threads=threads,
        progress=progress,
        executor=executor,
    )[""]


def compare(
    policies: Mapping[str, Policy] | Iterable[Policy],
    environment: Environment,
    horizon: int | None = None,
    runs: int = 100,
    *,
    seed: int | None = None,
    delay: int = 0,
    batch_size: int = 1,
    threads: int | None = None,
    progress: Progress = None,
    executor: Executor | None = None,
) -> Comparison:
    """`simulate` for several policies, which all have the same luck in each round of each run."""
    if not isinstance(environment, Environment):
        raise TypeError(
            f"an environment must be an instance such as cbandit.Bernoulli([0.9, 0.8]), "
            f"not {environment!r}"
        )
    if horizon is None and environment.rounds is None:
        raise TypeError("give a horizon: the number of rounds in each run")
    plan = (
        whole("horizon", environment.rounds if horizon is None else horizon, 1, MAX_ROUNDS),
        whole("runs", runs, 1, MAX_RUNS),
        chosen_seed(seed),
        whole("delay", delay, 0, MAX_ROUNDS),
        whole("batch_size", batch_size, 1, MAX_ROUNDS),
    )
    if threads is not None:
        threads = whole("threads", threads, 1, 4096)
        if executor is not None:
            raise ValueError("give threads or executor, not both")
    jobs = {name: make_job(policy, environment, *plan) for name, policy in _named(policies).items()}
    splits = {name: job.chunks() for name, job in jobs.items()}
    tasks = [(jobs[name], *chunk) for name, chunks in splits.items() for chunk in chunks]
    done = iter(_run(tasks, threads, progress, executor))
    return Comparison(
        {
            name: assemble(job, environment, [next(done) for _ in splits[name]])
            for name, job in jobs.items()
        }
    )


def _named(policies: Mapping[str, Policy] | Iterable[Policy]) -> Mapping[str, Policy]:
    """Name each policy of a list after its class, adding its position if that name is taken."""
    if isinstance(policies, Mapping):
        return policies
    if not isinstance(policies, Iterable):
        raise TypeError(f"compare takes a dict or a list of policies, not {policies!r}")
    named: dict[str, Policy] = {}
    for number, policy in enumerate(policies, 1):
        name = type(policy).__name__
        named[f"{name} {number}" if name in named else name] = policy
    return named


def _run(
    tasks: Sequence[Task], threads: int | None, progress: Progress, executor: Executor | None
) -> list[ChunkResult]:
    reporter = Reporter(progress, sum(job.horizon * runs for job, _, runs in tasks))
    in_python = any(uses_python(job.policy, job.phases) for job, first, _ in tasks if first == 0)
    work = sum(job.horizon * runs * len(job.slots) for job, _, runs in tasks)
    try:
        if executor is not None:
            results = _gather(tasks, executor, reporter)
        elif work <= SHORT_WORK and not in_python:
            results = [run_chunk(*task, Control()) for task in tasks]
        else:
            from concurrent.futures import ThreadPoolExecutor

            if threads is None:  # Under the GIL, more threads only slow Python code down.
                gil = getattr(sys, "_is_gil_enabled", lambda: True)()
                threads = 1 if in_python and gil else _usable_cores()
            with ThreadPoolExecutor(threads, "cbandit") as pool:
                results = _gather(tasks, pool, reporter)
        reporter.report(reporter.total)
        return results
    finally:
        reporter.close()


def _gather(tasks: Sequence[Task], executor: Executor, reporter: Reporter) -> list[ChunkResult]:
    """Run the tasks on the executor. This thread only waits, draws progress and handles Ctrl-C."""
    from concurrent.futures import FIRST_EXCEPTION, wait

    control = Control()
    rounds = {}
    try:
        for job, first, runs in tasks:
            rounds[executor.submit(run_chunk, job, first, runs, control)] = job.horizon * runs
        unfinished, finished_rounds = set(rounds), 0
        while unfinished:
            finished, unfinished = wait(unfinished, 0.1, FIRST_EXCEPTION)
            for future in finished:
                future.result()
                finished_rounds += rounds[future]
            reporter.report(max(finished_rounds, control.rounds_played))
        return [future.result() for future in rounds]
    except BaseException:
        control.stop()
        for future in rounds:
            future.cancel()
        raise


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
