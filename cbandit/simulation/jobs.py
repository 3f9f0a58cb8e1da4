"""A job is one policy's simulation. This module checks it, splits it and joins the results."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cbandit.core.contextual import ContextualPolicy
from cbandit.core.policy import Policy
from cbandit.core.random.rng import checked_seed
from cbandit.environments import Environment
from cbandit.environments.visitors import Visitors
from cbandit.simulation.chunks import average_curves, policy_cost
from cbandit.simulation.results import Result

AnyPolicy = Policy | ContextualPolicy

# A chunk's summed curves, and then the pseudo-regret, realized regret and pulls of each run.
ChunkResult = tuple[
    NDArray[np.float64], NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]
]

MAX_CHUNKS = 256
CHUNK_ROUNDS = 1 << 18  # Scheduling a chunk costs little beside playing this many rounds.
MAX_PULL_CELLS = 1_000_000_000
# A round's cost is about how many numbers it may read. Without contexts, that is its arms.
PLAIN_COST = 16  # Of the rounds that CHUNK_ROUNDS counts.


@dataclass(frozen=True)
class Job:
    """All that a chunk needs. It is pickled when chunks go to other processes."""

    policy: AnyPolicy
    phases: list[tuple[int, Environment]]
    slots: NDArray[np.intp]  # the environment's position for each of the policy's arms
    steps: NDArray[np.int64]
    best_totals: NDArray[np.float64] | None
    horizon: int
    runs: int
    seed: int
    delay: int
    batch_size: int
    duration: float | None  # In seconds, like the lag.
    lag: float | None
    round_cost: int
    values: NDArray[np.float64] | None = None  # of the environment's arms, to score in

    @property
    def has_visitors(self) -> bool:
        return isinstance(self.phases[0][1], Visitors)

    def chunks(self) -> list[tuple[int, int]]:
        """Split the runs into chunks, each given as (first run, number of runs).

        The split never depends on the number of threads, so that sums are rounded in the same way
        wherever they are computed.
        """
        rounds = self.horizon + len(self.slots)
        if self.has_visitors:
            rounds *= 1 + self.round_cost // PLAIN_COST
        size = max(-(-self.runs // MAX_CHUNKS), CHUNK_ROUNDS // rounds)
        return [(first, min(size, self.runs - first)) for first in range(0, self.runs, size)]


def chosen_seed(seed: int | None) -> int:
    """The seed given, or a fresh one of 48 bits, which JSON's doubles can hold exactly."""
    return int.from_bytes(os.urandom(6)) if seed is None else checked_seed(seed)


def copy_to_play[P: AnyPolicy](policy: P) -> P:
    """Copy a policy for a compiled loop, which would bypass an overridden select or update."""
    if not isinstance(policy, AnyPolicy):
        raise TypeError(f"a policy must be an instance such as cbandit.UCB(2), not {policy!r}")
    base = Policy if isinstance(policy, Policy) else ContextualPolicy
    for name in "select", "update":
        if getattr(type(policy), name) is not getattr(base, name):
            raise TypeError(
                f"simulate and replay would not call {type(policy).__name__}.{name}: subclass "
                "cbandit.Policy and define weigh() and learn() instead"
            )
    return copy(policy)


def check_time(policy: AnyPolicy, duration: float | None, lag: float | None) -> None:
    name, settings = type(policy).__name__, policy.settings
    if duration is None and (lag or policy.lag or "half_life" in settings):
        what = "a lag" if lag or policy.lag else "a half_life"
        raise ValueError(f"with {what}, give duration: the time that the horizon spans")
    if lag and hasattr(policy, "update_all"):
        raise TypeError(f"{name} cannot revise rewards, so it cannot have a lag: use delay")
    low, high = settings.get("reward_range") or (0, 0)
    if lag and not low <= 0 <= high:
        raise ValueError(f"with a lag, {name} first records a 0, which is outside its reward_range")


def visitors_for(policy: AnyPolicy, environment: Environment) -> Visitors | None:
    features = policy._features if isinstance(policy, ContextualPolicy) else None
    visitors = environment._visitors(features)
    if visitors is None and features is not None:
        raise TypeError(
            f"{type(policy).__name__} needs a context in each round, and "
            f"{type(environment).__name__} has none: use Classification, LinearWorld or "
            "LogisticWorld, or a context-free policy"
        )
    return visitors


def make_job(
    policy: AnyPolicy,
    environment: Environment,
    horizon: int,
    runs: int,
    seed: int,
    delay: int,
    batch_size: int,
    duration: float | None,
    lag: float | None,
) -> Job:
    template = copy_to_play(policy)
    check_time(template, duration, lag)
    slots = environment._slots(template)
    cells = runs * len(slots)
    if cells > MAX_PULL_CELLS:
        raise ValueError(f"runs times arms can be at most {MAX_PULL_CELLS:,}, not {cells:,}")
    phases, steps = environment._phases(horizon, duration), recorded_steps(horizon)
    best_totals, round_cost = environment._best_totals(steps), policy_cost(template)
    if (visitors := visitors_for(template, environment)) is not None:
        phases, round_cost = [(horizon, visitors)], round_cost + visitors.round_cost
    # At these limits no reward arrives within the run, so larger values would only waste memory.
    delay, batch_size = min(delay, horizon), min(batch_size, horizon + 1)
    return Job(
        template,
        phases,
        slots,
        steps,
        best_totals,
        horizon,
        runs,
        seed,
        delay,
        batch_size,
        duration,
        lag,
        round_cost,
    )


def with_common_values(jobs: dict[str, Job]) -> dict[str, Job]:
    """If any policy gives its arms values, score every job in those, so that they compare."""
    common = None
    for name, job in jobs.items():
        if (own := job.policy._values()) is not None:
            values = own[np.argsort(job.slots)]
            if common is not None and (values != common).any():
                raise ValueError(
                    f"{name} gives the arms other values than an earlier policy, so their regrets "
                    "would be in different units: simulate them apart"
                )
            common = values
    if common is None:
        return jobs
    return {name: replace(job, values=common, best_totals=None) for name, job in jobs.items()}


@lru_cache(maxsize=32)
def recorded_steps(horizon: int) -> NDArray[np.int64]:
    """About 200 round counts, evenly spaced on a log axis, on a linear one, and at powers of 10."""
    spaced = [np.geomspace(1, horizon, 100), np.linspace(0, horizon, 101), 10.0 ** np.arange(16)]
    steps = np.concatenate(spaced).round().clip(1, horizon).tolist()
    return np.array(sorted(set(steps)), np.int64)  # np.unique would first import numpy.ma.


def assemble(job: Job, environment: Environment, chunks: Sequence[ChunkResult]) -> Result:
    _, final_regrets, realized_regrets, pulls = zip(*chunks, strict=True)
    regret, stderr, received, min_pulls, greedy_share, best = average_curves(chunks, job.steps)
    if isinstance(job.policy, ContextualPolicy):  # It does not go by the arms' sample means.
        greedy_share = np.full(len(job.steps), np.nan)
    return Result(
        policy=job.policy,
        environment=environment,
        horizon=job.horizon,
        runs=job.runs,
        seed=job.seed,
        delay=job.delay,
        batch_size=job.batch_size,
        duration=job.duration,
        lag=job.lag,
        values=job.values,
        steps=job.steps.copy(),
        regret=regret,
        regret_stderr=stderr,
        reward_per_round=received,
        best_per_round=best if job.has_visitors else None,
        min_pulls=min_pulls,
        greedy_share=greedy_share,
        final_regret=np.concatenate(final_regrets),
        realized_regret=np.concatenate(realized_regrets),
        pulls=np.concatenate(pulls),
    )
