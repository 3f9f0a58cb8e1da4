"""Whether choosing by context would earn more than showing everyone the best arm.

The log is dealt into folds at random, and each fold is scored with what was learned from the folds
before it. Learning from all other folds would use more rows, but two folds would then share their
luck: where contexts are noise, that doubles the variance and leads to false claims of a gain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.analysis.arguments import ONLY_ZEROS, RANGE_REMEDY, checked_level, checked_range
from cbandit.analysis.contexts import RewardModel, checked_contexts, refuse_outcomes
from cbandit.analysis.estimators import Estimate, Terms, sums_of
from cbandit.analysis.log import checked_log
from cbandit.analysis.passes import locate
from cbandit.analysis.support import FEW_ROWS, is_overweight, judge_support

FOLDS = 10
UNSCORED_FOLDS = 2  # The first folds only teach.


@dataclass(frozen=True, kw_only=True)
class Personalising:
    """Doubly robust mean rewards of a personalised policy and of one arm, and their difference."""

    personalised: Estimate
    single: Estimate
    gain: Estimate
    best_arm: str | float  # as chosen for the last fold
    rows_scored: int
    level: float
    warnings: tuple[str, ...]
    trusted: bool  # False if the weights show the propensities to be wrong

    @property
    def pays(self) -> bool:
        return self.trusted and self.gain.low > 0

    def estimates(self) -> dict[str, Estimate]:
        return {"personalised": self.personalised, "best single arm": self.single}

    def to_dict(self) -> dict[str, Any]:
        plain = {k: v._asdict() if isinstance(v, Estimate) else v for k, v in vars(self).items()}
        return {"pays": self.pays} | plain


class ArmValues:
    """Each arm's mean reward over all visitors: its mean prediction plus its weighted residual."""

    def __init__(self, n_arms: int) -> None:
        self.rows, self.squares = 0, 0.0
        self.predictions, self.residuals, self.w, self.ww = np.zeros((4, n_arms))

    def add(
        self,
        q: NDArray[np.float64],
        shown: NDArray[np.int32],
        residuals: NDArray[np.float64],
        w: NDArray[np.float64],
    ) -> None:
        self.rows += len(q)
        self.squares += float(np.square(residuals).sum())
        self.predictions += q.sum(axis=0)
        for total, terms in (self.residuals, w * residuals), (self.w, w), (self.ww, w * w):
            total += np.bincount(shown, terms, len(total))

    def best(self) -> int:
        """The best by its value less a standard error, so that a few lucky rows do not decide."""
        errors = np.sqrt(self.squares / self.rows * self.ww)
        nothing = np.full(len(self.w), -np.inf)
        corrections = np.divide(self.residuals - errors, self.w, out=nothing, where=self.w > 0)
        return int((self.predictions / self.rows + corrections).argmax())


def judge_personalising(
    known: Sequence[str | float],
    arms: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    contexts: Any,
    *,
    level: float = 0.95,
    reward_range: tuple[float, float] | None = None,
) -> Personalising:
    """Compare the arm that is predicted best for each visitor with the best arm for all of them.

    `known` lists the logged arms. The other arguments are those of `evaluate`.
    """
    level, limits = checked_level(level), checked_range(reward_range, {})
    log = checked_log(arms, rewards, propensities, limits, RANGE_REMEDY)
    labels, positions = locate(known, log.arms)
    rows, n_arms, span = len(positions), len(labels), limits.high - limits.low
    if n_arms < 2 or rows < FEW_ROWS:
        raise ValueError(
            f"to tell whether personalising would pay, a log needs 2 arms and {FEW_ROWS} rows at "
            f"least; this one has {n_arms:,} and {rows:,}"
        )
    coded = checked_contexts(None, contexts, log)
    refuse_outcomes(coded, log, positions)
    y = (log.rewards - limits.low) / span

    folds = np.array_split(np.random.default_rng(0).permutation(rows), FOLDS)
    scored = np.concatenate(folds[UNSCORED_FOLDS:])
    personalised, single, blind = (Terms.empty(rows) for _ in range(3))
    model, values, best = RewardModel(coded, n_arms), ArmValues(n_arms), 0
    for number, fold in enumerate(folds):
        if number:
            best = values.best()
        for block in coded.blocks(fold, n_arms):
            q = model.predict(block)
            chosen = q.argmax(axis=1)
            q.clip(0, 1, out=q)
            each, shown, w = np.arange(len(block)), positions[block], 1 / log.propensities[block]
            shares = np.bincount(chosen, minlength=n_arms) / len(block)
            personalised.fill(block, q[each, chosen], w * (shown == chosen), q[each, shown])
            single.fill(block, q[:, best], w * (shown == best), q[each, shown])
            blind.fill(block, q @ shares, w * shares[shown], q[each, shown])
            values.add(q, shown, y[block] - q[each, shown], w)
        if number < FOLDS - 1:
            model.learn(fold, positions, y)

    y = y[scored]
    personalised, single, blind = (terms.take(scored) for terms in (personalised, single, blind))
    missing, warnings, trusted = _support("the personalised policy", personalised, y)
    single_missing, single_warnings, single_trusted = _support("the best single arm", single, y)
    gain = personalised.minus(single).mean(y, level)
    # Beating one arm may only show that the wrong arm was picked. `blind` shows each arm as often
    # as the personalised policy does, but to anyone, and only context can beat that.
    low = min(gain.low, personalised.minus(blind).mean(y, level).low)
    slack = missing + single_missing
    if reward_range is None and not log.rewards.any():
        single_warnings += (ONLY_ZEROS,)
    return Personalising(
        personalised=personalised.estimate(y, missing, level).scaled(limits),
        single=single.estimate(y, single_missing, level).scaled(limits),
        gain=Estimate(
            span * gain.value, span * max(low - slack, -1), span * min(gain.high + slack, 1)
        ),
        best_arm=labels[best],
        rows_scored=len(y),
        level=level,
        warnings=warnings + single_warnings,
        trusted=trusted and single_trusted,
    )


def _support(
    name: str, terms: Terms, y: NDArray[np.float64]
) -> tuple[float, tuple[str, ...], bool]:
    """The share of choices that the log does not cover, warnings, and whether weights are sane."""
    sums = sums_of(terms.slope, y)
    missing, warnings = judge_support(len(y), sums, (), np.ones(1), np.ones(1, bool))
    return (
        missing,
        tuple(f"for {name}, {text}" for text in warnings),
        not is_overweight(len(y), sums),
    )
