"""Replaying a log as a queue for each arm, which needs all of an arm's rows to be alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.log import Log
from cbandit.analysis.replay_loop import play_queues
from cbandit.analysis.support import FEW_ROWS, listed

CLEAR = 4  # standard errors
STRAY_ROWS, STRAY_SHARE = 10, 0.02  # Below both, beside the average arm, an arm cannot be replayed.


def by_queues(
    player: Any, log: Log, positions: NDArray[np.int32], seed: int
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """The rows used, and any warnings. The player is used up."""
    own, warnings = player.arms, []
    counts = np.bincount(positions, minlength=len(own))
    strays = counts[: len(own)] < min(STRAY_ROWS, STRAY_SHARE * counts[: len(own)].mean())
    places = np.full(len(counts), -1, np.int32)
    places[np.flatnonzero(~strays)] = np.arange((~strays).sum())
    if strays.any():  # Its second pull would end the run.
        player.set_arms([arm for arm, is_stray in zip(own, strays, strict=True) if not is_stray])
        warnings.append(f"the policy played without {listed(own, strays)}, for lack of rows.")
    order = np.arange(len(positions))
    if _is_sorted(positions):
        np.random.default_rng(seed).shuffle(order)
        warnings.append(
            "the log is sorted by arm, so it cannot show that the arms ran side by side, as they "
            "must have."
        )
    accepted, spent = play_queues(player, places[positions[order]], log.rewards[order], seed)
    if len(accepted) < FEW_ROWS:
        warnings.append(
            f"few rows could be used: the run ended with the rows of {player.arms[spent]!r}. Log "
            "more rows, or with a higher min_probability."
        )
    return order[accepted], tuple(warnings)


def _is_sorted(positions: NDArray[np.int32]) -> bool:
    """By arm. Its order is then not that of time, and may well be that of the rewards."""
    return bool(0 < np.count_nonzero(np.diff(positions)) < np.count_nonzero(np.bincount(positions)))


def doubt_about_queues(log: Log, positions: NDArray[np.int32]) -> str | None:
    """What the log shows against that, if anything."""
    residuals = _within_arms(log.rewards, positions)
    # A trend, a hump and a wave or two: cosines of rising frequency over the log.
    phase = np.linspace(0, np.pi, len(positions))
    for waves in range(1, 1 if _is_sorted(positions) else 7):
        if _go_together(residuals, _within_arms(np.cos(waves * phase), positions)):
            return "the rewards drift in the course of the log"
    if _go_together(residuals, _within_arms(log.propensities, positions)):
        return "an arm's rewards vary with its propensity, so the logger knew something of each row"
    return None


def _within_arms(values: NDArray[Any], positions: NDArray[np.int32]) -> NDArray[np.float64]:
    """Each value less its arm's mean. That is exactly 0 where an arm's values are all the same."""
    some = np.zeros(positions.max() + 1)
    some[positions] = values
    values = values - some[positions]
    means = np.bincount(positions, values) / np.maximum(np.bincount(positions), 1)
    return values - means[positions]  # type: ignore[no-any-return]


def _go_together(x: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    """A score test of their covariance. Its variance is the larger of two estimates: one allows for
    unequal variances, and the other is not fooled by a stretch of rows that has no click."""
    products = x * y
    variance = max(products @ products, (x @ x) / len(x) * (y @ y))
    return bool(products.sum() ** 2 > CLEAR**2 * variance)
