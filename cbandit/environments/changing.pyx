"""Environments whose rewards depend on the round."""

cimport cython
from libc.stdint cimport int64_t

from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.inputs.checks cimport whole
from cbandit.core.inputs.labels cimport Labels
from cbandit.core.random.rng cimport Rng
from cbandit.environments.environment cimport Environment, check_new, matrix

import numpy as np

from cbandit.core.inputs.per_arm import split_table


@cython.final
cdef class Piecewise(Environment):
    """One environment after another. Regret is measured against the best arm of each round.

    Args:
        phases: Pairs of (rounds, environment). The last goes on for ever.

    Raises:
        TypeError: If a phase is not such a pair.
        ValueError: If there is no phase, or one has no constant means or different arms.

    Example:
        >>> cb.Piecewise([(300, cb.Bernoulli([0.7, 0.3])), (200, cb.Bernoulli([0.3, 0.5]))]).rounds
        500
    """

    cdef readonly tuple phases
    """The pairs of (rounds, environment), as a tuple in the order in which they are played."""

    def __init__(self, phases):
        cdef Environment environment
        cdef Labels labels = None
        checked = []
        for number, phase in enumerate(phases):
            try:
                rounds, environment = phase
            except (TypeError, ValueError):
                environment = None
            if environment is None:
                raise TypeError(f"phase {number} must be (rounds, environment), not {phase!r}")
            if environment.mean == NULL:
                raise ValueError(f"phase {number} needs constant means, unlike {environment!r}")
            if labels is None:
                labels = environment.labels
            elif environment.arms != labels.as_tuple():
                raise ValueError(f"phase {number} must have the first phase's arms, in their order")
            rounds = whole(f"the rounds of phase {number}", rounds, 1, 10 ** 15)
            checked.append((rounds, environment))
        if not checked:
            raise ValueError("Piecewise needs at least one phase")
        check_new(self)
        self.phases = tuple(checked)
        Environment.__init__(self, labels)

    @property
    def rounds(self):
        """The sum of the phases' rounds, which is the default horizon."""
        return sum([rounds for rounds, _ in self.phases])

    def _phases(self, horizon, duration=None):
        ends, end = [], 0
        for rounds, environment in self.phases:
            end += rounds
            if end >= horizon or len(ends) + 1 == len(self.phases):
                return [*ends, (horizon, environment)]
            ends.append((end, environment))

    def __reduce__(self):
        return Piecewise, (self.phases,)

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        """Only embedding code calls this. The simulator calls each phase's environment itself."""
        with gil:
            return (<Environment?>self._phases(t + 1).pop()[1]).reward(arm, t, rng)


@cython.final
cdef class RewardTable(Environment):
    """Every arm's reward in every round, fixed beforehand: an oblivious adversary.

    Regret is measured against the best fixed arm over the rounds so far.

    Args:
        rewards: A row for each round, or a mapping from label to column, such as a DataFrame.

    Raises:
        ValueError: If the table is empty or ragged, or a reward is not finite.

    Example:
        >>> table = cb.RewardTable({"red": [1, 0, 1], "blue": [0, 1, 0]})
        >>> table.arms, table.rounds
        (('red', 'blue'), 3)
    """

    cdef object table
    cdef const double* cells
    cdef int64_t n_rounds

    def __init__(self, rewards):
        labels, rewards = split_table("rewards", rewards)
        table = matrix("rewards needs a number for every round and arm", rewards)
        if labels is not None:
            table = np.ascontiguousarray(table.T)
        if not -1e100 <= table.min() <= table.max() <= 1e100:
            row, arm = np.argwhere(~(np.abs(table) <= 1e100))[0]
            label = int(arm) if labels is None else labels[arm]
            raise ValueError(
                f"row {row}, column {label!r}: a reward must be finite, not {table[row, arm]}"
            )
        check_new(self)
        self.table, self.cells, self.n_rounds = table, <double*>data_of(table), len(table)
        Environment.__init__(self, labels or table.shape[1])

    @property
    def rounds(self):
        """The number of rows, which is the default horizon and the longest one."""
        return self.n_rounds

    def _phases(self, horizon, duration=None):
        if horizon > self.n_rounds:
            raise ValueError(f"horizon is {horizon:,}, but the table has {self.n_rounds:,} rounds")
        return [(horizon, self)]

    def _best_totals(self, steps):
        array, best = np.zeros(self.n_arms), []
        cdef double* totals = <double*>data_of(array)
        cdef Py_ssize_t arm, n_arms = self.n_arms
        cdef int64_t step, t = 0
        for step in steps.tolist():
            while t < min(step, self.n_rounds):
                for arm in range(n_arms):
                    totals[arm] += self.cells[t * n_arms + arm]
                t += 1
            best.append(array[array.argmax()])
        return np.array(best)

    def __reduce__(self):
        table = self.table.copy()
        is_numbered = (<Labels>self.labels).names is None
        return RewardTable, (table if is_numbered else self._by_arm(table.T),)

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        if not 0 <= t < self.n_rounds:
            raise IndexError("the reward table has no such round")
        return self.cells[t * self.n_arms + arm]
