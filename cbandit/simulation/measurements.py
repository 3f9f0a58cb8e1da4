"""The data of a simulation: `plots` and `guarantees` read it, and `Result` presents it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Measurements:
    """The fields of a `Result`, whose docstring describes them."""

    policy: Any
    environment: Any
    horizon: int
    runs: int
    seed: int
    delay: int
    batch_size: int
    steps: NDArray[np.int64]
    regret: NDArray[np.float64]
    regret_stderr: NDArray[np.float64]
    reward_per_round: NDArray[np.float64]
    min_pulls: NDArray[np.float64]
    greedy_share: NDArray[np.float64]
    final_regret: NDArray[np.float64]
    realized_regret: NDArray[np.float64]
    pulls: NDArray[np.int64]
    duration: float | None = None
    lag: float | None = None
    values: NDArray[np.float64] | None = None
    best_per_round: NDArray[np.float64] | None = None

    @cached_property
    def arms(self) -> Sequence[str | float]:
        """The environment's labels."""
        return tuple(self.environment.arms)

    @cached_property
    def expected_reward(self) -> NDArray[np.float64]:
        """The expected reward in round t, averaged over the rounds since the step before.

        Where the arms' means are known, it is the best mean less the rise in regret, which leaves
        out the rewards' own noise. Otherwise it is the mean reward received in those rounds.
        """
        earned: NDArray[np.float64]
        ends, phases = zip(*self.environment._phases(self.horizon, self.duration), strict=True)
        if self.best_per_round is not None:  # Every round draws its context alike, so pool them.
            earned = self.best_per_round[-1] * self.steps - self.regret
        elif phases[0].means is None:
            earned = self.reward_per_round * self.steps
        else:
            best = np.cumsum(np.diff(ends, prepend=0) * [self._worth(p).max() for p in phases])
            earned = np.interp(self.steps, [0, *ends], [0, *best]) - self.regret
        return np.diff(earned, prepend=0) / np.diff(self.steps, prepend=0)

    def _worth(self, environment: Any) -> Any:
        """The means of the environment or of one of its phases, in the unit of the regret."""
        means = environment.means
        return means if means is None or self.values is None else means * self.values
