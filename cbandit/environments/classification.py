"""A labelled table as a contextual bandit."""

from collections.abc import Mapping, Sized
from copy import deepcopy
from typing import Any

import numpy as np

from cbandit.core.inputs.arrays import column
from cbandit.core.inputs.features import Features
from cbandit.core.inputs.float_labels import cells_of
from cbandit.core.inputs.frames import features_of
from cbandit.core.inputs.labels import checked_label
from cbandit.environments.environment import Environment
from cbandit.environments.visitors import ContextualEnvironment, ShuffledRows


class Classification(ContextualEnvironment):
    """A labelled table. Each round shows a row, and the arm that is its label pays 1.

    Each run meets the rows in its own random order, and none twice: a second visit would reward
    memorising. Regret is the number of wrong answers.

    Args:
        features: A pandas, Polars or Arrow table, a dict of columns, a list of dicts or a 2-D
            array. It is copied. A policy reads the columns that it declares, by name.
        labels: A string or number for each row, in the same order. The arms are the distinct
            labels, sorted. True and False count as 1 and 0.

    Raises:
        TypeError: If `features` is not a table, or `labels` is not a column.
        ValueError: If there are no rows, a label is missing, or the lengths differ.

    Example:
        >>> hours = np.arange(240) % 24
        >>> table = cb.Classification({"hour": hours}, np.where(hours < 12, "coffee", "tea"))
        >>> table.arms, table.rounds
        (('coffee', 'tea'), 240)
        >>> policy = cb.AutoLinear(table.arms, table.context)
        >>> bool(cb.simulate(policy, table, runs=5, seed=0).reward_per_round[-1] > 0.8)
        True
    """

    def __init__(self, features: Any, labels: Any) -> None:
        n_rows, cells = _count_rows(features), _read_labels(labels)
        if n_rows != len(cells):
            raise ValueError(f"features has {n_rows:,} rows, but labels has {len(cells):,}")
        if not cells:
            raise ValueError("Classification needs at least one row")
        arms = sorted(set(cells), key=lambda label: (isinstance(label, str), label))
        table = deepcopy(features)
        super().__init__(arms)
        positions = {label: position for position, label in enumerate(arms)}
        self._table, self._answers = table, np.array([positions[cell] for cell in cells], np.intp)

    @property
    def context(self) -> Any:
        """The declaration of every column, to give to a contextual policy.

        Example:
            >>> cb.Classification({"age": [31, 58]}, ["red", "blue"]).context
            {'age': <class 'float'>}
        """
        return features_of(self._table)

    @property
    def rounds(self) -> int:
        """The number of rows, which is the default horizon and the longest one."""
        return len(self._answers)

    def _phases(self, horizon: int, duration: float | None = None) -> list[tuple[int, Environment]]:
        if horizon > self.rounds:
            raise ValueError(
                f"horizon is {horizon:,}, but the table has {self.rounds:,} rows, and a second "
                "visit to a row would reward memorising: for more precision, raise runs"
            )
        return [(horizon, self)]

    def _visitors(self, features: Features | None) -> ShuffledRows:
        rows = np.empty((self.rounds, 0)) if features is None else features.read_many(self._table)
        return ShuffledRows(len(self.arms), rows, self._answers)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {len(self.arms):,} arms and {self.rounds:,} rows>"


def _count_rows(table: Any) -> int:
    if isinstance(table, Mapping):
        lengths = {name: _count_cells(name, cells) for name, cells in table.items()}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"features needs columns of one length, not {lengths}")
        return max(lengths.values())
    if isinstance(table, str | bytes) or not isinstance(table, Sized):
        raise TypeError(f"features must be a table or a 2-D array, not {table!r}")
    return len(table)


def _count_cells(name: Any, cells: Any) -> int:
    if isinstance(cells, str | bytes) or not isinstance(cells, Sized):
        raise TypeError(f"the column {name!r} of features must be a list or array, not {cells!r}")
    return len(cells)


def _read_labels(labels: Any) -> list[Any]:
    cells = column("labels", labels)
    if isinstance(cells, np.ndarray):
        cells = cells_of(cells) if cells.dtype.kind == "f" else cells.tolist()
    return [cell if type(cell) is str else _read_label(row, cell) for row, cell in enumerate(cells)]


def _read_label(row: int, cell: Any) -> Any:
    try:
        return int(cell) if isinstance(cell, bool | np.bool) else checked_label(cell)
    except (TypeError, ValueError) as error:
        raise ValueError(f"row {row} of labels is missing or unusable: {error}") from None
