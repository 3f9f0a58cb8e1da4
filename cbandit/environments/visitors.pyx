"""The compiled side of the contextual environments: who comes in each round, and what arms pay."""

cimport cython
from libc.math cimport ceil, exp, sqrt
from libc.string cimport memset

from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.native.intrinsics cimport multiply_high
from cbandit.core.random.rng cimport Rng, rng_below, rng_seed_stream
from cbandit.core.random.samplers cimport normal
from cbandit.core.random.splitmix cimport splitmix64
from cbandit.environments.environment cimport flip

import numpy as np

cdef enum:
    PADDING = 8  # Doubles on each side of a run's own numbers, so threads share no cache line.
    FEISTEL_ROUNDS = 8
    LEAST_SIDE = 8  # With smaller halves, that many rounds would leave some orders more likely.


cdef object scratch(Py_ssize_t n):
    return np.zeros(n + 2 * PADDING)[PADDING:]


def _restore(cls, arms):
    environment = ContextualEnvironment.__new__(cls)
    Environment.__init__(environment, arms)
    return environment


cdef class ContextualEnvironment(Environment):
    """The base of the built-in environments in which each round has a context."""

    def __reduce__(self):
        return _restore, (type(self), self.arms), self.__dict__

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        """Only embedding code calls this. The simulator plays against `_visitors`."""
        raise TypeError("a reward here depends on a context, which only simulate and compare draw")


cdef class Visitors(Environment):
    cdef int set_up(self, Py_ssize_t n_arms, object sd, tuple arguments) except -1:
        """Without an `sd`, rewards are 1 or 0. The `arguments` make a copy."""
        Environment.__init__(self, n_arms)
        self.flips, self.sd, self.arguments = sd is None, sd or 0.0, arguments
        self.expected_array = scratch(n_arms)
        self.expected = <double*>data_of(self.expected_array)
        return 0

    def __reduce__(self):
        return type(self), self.arguments

    cdef void arrive(self, uint64_t key, int64_t t) noexcept nogil:
        pass

    cdef void appraise(self) noexcept nogil:
        pass

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        if self.flips:
            return flip(rng, self.expected[arm])
        return self.expected[arm] + self.sd * normal(rng)


@cython.final
cdef class ShuffledRows(Visitors):
    """Coded `rows` in an order that the key decides. `answers` has the arm that pays for each."""

    cdef const double[:, ::1] rows
    cdef const Py_ssize_t[::1] answers
    cdef uint64_t side, row

    def __init__(self, n_arms, rows, answers):
        if not (len(rows) == len(answers) and 0 <= answers.min() <= answers.max() < n_arms):
            raise ValueError("each row needs an answer among the arms")
        self.set_up(n_arms, None, (n_arms, rows, answers))
        self.rows, self.answers = rows, answers
        self.n_features, self.round_cost = rows.shape[1], n_arms
        self.side = max(<uint64_t>ceil(sqrt(<double>len(rows))), <uint64_t>LEAST_SIDE)

    cdef void arrive(self, uint64_t key, int64_t t) noexcept nogil:
        """A Feistel network permutes the numbers below side^2, each written as two digits. Applying
        it until the number is a row permutes the rows (Black and Rogaway's cycle walking)."""
        cdef uint64_t n_rows = self.answers.shape[0], side = self.side, row = t % n_rows
        cdef uint64_t high, low
        cdef int64_t step
        while True:
            high, low = row // side, row % side
            for step in range(FEISTEL_ROUNDS):
                high += multiply_high(splitmix64(key + (step << 32) + low), side)
                high, low = low, high - side if high >= side else high
            row = high * side + low
            if row < n_rows:
                break
        self.row = row
        if self.n_features:
            self.context = &self.rows[row, 0]

    cdef void appraise(self) noexcept nogil:
        memset(self.expected, 0, self.n_arms * sizeof(double))
        self.expected[self.answers[self.row]] = 1.0


@cython.final
cdef class DrawnVisitors(Visitors):
    """Independent features: standard normal numbers, and equally likely categories.

    `sizes` has each feature's number of categories, or 0 for a number. A number is one term, and so
    is each category. `effects` has a row of arms for each term, and then the intercepts. Without an
    `sd`, their sum is the log-odds. The policy sees the features listed in `shown`, and knows a
    category by its term's entry in `codes`.
    """

    cdef const Py_ssize_t[::1] sizes, shown
    cdef const double[:, ::1] effects
    cdef const double[::1] codes
    cdef double[::1] values, coded  # As the world has them, and as the policy does.
    cdef Py_ssize_t[::1] terms  # The one that each feature of this visitor falls under.

    def __init__(self, sizes, effects, sd, shown, codes):
        n_terms, n_arms = np.maximum(sizes, 1).sum(), effects.shape[1]
        is_shown_known = ((shown >= 0) & (shown < len(sizes))).all()
        if not (len(effects) - 1 == len(codes) == n_terms and is_shown_known):
            raise ValueError("the effects, codes and features do not match")
        self.set_up(n_arms, sd, (sizes, effects, sd, shown, codes))
        self.sizes, self.effects, self.shown, self.codes = sizes, effects, shown, codes
        self.values, self.coded = scratch(len(sizes)), scratch(len(shown))
        self.terms = np.zeros(len(sizes) + 2 * PADDING, np.intp)[PADDING:]
        self.context, self.n_features = &self.coded[0], len(shown)
        self.round_cost = (n_arms + 8) * (len(sizes) + 1)

    cdef void arrive(self, uint64_t key, int64_t t) noexcept nogil:
        cdef Py_ssize_t i, feature, first = 0
        cdef Rng rng
        rng_seed_stream(&rng, key, t)
        for i in range(self.sizes.shape[0]):
            if self.sizes[i]:
                self.terms[i] = first + <Py_ssize_t>rng_below(&rng, self.sizes[i])
                self.values[i] = 1.0
            else:
                self.terms[i], self.values[i] = first, normal(&rng)
            first += max(self.sizes[i], 1)
        for i in range(self.n_features):
            feature = self.shown[i]
            if self.sizes[feature]:
                self.coded[i] = self.codes[self.terms[feature]]
            else:
                self.coded[i] = self.values[feature]

    cdef void appraise(self) noexcept nogil:
        cdef Py_ssize_t i, arm, n_arms = self.n_arms
        cdef double* expected = self.expected
        cdef const double* effects = &self.effects[self.effects.shape[0] - 1, 0]
        cdef double value
        for arm in range(n_arms):
            expected[arm] = effects[arm]
        for i in range(self.sizes.shape[0]):
            effects, value = &self.effects[self.terms[i], 0], self.values[i]
            for arm in range(n_arms):
                expected[arm] += value * effects[arm]
        for arm in range(n_arms if self.flips else 0):
            expected[arm] = 1.0 / (1.0 + exp(-expected[arm]))
