"""What follows from the duels: who leads, who is out, what stopping risks, what was earned."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.estimators import Estimate
from cbandit.analysis.reports.pairs import Duels, Totals
from cbandit.analysis.reports.table import Table

CHALLENGERS = 16  # Only the most promising arms meet all others, so the work is linear in arms.
STRAY_SHARE = 0.01
STRAY_COUNT = 30
LOSS_DRAWS = 4096
LOSS_ARMS_AT_ONCE = 64


class Verdict(NamedTuple):
    leader: int
    is_settled: bool
    is_out: NDArray[np.bool_]
    is_circular: bool  # Even the leader lost to some arm.


def judge(
    table: Table, totals: Totals, against: Callable[[int], Duels], sign: int, tolerance: float
) -> Verdict:
    """An arm is out once any challenger beats it. `sign` is -1 if lower is better."""
    challengers = _challengers(table, totals, sign)
    is_out = np.zeros(len(table.arms), bool)
    for arm in challengers:
        is_out |= sign * against(arm).difference + against(arm).radius < 0
    standing = [arm for arm in challengers if not is_out[arm]] or challengers

    def worst_lead(arm: int) -> tuple[float, float]:
        """Each lead is shrunk, so that one lucky reward does not make a leader."""
        duels = against(arm)
        leads = -sign * duels.difference * duels.weight / (duels.weight + duels.doubt)
        met = [rival for rival in standing if rival != arm and duels.weight[rival] > 0]
        return min(leads[met], default=0.0), totals.counts[arm]

    leader = max(standing, key=worst_lead)
    is_circular, is_out[leader] = bool(is_out[leader]), False
    is_close = sign * against(leader).difference + against(leader).radius < tolerance
    is_close[leader] = True
    return Verdict(leader, bool((is_out | is_close).all()) and not is_circular, is_out, is_circular)


def agreed(verdict: Verdict, other: Verdict) -> Verdict:
    """What holds under two readings of the same data."""
    is_settled = verdict.is_settled and other.is_settled and verdict.leader == other.leader
    return verdict._replace(is_settled=is_settled, is_out=verdict.is_out & other.is_out)


def strays(totals: Totals, duels: Duels, verdict: Verdict) -> NDArray[np.bool_]:
    """The arms in the running with so little data that their noise would swamp the loss."""
    is_thin: NDArray[np.bool_] = (totals.counts < STRAY_COUNT) | (duels.weight < duels.doubt)
    is_minor: NDArray[np.bool_] = totals.counts < STRAY_SHARE * totals.counts[verdict.leader]
    return is_thin & is_minor & ~verdict.is_out


def _challengers(table: Table, totals: Totals, sign: int) -> list[int]:
    """The arms that are most surely above the average of their periods."""
    if len(table.arms) <= CHALLENGERS:
        return list(range(len(table.arms)))
    period_means = table.sums.sum(axis=0) / table.counts.sum(axis=0)
    excess = totals.means - table.counts @ period_means / totals.counts
    variance = np.average(totals.variances, weights=totals.counts)
    assured = sign * excess - 2 * np.sqrt(variance / totals.counts)
    # Under a bandit, the best arm is the average of its periods, so it is known by its traffic.
    busiest = np.argsort(-totals.counts, kind="stable")[: CHALLENGERS // 4].tolist()
    ranked = np.argsort(-assured, kind="stable")[:CHALLENGERS].tolist()
    return list(dict.fromkeys(busiest + ranked))[:CHALLENGERS]


def expected_loss(duels: Duels, verdict: Verdict, sign: int, is_stray: NDArray[np.bool_]) -> float:
    """The mean of how far the best arm is above the leader, if each difference is normal.

    The differences share the leader's noise. The draws are seeded, so a report is repeatable.
    """
    if (~verdict.is_out & (duels.weight == 0)).any():
        return math.nan
    is_rival = (sign * duels.difference + 6 * duels.error > 0) & ~is_stray
    is_rival[verdict.leader] = False
    rivals = np.flatnonzero(is_rival)
    rng = np.random.default_rng(0)
    shared, losses = rng.standard_normal(LOSS_DRAWS), np.zeros((2, LOSS_DRAWS))
    for start in range(0, len(rivals), LOSS_ARMS_AT_ONCE):
        some = rivals[start : start + LOSS_ARMS_AT_ONCE, None]
        own, part = rng.standard_normal((len(some), LOSS_DRAWS)), duels.base_part[some]
        noise = duels.error[some] * (np.sqrt(part) * shared + np.sqrt(1 - part) * own)
        lead = sign * duels.difference[some]
        losses = np.maximum(losses, [(lead + noise).max(axis=0), (lead - noise).max(axis=0)])
    return float(losses.mean())


def gain(table: Table, duels: Duels, base: int, sign: int) -> Estimate:
    """The sum over arms of their traffic beyond an even split, times their lead over the base.

    The even split takes in each arm from its first period on. An arm that never ran beside the base
    is left out of both sides.
    """
    counts = table.counts * (duels.weight > 0)[:, None]
    has_joined = np.logical_or.accumulate(counts > 0, axis=1)
    even = counts.sum(axis=0) / np.maximum(has_joined.sum(axis=0), 1)
    extra = counts.sum(axis=1) - has_joined @ even
    extra[base] = 0
    moved = abs(extra) > 1e-6
    value = sign * float(extra @ duels.difference) + 0.0
    reach, part = extra[moved] * duels.radius[moved], duels.base_part[moved]
    if not np.isfinite(reach).all():
        return Estimate(value, -math.inf, math.inf)
    # The arms' own errors are independent, and the base's is common to them all.
    radius = math.sqrt(reach**2 @ (1 - part) + (reach @ np.sqrt(part)) ** 2)
    return Estimate(value, value - radius, value + radius)
