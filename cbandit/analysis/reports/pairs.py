"""Every arm against one arm, within periods."""

import math
from typing import NamedTuple

import numpy as np

from cbandit.analysis.boundaries import (
    Floats,
    boundary,
    pair_span,
    pair_variance,
    reward_span,
)
from cbandit.analysis.reports.table import Table

CELLS_AT_ONCE = 1 << 16  # This keeps the temporary arrays in the processor's cache.


class Totals(NamedTuple):
    """Each arm's figures over all periods."""

    counts: Floats
    means: Floats
    variances: Floats


class Duels(NamedTuple):
    """Each arm against a base arm. A pair that shares no period has no weight, and no bounds."""

    weight: Floats  # the sum of h
    difference: Floats  # the arm's mean less the base's
    base_mean: Floats  # the base's mean, with the periods weighted as in the difference
    radius: Floats
    error: Floats  # the standard error of the difference
    base_part: Floats  # the share of its variance that comes from the base
    doubt: Floats  # the weight at which the difference starts to mean something


def totals_of(table: Table) -> Totals:
    counts = table.counts.sum(axis=1)
    means = table.sums.sum(axis=1) / counts
    between = table.counts * (table.sums / np.maximum(table.counts, 1) - means[:, None]) ** 2
    return Totals(counts, means, (table.spreads + between).sum(axis=1) / counts)


def span_of(table: Table, means: Floats, variances: Floats) -> Floats:
    if table.clicks:
        return np.ones_like(means)
    return reward_span(means, variances, table.low, table.high)


def duels(table: Table, totals: Totals, base: int, error: float, one_look: bool) -> Duels:
    step = max(1, CELLS_AT_ONCE // table.counts.shape[1])
    parts = [_sums(table, slice(i, i + step), base) for i in range(0, len(table.arms), step)]
    weight, lead, base_sum, pooled, pooled_base, separate, separate_base = np.hstack(parts)
    variance = pair_variance(pooled + pooled_base, separate + separate_base)
    own, of_base = np.maximum(pooled, separate), np.maximum(pooled_base, separate_base)

    # The span comes from all of the two arms' rewards.
    share = totals.counts / (totals.counts + totals.counts[base])
    gap = totals.means - totals.means[base]
    spread = share * totals.variances + (1 - share) * (totals.variances[base] + share * gap**2)
    span = span_of(table, totals.means[base] + share * gap, spread)
    doubt = np.divide(span**2, spread, out=np.ones_like(span), where=spread > 0)
    if not table.clicks:
        arms = totals.counts, totals.variances, span_of(table, totals.means, totals.variances)
        span = pair_span(span, arms, [values[base] for values in arms])

    met = weight > 0
    divisor = np.where(met, weight, 1)
    return Duels(
        weight=weight,
        difference=lead / divisor,
        base_mean=base_sum / divisor,
        radius=np.where(met, boundary(variance, span, error, one_look) / divisor, np.inf),
        error=np.sqrt(variance) / divisor,
        base_part=np.divide(of_base, own + of_base, out=share.copy(), where=own + of_base > 0),
        doubt=doubt,
    )


def _sums(table: Table, arms: slice, base: int) -> Floats:
    """Sums over periods: of h, of h times the means, and of each side's part of V, two ways."""
    n, n_base = table.counts[arms], table.counts[base]
    spread, spread_base = table.spreads[arms], table.spreads[base]
    mean_base = table.sums[base] / np.maximum(n_base, 1)
    gap = table.sums[arms] / np.maximum(n, 1) - mean_base
    both = np.maximum(n + n_base, 2)
    h = n * n_base / both
    pooled = (spread + spread_base + h * gap * gap) / (both - 1)
    # One reward shows no variance of its own, so the pooled one stands in.
    own = np.where(n > 1, spread / np.maximum(n - 1, 1), pooled)
    own_base = np.where(n_base > 1, spread_base / np.maximum(n_base - 1, 1), pooled)
    part, part_base = h * n_base / both, h * n / both  # These are h^2 / n and h^2 / n_base.
    terms = [(h, gap), (h, mean_base), (part, pooled), (part_base, pooled)]
    terms += [(part, own), (part_base, own_base)]
    return np.array([h.sum(axis=1), *((a * b).sum(axis=1) for a, b in terms)])


def lift_bounds(
    difference: float, base_mean: float, radius: float, base_part: float, non_negative: bool
) -> tuple[float, float]:
    """Fieller's interval for difference / base_mean, which excludes 0 when the difference's does.

    With the arm's mean m and the radius r in units of the base's mean, it holds each ratio t for
    which (m - t)^2 <= r^2 (1 - base_part + t^2 base_part).
    """
    least = -1.0 if non_negative else -math.inf
    mean, reach = 1 + difference / base_mean, radius / base_mean
    if not reach < 1e100:
        return least, math.inf
    a, c = 1 - reach * reach * base_part, mean * mean - reach * reach * (1 - base_part)
    root = math.sqrt(max(mean * mean - a * c, 0))
    if a > 0:
        return max((mean - root) / a - 1, least), (mean + root) / a - 1
    # The base's mean could be 0, so the ratio has no upper bound.
    if c > 0 and mean > 0:
        return c / (mean + root) - 1, math.inf
    return least, math.inf
