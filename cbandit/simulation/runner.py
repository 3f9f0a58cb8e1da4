"""simulate and compare: spreading chunks of runs over threads or an executor."""

from __future__ import annotations  # help() must not look up names that only checkers import.

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cbandit.core.inputs.checks import whole
from cbandit.core.inputs.times import Duration, seconds_in
from cbandit.environments import Environment
from cbandit.simulation.chunks import Control, run_chunk, uses_python, with_clock_stopped
from cbandit.simulation.jobs import (
    AnyPolicy,
    ChunkResult,
    Job,
    assemble,
    chosen_seed,
    make_job,
    with_common_values,
)
from cbandit.simulation.progress import Progress, Reporter
from cbandit.simulation.results import Comparison, Result

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_ROUNDS = 10**15
MAX_RUNS = 10**8
# Up to this many rounds times their cost, a simulation ends too soon to need threads or Ctrl-C.
SHORT_WORK = 1 << 21

Task = tuple[Job, int, int]


def simulate(
    policy: AnyPolicy,
    environment: Environment,
    horizon: int | None = None,
    runs: int = 100,
    *,
    seed: int | None = None,
    delay: int = 0,
    batch_size: int = 1,
    duration: Duration | None = None,
    lag: Duration | None = None,
    threads: int | None = None,
    progress: Progress = None,
    executor: Executor | None = None,
) -> Result:
    """Play `runs` independent runs of `horizon` rounds, and measure the regret.

    Args:
        policy: It is not changed. Each run starts from a copy, with what it has learned. If it
            gives the arms values, rewards and regret are scored in those.
        environment: Where rewards come from. Its arms are matched to a policy's by label, or by
            position if one side's labels are 0, 1, ...
        horizon: The rounds in each run. It defaults to `environment.rounds`, if that is not None.
        runs: The number of independent runs.
        seed: Fixes the result, on any number of threads and any executor. By default a fresh one is
            drawn and recorded in the result. A policy's own seed plays no part.
        delay: The reward of round t is due after round t + `delay`.
        batch_size: Rewards are learned this many at a time, once all of them are due.
        duration: The time that the horizon spans, as a timedelta or in seconds. A `half_life`, a
            `lag` and a `Drifting` environment need it.
        lag: The mean time until a click. Each reward is recorded as 0, and any other is revised
            after an exponential wait, with `at=`.
        threads: By default every core, or one if Python hooks hold the GIL.
        progress: True or False for a bar, or a function of (rounds played, rounds in all). By
            default a bar appears after a second in a terminal or notebook.
        executor: A `concurrent.futures` executor to use in place of `threads`.

    Returns:
        A `Result`, with curves averaged over the runs and the outcome of each run.

    Raises:
        TypeError: If a policy or the environment is not an instance of one, there is no horizon, or
            a policy is contextual and the environment has no contexts.
        ValueError: If the arms or features do not match, a number is out of range, a reward is
            outside a policy's `reward_range`, or both `threads` and `executor` are given.

    Example:
        >>> result = cb.simulate(cb.Thompson(2), cb.Bernoulli([0.9, 0.5]), 1000, runs=20, seed=0)
        >>> result.pulls.shape, bool(result.regret[-1] < 20)
        ((20, 2), True)
    """
    return compare(
        {"": policy},
        environment,
        horizon,
        runs,
        seed=seed,
        delay=delay,
        batch_size=batch_size,
        duration=duration,
        lag=lag,
        threads=threads,
        progress=progress,
        executor=executor,
    )[""]


def compare(
    policies: Mapping[str, AnyPolicy] | Iterable[AnyPolicy],
    environment: Environment,
    horizon: int | None = None,
    runs: int = 100,
    *,
    seed: int | None = None,
    delay: int = 0,
    batch_size: int = 1,
    duration: Duration | None = None,
    lag: Duration | None = None,
    threads: int | None = None,
    progress: Progress = None,
    executor: Executor | None = None,
) -> Comparison:
    """Simulate several policies on common random numbers.

    Args:
        policies: A mapping from name to policy, or a list, named by class. None is changed.
            If one gives the arms values, all are scored in those.
        environment: Where rewards come from. Its arms are matched to a policy's by label, or by
            position if one side's labels are 0, 1, ...
        horizon: The rounds in each run. It defaults to `environment.rounds`, if that is not None.
        runs: The number of independent runs.
        seed: Fixes the result, on any number of threads and any executor. By default a fresh one is
            drawn and recorded in the result. A policy's own seed plays no part.
        delay: The reward of round t is due after round t + `delay`.
        batch_size: Rewards are learned this many at a time, once all of them are due.
        duration: The time that the horizon spans, as a timedelta or in seconds. A `half_life`, a
            `lag` and a `Drifting` environment need it.
        lag: The mean time until a click. Each reward is recorded as 0, and any other is revised
            after an exponential wait, with `at=`.
        threads: By default every core, or one if Python hooks hold the GIL.
        progress: True or False for a bar, or a function of (rounds played, rounds in all). By
            default a bar appears after a second in a terminal or notebook.
        executor: A `concurrent.futures` executor to use in place of `threads`.

    Returns:
        A `Comparison`, which maps each name to its `Result` and prints as a table.

    Raises:
        TypeError: If a policy or the environment is not an instance of one, there is no horizon, or
            a policy is contextual and the environment has no contexts.
        ValueError: If the arms or features do not match, a number is out of range, a reward is
            outside a policy's `reward_range`, or both `threads` and `executor` are given.

    Example:
        >>> table = cb.compare([cb.UCB(2), cb.Fixed(2)], cb.Bernoulli([0.9, 0.5]), 1000, seed=0)
        >>> bool(table["UCB"].regret[-1] < table["Fixed"].regret[-1])
        True
    """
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
        None if duration is None else seconds_in("duration", duration),
        seconds_in("lag", lag) if lag else None,
    )
    if threads is not None:
        threads = whole("threads", threads, 1, 4096)
        if executor is not None:
            raise ValueError("give threads or executor, not both")
    jobs = {name: make_job(policy, environment, *plan) for name, policy in _named(policies).items()}
    jobs = with_common_values(jobs)
    splits = {name: job.chunks() for name, job in jobs.items()}
    sent = {name: replace(job, policy=with_clock_stopped(job.policy)) for name, job in jobs.items()}
    tasks = [(sent[name], *chunk) for name, chunks in splits.items() for chunk in chunks]
    done = iter(_run(tasks, threads, progress, executor))
    return Comparison(
        {
            name: assemble(job, environment, [next(done) for _ in splits[name]])
            for name, job in jobs.items()
        }
    )


def _named(policies: Mapping[str, AnyPolicy] | Iterable[AnyPolicy]) -> Mapping[str, AnyPolicy]:
    """Name each policy of a list after its class, adding its position if that name is taken."""
    if isinstance(policies, Mapping):
        return policies
    if not isinstance(policies, Iterable):
        raise TypeError(f"compare takes a dict or a list of policies, not {policies!r}")
    named: dict[str, AnyPolicy] = {}
    for number, policy in enumerate(policies, 1):
        name = type(policy).__name__
        named[f"{name} {number}" if name in named else name] = policy
    return named


def _run(
    tasks: Sequence[Task], threads: int | None, progress: Progress, executor: Executor | None
) -> list[ChunkResult]:
    reporter = Reporter(progress, sum(job.horizon * runs for job, _, runs in tasks))
    in_python = any(uses_python(job.policy, job.phases) for job, first, _ in tasks if first == 0)
    work = sum(job.horizon * runs * job.round_cost for job, _, runs in tasks)
    try:
        if executor is not None:
            results = _gather(tasks, executor, reporter)
        elif work <= SHORT_WORK and not in_python:
            results = [run_chunk(*task, Control()) for task in tasks]
        else:
            from concurrent.futures import ThreadPoolExecutor

            if threads is None:  # Under the GIL, more threads only slow Python code down.
                threads = 1 if in_python and sys._is_gil_enabled() else os.process_cpu_count() or 1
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
