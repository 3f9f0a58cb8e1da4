"""What a fixed way of choosing would have earned on logged traffic."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.analysis import estimators
from cbandit.analysis.arguments import (
    ONLY_ZEROS,
    RANGE_REMEDY,
    checked_level,
    checked_range,
    require_contexts,
)
from cbandit.analysis.bounds import Interval
from cbandit.analysis.contexts import checked_contexts, cross_fit, refuse_outcomes
from cbandit.analysis.estimators import Estimate
from cbandit.analysis.log import Log, checked_log, require
from cbandit.analysis.passes import locate, sum_log
from cbandit.analysis.support import effective_size, judge_support
from cbandit.core.contextual import ContextualPolicy
from cbandit.core.inputs.arrays import float_column
from cbandit.core.inputs.checks import real_between
from cbandit.core.inputs.per_arm import split_labels
from cbandit.core.policy import Policy

ESTIMATORS = {"ips": "IPS", "snips": "SNIPS", "dr": "doubly robust"}
# Shares written to two decimal places are each off by this much at most.
SHARE_ROUNDING = 0.005
TOTAL_ROUNDING = 0.02  # A larger gap is more likely an arm left out.


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """Estimates of a target's mean reward per round, as `evaluate` returns them.

    Below, r is a row's reward and w is the target's probability divided by the propensity.

    Attributes:
        ips: The `Estimate` mean(w r), which is unbiased.
        snips: The `Estimate` sum(w r) / sum(w). Its value is NaN if every w is 0.
        dr: The doubly robust `Estimate`, with a cross-fitted model of the arms' rewards.
        ess: The effective sample size, sum(w)^2 / sum(w^2).
        logged_mean: The mean reward in the log, which is the figure to beat.
        rows: The number of rows in the log.
        level: The confidence level of the intervals.
        warnings: Why the log says little about this target, if so.

    Example:
        >>> result = cb.evaluate({"a": 1.0}, ["a", "b"] * 200, [1, 0] * 200, 0.5)
        >>> result.ess, result.snips.low > result.logged_mean
        (200.0, True)
    """

    ips: Estimate
    snips: Estimate
    dr: Estimate
    ess: float
    logged_mean: float
    rows: int
    level: float
    warnings: tuple[str, ...]

    def estimates(self) -> dict[str, Estimate]:
        """The three estimates, by their printed names.

        Example:
            >>> result = cb.evaluate({"a": 1.0}, ["a", "b"] * 200, [1, 0] * 200, 0.5)
            >>> list(result.estimates())
            ['IPS', 'SNIPS', 'doubly robust']
        """
        return {name: getattr(self, field) for field, name in ESTIMATORS.items()}

    def to_dict(self) -> dict[str, Any]:
        """Plain values for `json.dumps`, NaN as None.

        Example:
            >>> result = cb.evaluate({"a": 1.0}, ["a", "b"] * 200, [1, 0] * 200, 0.5)
            >>> result.to_dict()["snips"]["value"]
            1.0
        """
        plain = vars(self) | {"warnings": list(self.warnings)}
        for field in ESTIMATORS:
            figures = getattr(self, field)._asdict()
            plain[field] = {key: None if math.isnan(x) else x for key, x in figures.items()}
        return plain

    def caption(self) -> str:
        """The log's size and mean reward, in one line.

        Example:
            >>> result = cb.evaluate({"a": 1.0}, ["a", "b"] * 200, [1, 0] * 200, 0.5)
            >>> result.caption()
            '400 rows with mean reward 0.5, effective sample size 200.00'
        """
        return (
            f"{self.rows:,} rows with mean reward {self.logged_mean:.6g}, "
            f"effective sample size {self.ess:,.2f}"
        )

    def table(self) -> list[tuple[str, str, str]]:
        """The printed table's cells, header first.

        Example:
            >>> result = cb.evaluate({"a": 1.0}, ["a", "b"] * 200, [1, 0] * 200, 0.5)
            >>> result.table()[0]
            ('estimator', 'mean reward', '95% interval')
        """
        return [("estimator", "mean reward", f"{100 * self.level:.10g}% interval")] + [
            (name, "-" if math.isnan(value) else f"{value:.6g}", str(Interval(low, high)))
            for name, (value, low, high) in self.estimates().items()
        ]

    def __repr__(self) -> str:
        lines = [f"{name:<13}  {value:>12}  {interval}" for name, value, interval in self.table()]
        return "\n".join([self.caption(), *lines, *(f"Warning: {text}" for text in self.warnings)])


def evaluate(
    target: Policy | ContextualPolicy | Mapping[Any, float] | ArrayLike,
    arms: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    *,
    contexts: Any = None,
    level: float = 0.95,
    reward_range: tuple[float, float] | None = None,
) -> Evaluation:
    """Estimate the mean reward that `target` would have earned on the traffic in a log.

    Args:
        target: A policy as it stands, a mapping from arm to probability, or for each row the
            probability of choosing that row's arm. It must not have learned from these rows.
        arms: The arm shown in each row. A column may be a list, an array or a dataframe's.
        rewards: Each row's reward.
        propensities: The probability with which each row's arm was chosen, or one number for all.
        contexts: What was known before each row's arm was chosen, as a table or a 2-D array. A
            contextual policy needs them, and reads the features that it declares. With any other
            target every column is a feature. The doubly robust model predicts from the features.
        level: The confidence level, above 0 and below 1.
        reward_range: The least and greatest possible reward. It defaults to the target policy's, or
            to (0, 1).

    Returns:
        An `Evaluation`. Read its `warnings` before you trust its estimates.

    Raises:
        TypeError: If the target is contextual and there are no `contexts`.
        ValueError: If a mapping's probabilities do not add up to 1, the log is empty, its columns
            differ in length, a value is missing or out of range, or a feature repeats the arms,
            the rewards or the propensities.

    Example:
        >>> result = cb.evaluate({"a": 1.0}, ["a", "b"] * 200, [1, 0] * 200, 0.5)
        >>> result.snips.value, result.logged_mean
        (1.0, 0.5)
    """
    level = checked_level(level)
    require_contexts(target, contexts)
    settings = target.settings if isinstance(target, Policy) else {}
    limits = checked_range(reward_range, settings)
    log = checked_log(arms, rewards, propensities, limits, RANGE_REMEDY)
    rows = len(log.rewards)

    labels, positions, chooser = _read_target(target, log, arms)
    if contexts is None:
        assert isinstance(chooser, np.ndarray)
        shares = np.ones(1) if positions is None else chooser  # Rows without arms count as one arm.
        cells = sum_log(positions, chooser, log.rewards, log.propensities, *limits)
        total, sums = estimators.pooled(cells)
        logged = cells[:, :, 0].sum(axis=1) > 0  # A cell's first sum is its number of rows.
        missing, warnings = judge_support(rows, sums, labels, shares, logged)
        dr = estimators.doubly_robust(cells, shares, missing, level)
    else:
        coded = checked_contexts(chooser, contexts, log)
        y, scale = (log.rewards - limits.low) / (limits.high - limits.low), 1 / log.propensities
        refuse_outcomes(coded, log, locate([0], log.arms)[1] if positions is None else positions)
        if positions is None:
            positions, chooser, scale = np.zeros(rows, np.int32), np.ones(1), scale * chooser
        terms, shares = cross_fit(chooser, coded, positions, max(len(labels), 1), y, scale)
        total, sums = float(y.sum()), estimators.sums_of(terms.slope, y)
        logged = np.bincount(positions, minlength=len(shares)) > 0
        missing, warnings = judge_support(rows, sums, labels, shares, logged)
        warnings += coded.warnings()
        dr = terms.estimate(y, missing, level)
    if reward_range is None and not settings.get("reward_range") and total == 0:
        warnings += (ONLY_ZEROS,)
    return Evaluation(
        ips=estimators.ips(rows, sums, limits, missing, level),
        snips=estimators.snips(sums, missing, level).scaled(limits),
        dr=dr.scaled(limits),
        ess=effective_size(sums),
        logged_mean=limits.low + (limits.high - limits.low) * total / rows,
        rows=rows,
        level=level,
        warnings=warnings,
    )


def _read_target(
    target: Any, log: Log, arms: ArrayLike
) -> tuple[Sequence[str | float], NDArray[np.int32] | None, ContextualPolicy | NDArray[np.float64]]:
    """All arms, each row's position among them, and a contextual policy or each arm's share.

    A target of one probability for each row has no arms and no positions, and comes as it is.
    """
    if isinstance(target, ContextualPolicy):
        snapshot = target.copy()
        return *locate(snapshot, log.arms), snapshot
    if distribution := _distribution(target, log, arms):
        known, shares = distribution
        labels, positions = locate(known, log.arms)
        return labels, positions, np.append(shares, np.zeros(len(labels) - len(shares)))
    return (), None, _row_probabilities(target, len(log.rewards))


def _distribution(
    target: Any, log: Log, arms: ArrayLike
) -> tuple[Policy | Sequence[str | float], NDArray[np.float64]] | None:
    """The target's arms and their shares, or None if it has a probability for each row."""
    if isinstance(target, Policy):
        snapshot = target.copy()  # Another thread could add an arm between two reads.
        return snapshot, snapshot.probabilities()
    if hasattr(target, "iloc") and target.shape == log.rewards.shape and not _is_split(target):
        return None  # It is a pandas column of the log, so its index does not name arms.
    labels, values = split_labels("target", target, log.arms, source=arms)
    if labels is None:
        return None
    shares = [
        real_between(f"the probability of {arm!r}", share, 0, 1)
        for arm, share in zip(labels, values, strict=True)
    ]
    total = math.fsum(shares)
    if not _is_split(shares):
        raise ValueError(f"the target's probabilities must add up to 1, not {total:.7g}")
    return labels, np.array(shares) / total


def _is_split(shares: ArrayLike) -> bool:
    """Whether the shares add up to 1, allowing for their having been rounded."""
    numbers = float_column("target", shares)
    allowed = min(SHARE_ROUNDING * len(numbers), TOTAL_ROUNDING)
    return bool(abs(numbers.sum() - 1) <= allowed + 1e-9)


def _row_probabilities(target: object, rows: int) -> NDArray[np.float64]:
    try:
        probabilities = float_column("target", target, rows)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{error}. The target is a policy, a dict from arm to probability, "
            "or one probability for each row of the log"
        ) from None
    require(probabilities, Interval(0.0, 1.0), "target's probability", "between 0 and 1")
    return probabilities
