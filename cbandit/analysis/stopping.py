"""Intervals and a stopping rule that stay valid however arms are chosen and whenever you look.

Each is worked out twice, from the raw means and from means centred within periods, and the more
cautious answer stands. The first is right while rates hold still, and the second under a trend.
"""

import math
import warnings
from typing import Any

import numpy as np

from cbandit.analysis.arguments import checked_level
from cbandit.analysis.boundaries import (
    Floats,
    boundary,
    mean_radius,
    pair_error,
    pair_span,
    pair_variance,
)
from cbandit.analysis.bounds import Interval
from cbandit.analysis.centring import Effects, effects_of, over_all_traffic
from cbandit.analysis.evidence import REPORT_REMEDY, Evidence, read_evidence
from cbandit.core.inputs.checks import real_between
from cbandit.core.policy import Policy

FEWEST_MEASURED = 5  # A variance from fewer rewards of an arm may be near 0 by chance.
LITTLE_OVERLAP = 0.1  # Under a bandit, comparing within periods keeps far more of the evidence.


def intervals(
    policy: Policy, level: float = 0.95, *, reward_range: tuple[float, float] | None = None
) -> dict[str | float, Interval]:
    """Confidence intervals for the arms' means, which stay valid however often you look.

    Args:
        policy, level, reward_range: As in winner(), with the same errors.

    Returns:
        A dict from arm to `Interval`. With probability `level`, all hold their arm's mean at every
        look. If all rates move together, that is the mean that the arm would have had over all the
        traffic so far. They are infinite while there is no range and rewards have not varied.

    Example:
        >>> policy = cb.Thompson(["red", "blue"])
        >>> policy.add_totals(["red", "blue"], counts=[1000, 1000], sums=[20, 90])
        >>> low, high = cb.intervals(policy)["blue"]
        >>> 0.05 < low < 0.09 < high < 0.15
        True
    """
    level = checked_level(level)
    evidence = read_evidence(policy, reward_range)
    error = (1 - level) / (2 * len(evidence.arms))
    samples = [(evidence.counts, evidence.means)]
    if evidence.history is not None:
        samples.append(over_all_traffic(effects_of(evidence.history), *samples[0]))
    counts, means = np.stack(samples, axis=1)
    means = np.clip(means, *evidence.limits)
    variances = evidence.variances(means)
    # An arm that has yet to see a large reward may still have those that the others have had.
    shares = evidence.counts / max(evidence.counts.sum(), 1.0)
    typical = evidence.spans(shares @ means[0], shares @ evidence.variances(means[0]))
    spans = np.maximum(evidence.spans(means, variances), typical)
    radii = mean_radius(counts, variances, spans, error, clicks=evidence.measured is None)
    ends = np.clip([(means - radii).min(axis=0), (means + radii).max(axis=0)], *evidence.limits)
    return {arm: Interval(*pair) for arm, pair in zip(evidence.arms, ends.T.tolist(), strict=True)}


def winner(
    policy: Policy,
    level: float = 0.95,
    tolerance: float = 0.0,
    *,
    reward_range: tuple[float, float] | None = None,
) -> str | float | None:
    """The best arm once that is settled, else None. Arm 0 is falsy: test with `is not None`.

    However often you ask, and even if all rates rise or fall together, the chance of ever being
    given an arm that another matches or beats by `tolerance` (in the rewards' unit) is at most
    1 - level. With no tolerance, equally good arms never settle. If the arms have values, their
    means are compared times those.

    Gittins and GaussianThompson keep variances, which settle scores and revenue. Other policies
    allow for the largest variance in the range, which suits clicks: for the rest, use report().

    Args:
        policy: Any policy that has learned the rewards in about the order in which they came. A
            prior does not count as evidence.
        level: The confidence level, above 0 and below 1.
        tolerance: Settle for an arm that is within this much of the best.
        reward_range: The least and greatest possible reward. It defaults to the policy's, or to (0,
            1) if its rewards are seen to lie there. GaussianThompson needs none.

    Raises:
        TypeError: If the policy is contextual.
        ValueError: If the statistics age or have aged, the rewards do not fit the range, totals
            leave the range unknown, or an adaptive policy has only lifetime sums.

    Warns:
        UserWarning: If an arm leads clearly, but was hardly ever shown together with a rival.

    Example:
        >>> policy = cb.Thompson(["red", "blue"])
        >>> policy.add_totals(["red", "blue"], counts=[1000, 1000], sums=[20, 90])
        >>> cb.winner(policy)
        'blue'
    """
    level = checked_level(level)
    tolerance = real_between("tolerance", tolerance, 0, math.inf)
    evidence = read_evidence(policy, reward_range)
    arms, values, counts, means = evidence[:4]
    if len(arms) == 1:
        return arms[0]
    if counts.min() == 0 or (evidence.measured is not None and counts.min() < FEWEST_MEASURED):
        return None
    ranking = np.lexsort((-np.arange(len(arms)), counts, means, values * means))
    rivals, leader = ranking[:-1], int(ranking[-1])
    pairs = np.array([[leader] * len(rivals), rivals])
    error = pair_error(level, len(arms))
    if not _leads(evidence, pairs, counts[pairs], means[pairs], tolerance, error).all():
        return None
    if evidence.history is None:
        return arms[leader]
    kept, centred = _within_periods(evidence, effects_of(evidence.history), pairs)
    settled = _leads(evidence, pairs, kept * counts[pairs], centred, tolerance, error)
    if settled.all():
        return arms[leader]
    if len(apart := pairs[1, ~settled & (kept < LITTLE_OVERLAP)]):
        warnings.warn(
            f"{arms[leader]!r} has the best mean, but its rewards and those of {arms[apart[0]]!r} "
            "came at different times, so a trend could explain its lead. If they were in fact "
            f"shown together, {REPORT_REMEDY}",
            stacklevel=2,
        )
    return None


def _within_periods(evidence: Evidence, effects: Effects, pairs: Any) -> tuple[Floats, Floats]:
    """The share of each pair's evidence that is left within periods, and the pair's means, moved
    about their pooled mean until they differ as the arms' effects do."""
    values, variances = effects.values[pairs], effects.difference_variances(*pairs)
    counts, means = evidence.counts[pairs], evidence.means[pairs]
    raw = (1 / counts).sum(axis=0)
    kept = np.maximum(raw / np.maximum(variances, raw), 1e-100)
    centred = values + np.average(means - values, axis=0, weights=counts)
    return kept, np.clip(centred, *evidence.limits)


def _leads(
    evidence: Evidence, pairs: Any, counts: Floats, means: Floats, tolerance: float, error: float
) -> Any:
    """For each pair of positions, whether the first is surely within the tolerance of the second,
    or better. The counts and means have the same two rows as the pairs."""
    values, shares = evidence.values[pairs], counts / counts.sum(axis=0)
    variances = evidence.variances(means) if evidence.measured is None else evidence.measured[pairs]

    def together(means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        mean = (shares * means).sum(axis=0)
        return mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)

    span = evidence.spans(*together(means, variances)) * values.max(axis=0)
    if evidence.measured is not None:
        own = counts, values**2 * variances, values * evidence.spans(means, variances)
        span = pair_span(span, *zip(*own, strict=True))
    means, variances = values * means, values**2 * variances
    weight = counts[0] * shares[1]
    variance = weight * pair_variance(
        together(means, variances)[1], (shares[::-1] * variances).sum(axis=0)
    )
    if evidence.is_paired:  # Rewards that move against each other differ by twice as much.
        variance, span = 2 * variance, 2 * span
    return weight * (means[0] - means[1] + tolerance) > boundary(variance, span, error)
