from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from cbandit.core.base import BasePolicy
from cbandit.environments import Environment
from cbandit.simulation.jobs import ChunkResult, Job

@final
class Control:
    def stop(self) -> None: ...
    @property
    def rounds_played(self) -> int: ...

def uses_python(policy: BasePolicy, phases: list[tuple[int, Environment]]) -> bool: ...
def policy_cost(policy: BasePolicy) -> int: ...
def with_clock_stopped[P: BasePolicy](policy: P) -> P: ...

# The result is None after control.stop(), but the caller then discards it.
def run_chunk(job: Job, first_run: int, n_runs: int, control: Control) -> ChunkResult: ...
def average_curves(
    chunks: Sequence[ChunkResult], steps: NDArray[np.int64]
) -> tuple[NDArray[np.float64], ...]: ...
