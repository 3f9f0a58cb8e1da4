"""The contexts of a log, as coded rows, and the model that predicts rewards from them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbandit.analysis.estimators import Terms
from cbandit.analysis.log import Log
from cbandit.analysis.support import FEW_ROWS
from cbandit.core.contextual import ContextualPolicy
from cbandit.core.inputs.features import Features
from cbandit.core.inputs.frames import features_of
from cbandit.policies.contextual import AutoLinear

BLOCK_CELLS = 1 << 18  # No table of rows by arms, or by features, is made larger than this.
CLEAR_ROWS = 20  # A column that varies in fewer rows could match a feature by chance.


class Contexts(NamedTuple):
    features: Features
    rows: NDArray[np.float64]  # a number for each feature: a category's index, or NaN if unknown
    categories: list[list[Any]]  # of each named feature; a number has none

    def name(self, feature: int) -> str:
        names = self.features.names
        return f"feature {names[feature] if names else feature!r}"

    def blocks(self, rows: NDArray[np.intp], n_arms: int) -> Iterator[NDArray[np.intp]]:
        """Split `rows` into pieces whose tables stay small."""
        size = max(BLOCK_CELLS // max(n_arms, self.features.n), 1)
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def take(self, block: NDArray[np.intp]) -> Any:
        """These rows as a table for a policy, since users' tables share no way of slicing."""
        rows = self.rows[block]
        if not any(self.categories):
            return rows
        return {
            name: np.array([*known, None], object)[np.nan_to_num(column, nan=-1).astype(int)]
            if known
            else column
            for name, known, column in zip(
                self.features.names or (), self.categories, rows.T, strict=True
            )
        }

    def warnings(self) -> tuple[str, ...]:
        """A feature that is mostly unknown was probably logged under other names than declared."""
        unknown = np.isnan(self.rows).mean(axis=0)
        if unknown.max(initial=0) <= 0.5:
            return ()
        worst = int(unknown.argmax())
        return (
            f"{self.name(worst)} is missing, or is a category that the policy does not declare, in "
            f"{100 * unknown[worst]:.3g}% of rows; they were given the average.",
        )


def checked_contexts(policy: object, contexts: Any, log: Log) -> Contexts:
    """Read the features that a contextual policy declares, or else every column."""
    if isinstance(policy, ContextualPolicy):
        features = policy._features
    else:
        features = Features("contexts", features_of(contexts))
    rows = features.read_many(contexts)
    if len(rows) != len(log.rewards):
        raise ValueError(f"contexts has {len(rows):,} rows, but the log has {len(log.rewards):,}")
    declaration = features.declaration
    kinds = () if isinstance(declaration, int) else declaration.values()
    return Contexts(features, rows, [[] if kind is float else kind for kind in kinds])


def refuse_outcomes(contexts: Contexts, log: Log, positions: NDArray[np.int32]) -> None:
    """Refuse the log's own columns as features. A model that saw them would bias the estimate."""
    outcomes: list[tuple[str, NDArray[Any], Callable[[Any, Any], bool]]] = [
        ("reward", log.rewards, np.array_equal),
        ("propensity", log.propensities, np.array_equal),
        ("arm", positions, _names_arms),
    ]
    for noun, outcome, repeats in outcomes:
        if np.count_nonzero(outcome != outcome[0]) < CLEAR_ROWS:
            continue
        for feature, column in enumerate(contexts.rows.T):
            if repeats(column[:FEW_ROWS], outcome[:FEW_ROWS]) and repeats(column, outcome):
                raise ValueError(
                    f"{contexts.name(feature)} repeats the log's {noun}; contexts must hold only "
                    "what was known before the arm was chosen"
                )


def _names_arms(column: NDArray[np.float64], positions: NDArray[np.int32]) -> bool:
    """Whether each arm always has the same value, and no other arm has it."""
    by_arm = np.full(positions.max() + 1, np.nan)
    by_arm[positions] = column
    values = by_arm[~np.isnan(by_arm)]
    return np.array_equal(by_arm[positions], column) and len(set(values.tolist())) == len(values)


class RewardModel:
    """Predicts each arm's reward, scaled to [0, 1], by AutoLinear's regression.

    It uses the attributes of a `target` that has them, and so holds as large a catalogue.
    """

    def __init__(self, contexts: Contexts, n_arms: int, target: object = None) -> None:
        settings = target.settings if isinstance(target, ContextualPolicy) else {}
        values = None
        if attributes := settings.get("attributes"):
            values = list(settings["attribute_values"].values())
            unknown = [None] * len(values[0])  # for the logged arms that the target lacks
            values += [unknown] * (n_arms - len(values))
        self.contexts = contexts
        self.regression = AutoLinear(
            n_arms,
            contexts.features.declaration,
            attributes=attributes,
            attribute_values=values,
            seed=0,
        )

    def learn(
        self, rows: NDArray[np.intp], positions: NDArray[np.int32], y: NDArray[np.float64]
    ) -> None:
        """Add those `rows` of the log whose arms and scaled rewards are given in full."""
        for block in self.contexts.blocks(rows, 1):
            self.regression.update_many(positions[block], y[block], self.contexts.take(block))

    def predict(self, block: NDArray[np.intp]) -> NDArray[np.float64]:
        """A table of rows by arms. A linear prediction may lie outside [0, 1]."""
        return self.regression.expected_many(self.contexts.take(block))


def target_probabilities(
    policy: ContextualPolicy, contexts: Contexts, block: NDArray[np.intp], n_arms: int
) -> NDArray[np.float64]:
    """A table of rows by arms. The policy's arms come first, and it never chooses the others."""
    table = policy.probabilities_many(contexts.take(block))
    return np.pad(table, ((0, 0), (0, n_arms - table.shape[1])))


def cross_fit(
    target: ContextualPolicy | NDArray[np.float64],
    contexts: Contexts,
    positions: NDArray[np.int32],
    n_arms: int,
    y: NDArray[np.float64],
    scale: NDArray[np.float64],
) -> tuple[Terms, NDArray[np.float64]]:
    """The doubly robust terms, with the even rows predicting the odd ones and the odd the even.

    `target` is a policy, or the probability that it gives to each arm. With the terms comes each
    arm's share of its choices over the whole log. A row's weight is that probability times `scale`.
    """
    rows = len(y)
    terms, totals = Terms.empty(rows), np.zeros(n_arms)
    for fold in 0, 1:
        model = RewardModel(contexts, n_arms, target)
        model.learn(np.arange(1 - fold, rows, 2), positions, y)
        for block in contexts.blocks(np.arange(fold, rows, 2), n_arms):
            q = model.predict(block).clip(0, 1)
            if isinstance(target, np.ndarray):
                shares = np.broadcast_to(target, q.shape)
            else:
                shares = target_probabilities(target, contexts, block, n_arms)
            shown = np.arange(len(block)), positions[block]
            w = shares[shown] * scale[block]
            terms.fill(block, np.einsum("ra,ra->r", shares, q), w, q[shown])
            totals += shares.sum(axis=0)
    return terms, totals / rows
