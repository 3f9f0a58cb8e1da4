"""Environments whose arms have fixed distributions.

Each takes the same random numbers in a round whichever arm is played, so that policies compared
on one seed see common random numbers.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from cbandit.core.inputs.arrays cimport data_of, float_column
from cbandit.core.inputs.checks cimport real
from cbandit.core.random.rng cimport Rng, rng_uniform
from cbandit.core.random.samplers cimport binomial, normal
from cbandit.environments.environment cimport Environment, check_new, flip, matrix

import numpy as np

from cbandit.core.inputs.per_arm import in_order, split_labels, split_rows


cdef int require(object valid, object labels, object values, str message) except -1:
    """Raise a ValueError that names the first arm that is not `valid`."""
    if not valid.all():
        arm = int(np.argmin(valid))
        raise ValueError(message.format(arm if labels is None else labels[arm], values[arm]))
    return 0


@cython.final
cdef class Bernoulli(Environment):
    """Rewards of 1 or 0, such as clicks.

    Args:
        means: Each arm's probability of a 1, as a sequence or a mapping from label to mean.

    Raises:
        ValueError: If a mean is not between 0 and 1.

    Example:
        >>> cb.Bernoulli({"red": 0.05, "blue": 0.02}).arms
        ('red', 'blue')
    """

    def __init__(self, means):
        labels, means = split_labels("means", means)
        means = float_column("means", means)
        require(
            (means >= 0) & (means <= 1), labels, means,
            "the mean of arm {!r} is {}, but a Bernoulli mean is between 0 and 1",
        )
        Environment.__init__(self, labels or len(means), means)
        self.flips = True

    def __reduce__(self):
        return Bernoulli, (self._by_arm(self.means),)

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        return flip(rng, self.mean[arm])

    cdef double total(self, Py_ssize_t arm, int64_t n, Rng* rng) except? -1e308 nogil:
        return <double>binomial(rng, n, self.mean[arm])


@cython.final
cdef class Gaussian(Environment):
    """Normal rewards. They are unbounded, so the policy must have no `reward_range`.

    Args:
        means: Each arm's mean, as a sequence or a mapping from label to mean.
        sd: The standard deviation: one number, or one for each arm.

    Raises:
        ValueError: If a value is not finite, or an `sd` is negative.

    Example:
        >>> cb.Gaussian([10, 12], sd=3).sd.tolist()
        [3.0, 3.0]
    """

    cdef object sd_array
    cdef const double* deviation

    def __init__(self, means, sd=1.0):
        source = means
        labels, means = split_labels("means", means)
        means = float_column("means", means)
        sd = in_order("sd", sd, labels or range(len(means)), source=source)
        if np.isscalar(sd) or getattr(sd, "ndim", 1) == 0:
            sd = np.full(len(means), real("sd", sd))
        sd = float_column("sd", sd, len(means)).copy()
        require(
            (sd >= 0) & (sd <= 1e90), labels, sd,
            "the sd of arm {!r} is {}, but it must be finite and not negative",
        )
        check_new(self)
        self.sd_array, self.deviation = sd, <double*>data_of(sd)
        Environment.__init__(self, labels or len(means), means)

    @property
    def sd(self):
        """Each arm's standard deviation."""
        return np.array(self.sd_array)

    def __reduce__(self):
        return Gaussian, (self._by_arm(self.means), self.sd_array.copy())

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        return self.mean[arm] + self.deviation[arm] * normal(rng)

    cdef double total(self, Py_ssize_t arm, int64_t n, Rng* rng) except? -1e308 nogil:
        return n * self.mean[arm] + sqrt(<double>n) * self.deviation[arm] * normal(rng)


@cython.final
cdef class Categorical(Environment):
    """Rewards from a list of values, such as star ratings.

    Args:
        values: The possible rewards.
        weights: A row for each arm, as a sequence or a mapping from label to row, with a weight for
            each value. Rows need not sum to 1, so counts will do.

    Raises:
        ValueError: If a number is not finite, or a row has the wrong length, has a negative weight
            or is all 0.

    Example:
        >>> cb.Categorical([1, 5], {"old": [1, 1], "new": [1, 3]}).means.tolist()
        [3.0, 4.0]
    """

    cdef object value_array, weight_array, cumulative_array
    cdef const double* values
    cdef const double* cumulative  # each row ends at exactly 1
    cdef Py_ssize_t n_values

    def __init__(self, values, weights):
        values = float_column("values", values).copy()
        if not (len(values) and (np.abs(values) <= 1e100).all()):
            raise ValueError(f"values must be one or more finite numbers, not {values}")
        labels, weights = split_rows("weights", weights)
        weights = matrix(f"weights needs a row of {len(values)} numbers for each arm", weights)
        if weights.shape[1] != len(values):
            raise ValueError(f"rows of weights have {weights.shape[1]} numbers, not {len(values)}")
        require(
            ((weights >= 0) & (weights <= 1e100)).all(axis=1) & weights.any(axis=1),
            labels, weights,
            "the weights of arm {!r} are {}, but they must be finite, not negative, and not all 0",
        )
        cumulative = weights.cumsum(axis=1)
        totals = cumulative[:, len(values) - 1]
        cumulative, means = cumulative / totals[:, None], (weights * values).sum(axis=1) / totals
        check_new(self)
        self.value_array, self.weight_array, self.cumulative_array = values, weights, cumulative
        self.values, self.cumulative = <double*>data_of(values), <double*>data_of(cumulative)
        self.n_values = len(values)
        Environment.__init__(self, labels or len(means), means)

    def __reduce__(self):
        return Categorical, (self.value_array.copy(), self._by_arm(self.weight_array.copy()))

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        cdef const double* row = self.cumulative + arm * self.n_values
        cdef double u = rng_uniform(rng)
        cdef Py_ssize_t half, first = 0, n = self.n_values
        while n > 1:  # This binary search finds the first entry above u.
            half = n // 2
            first += half * (row[first + half - 1] <= u)
            n -= half
        return self.values[first]

    cdef double total(self, Py_ssize_t arm, int64_t n, Rng* rng) except? -1e308 nogil:
        """Draw how often each value occurs: a binomial of the n rewards that are still left."""
        cdef const double* row = self.cumulative + arm * self.n_values
        cdef double below = 0.0, total = 0.0
        cdef int64_t count
        cdef Py_ssize_t i = 0
        while n > 0:
            count = n if row[i] >= 1 else binomial(rng, n, (row[i] - below) / (1.0 - below))
            total += count * self.values[i]
            n -= count
            below = row[i]
            i += 1
        return total
