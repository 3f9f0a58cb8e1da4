"""Each arm's effect with a shared trend taken out, from a policy's sums over periods.

Let a reward be its period's level plus its arm's effect d. Then arm i's centred sum C_i has the
mean sum over j of X_ij (d_i - d_j), where X_ij is the sum over periods of n_i n_j / N. So C = L d
for the Laplacian L of X, which is also the covariance of C for rewards of variance 1. Solving that
is least squares with a term for each period.
"""

from typing import Any, NamedTuple

import numpy as np

from cbandit.analysis.boundaries import Floats
from cbandit.core.engine.pairs import read_pairs
from cbandit.core.engine.periods import ALL_OVERLAP, CENTRED, OVERLAP, PAIRS, PLACED
from cbandit.core.policy import Policy

LEAST_OVERLAP = 1e-3  # Less is what rounding leaves when workers' sums are subtracted.
ROUNDING = 1e-7  # Of the table of pairs, as a share of all pulls.
BISECTIONS = 40


class Effects(NamedTuple):
    """Only differences between effects have a meaning."""

    values: Floats
    compared: Any  # Whether each arm has ever shared a period with another.
    variances: Floats  # For rewards of variance 1.
    covariances: Floats | None  # With zeros on the diagonal. None stands for all zeros.

    def difference_variances(self, first: Any, second: Any) -> Floats:
        shared = 0.0 if self.covariances is None else self.covariances[first, second]
        variances = self.variances[first] + self.variances[second] - 2 * shared
        known: Floats = np.where(self.compared[first] & self.compared[second], variances, np.inf)
        return known


def knows_periods(policy: Policy) -> bool:
    """Whether it knows in which periods most of its rewards came."""
    return bool(policy._periods()[0].get(PLACED, 0.0) > policy.counts.sum() / 2)


def effects_of(policy: Policy) -> Effects:
    sums, removed = policy._periods()
    return _from_pairs(sums, [*policy.arms, *removed]) or _from_overlaps(sums)


def _from_pairs(sums: dict[str, Any], labels: list[Any]) -> Effects | None:
    """None if the table of pairs is not that of these arms, as when there have been too many."""
    if (found := read_pairs(sums[PAIRS], labels)) is None:
        return None
    (table, centred), overlap, live = found, sums[OVERLAP], slice(len(sums[OVERLAP]))
    rounding = ROUNDING * sums[PLACED]
    np.fill_diagonal(table, 0.0)
    if table.min() < -rounding or np.abs(table.sum(axis=1)[live] - overlap).max() > rounding:
        return None
    table[table < rounding / 10] = 0.0
    laplacian = np.diag(table.sum(axis=1)) - table
    # The constant fixes the effects' sum, and the ridge leaves groups that never met far apart.
    inverse = np.linalg.inv(laplacian + sums[PLACED] * (1 + 1e-12 * np.eye(len(table))))
    variances = inverse.diagonal()
    covariances = (inverse - np.diag(variances))[live, live]
    return Effects((inverse @ centred)[live], table.any(axis=1)[live], variances[live], covariances)


def _from_overlaps(sums: dict[str, Any]) -> Effects:
    """Many arms have only the sum W_i of each row of X. We take X to be that of the single period
    with the same sums, where arm i's share p_i gives its effect the variance (1 - p_i) / W_i. That
    is exact while the shares hold still, and has no bias if all arms are equally good."""
    # The arms that have been removed were compared with the rest too, and count as one more.
    overlap = np.append(sums[OVERLAP], sums[ALL_OVERLAP] - sums[OVERLAP].sum())
    compared = overlap > LEAST_OVERLAP
    variances = np.zeros(len(overlap))
    if compared.any():
        variances[compared] = (1 - _shares(overlap[compared])) / overlap[compared]
    return Effects(sums[CENTRED] * variances[:-1], compared[:-1], variances[:-1], None)


def _shares(overlap: Floats) -> Floats:
    """Shares p that add up to 1, with p (1 - p) in proportion to the overlaps.

    Only the largest can be above a half, and it decides the others. It tends to 1 if the others
    were only ever shown beside it.
    """
    top, low, high = overlap.argmax(), 0.0, 1.0
    ratios = overlap / overlap[top]
    for _ in range(BISECTIONS):
        share = (low + high) / 2
        products = share * (1 - share) * ratios
        shares = 2 * products / (1 + np.sqrt(1 - 4 * products))
        shares[top] = share
        low, high = (share, high) if shares.sum() < 1 else (low, share)
    return np.asarray(shares)


def over_all_traffic(effects: Effects, counts: Floats, means: Floats) -> tuple[Floats, Floats]:
    """How many pulls each arm's evidence is worth, and its mean had it been shown throughout.

    With shares w of the N pulls, that mean is the pooled mean plus d_i less the sum of w_j d_j. Its
    variance, for rewards of variance 1, is 1 / N plus that of the effects' part.
    """
    compared = effects.compared & (counts > 0)
    if not compared.any():
        return np.zeros_like(counts), means
    total = counts[compared].sum()
    shares = np.where(compared, counts / total, 0.0)
    with_all = effects.variances * shares  # Each effect's covariance with the sum of w_j d_j.
    if effects.covariances is not None:
        with_all += effects.covariances @ shares
    variances = 1 / total + np.maximum(effects.variances - 2 * with_all + shares @ with_all, 0.0)
    centred = shares @ (means - effects.values) + effects.values
    return np.where(compared, 1 / variances, 0.0), np.where(compared, centred, means)
