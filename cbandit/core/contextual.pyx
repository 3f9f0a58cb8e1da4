"""ContextualPolicy: selecting and learning with a context. Its methods check, lock and delegate."""

from libc.math cimport isnan

cimport cbandit.core.serving as serving
from cbandit.core.engine.caches cimport is_stale, prepare
from cbandit.core.engine.selecting cimport select_among
from cbandit.core.inputs.arrays cimport copy_to_array, data_of
from cbandit.core.inputs.checks cimport as_double, whole
from cbandit.core.inputs.features cimport Features
from cbandit.core.inputs.labels cimport MAX_ARMS, Labels, label_at
from cbandit.core.locking cimport lock_policy, reading, unlock_policy, writing
from cbandit.core.native.doubles cimport overwrite
from cbandit.core.native.pacing cimport Pacer, pace, start_pacer
from cbandit.core.state.schema cimport CACHE, LOCAL, NON_NEGATIVE, Schema

import numpy as np

cdef enum:
    LONG_REFIT = 1 << 14  # A round that costs this much has a refit worth releasing the GIL for.


cdef inline int look_at(ContextualPolicy self, object context) except -1:
    """Returns how many rows have a value missing, which is 0 or 1."""
    cdef int gaps = (<Features>self._features).read(context, self.context, -1)
    self.see(self.context)
    if is_stale(self) and self.round_cost() > LONG_REFIT:
        with nogil:
            prepare(self)
    return gaps


cdef inline void count_fallbacks(
    ContextualPolicy self, const double* contexts, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t row, feature, n = self.traits.n_features
    for row in range(rows):
        for feature in range(n):
            self.fallback_counts[feature] += 1.0 if isnan(contexts[row * n + feature]) else 0.0


cdef object select_one(ContextualPolicy self, context, among, key, double* propensity):
    cdef Py_ssize_t position
    lock_policy(self)
    try:
        gaps = look_at(self, context)
        if among is None and key is None:
            position = select_among(self, NULL, 0, propensity)
        else:
            position = serving.select_given(self, among, key, propensity)
        count_fallbacks(self, self.context, gaps)
        return label_at(<Labels>self.labels, position)
    finally:
        unlock_policy(self)


cdef object coded_rows(ContextualPolicy self, object contexts):
    if self._features is None:
        raise RuntimeError(f"{type(self).__name__}.__init__ must call that of its base class")
    return self._features.read_many(contexts)


cdef tuple select_rows(ContextualPolicy self, contexts, among, bint with_propensities):
    rows = coded_rows(self, contexts)
    with writing(self):
        self.foresee(<double*>data_of(rows), len(rows))
        try:
            result = serving.select_arrays(self, len(rows), among, rows, False, with_propensities)
        finally:
            self.foresee(NULL, 0)
        count_fallbacks(self, <double*>data_of(rows), len(rows))
    return result


cdef int expect_rows(
    ContextualPolicy self, const double* contexts, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Pacer pacer = start_pacer(self.round_cost())
    cdef Py_ssize_t row, arm
    cdef double base
    for row in range(n):
        pace(&pacer)
        self.see(contexts + row * self.traits.n_features)
        base = self.expect(out)
        for arm in range(self.stats.n_arms):
            out[arm] += base
        out += self.stats.n_arms
    return 0


cdef class ContextualPolicy(BasePolicy):
    """The base of the policies that choose by what is known about each request, such as AutoLinear.

    A context is a dict, or a sequence in the declared order. Contexts for a batch are a pandas,
    Polars or Arrow table, a dict of columns, a 2-D array or a list of contexts. Features match by
    name, and others are ignored. None, NaN and undeclared categories stand for the average, and are
    counted in `fallbacks`. A feature that is absent, or is infinite or text in place of a number,
    is a ValueError that names it. No method changes the policy when it raises.

    Raises:
        TypeError: It is only a base, and cannot be made.

    Example:
        >>> isinstance(cb.AutoLinear(["a", "b"], context={"age": float}), cb.ContextualPolicy)
        True
    """

    def __init__(self):
        raise TypeError(f"{type(self).__name__} is only a base: make a cbandit.AutoLinear")

    def select(self, context, among=None, *, key=None):
        """The arm to try for this context.

        Args:
            context: What is known about the request.
            among, key: As in Policy.select(), with the same errors.

        Example:
            >>> policy = cb.AutoLinear(["a", "b"], context={"age": float})
            >>> policy.select({"age": 31}, among=["b"])
            'b'
        """
        return select_one(self, context, among, key, NULL)

    def choose(self, context, among=None, *, key=None):
        """Choice(arm, propensity): select(), with its probability, for logs.

        Args:
            context, among, key: As in select(), with the same errors.

        Example:
            >>> cb.AutoLinear(["a", "b"], context={"age": float}).choose({"age": 31}).propensity
            0.5
        """
        cdef double propensity
        arm = select_one(self, context, among, key, &propensity)
        return serving.make_choice(arm, propensity)

    def select_many(self, contexts, among=None):
        """An array with a selection for each row.

        Args:
            contexts: A table.
            among: As in select(), for every row.

        Example:
            >>> cb.AutoLinear(3, context={"age": float}).select_many({"age": [31, 45]}).shape
            (2,)
        """
        return select_rows(self, contexts, among, False)[0]

    def choose_many(self, contexts, among=None):
        """An array with a selection for each row, and one of their propensities.

        Args:
            contexts, among: As in select_many(), with the same errors.

        Example:
            >>> arms, propensities = cb.AutoLinear(3, context=2).choose_many([[0, 1], [5, 2]])
        """
        return select_rows(self, contexts, among, True)

    def select_top(self, k, context, among=None):
        """A list of distinct arms for one context, each selected from those not yet in it.

        Args:
            k: How many. If fewer arms are available, that is a ValueError.
            context, among: As in select(), with the same errors.

        Example:
            >>> first, second = cb.AutoLinear(3, context={"age": float}).select_top(2, {"age": 31})
        """
        cdef Py_ssize_t draws = whole("k", k, 0, MAX_ARMS)
        with writing(self):
            gaps = look_at(self, context)
            arms = serving.select_arrays(self, draws, among, None, True, False)[0]
            count_fallbacks(self, self.context, gaps)
        return arms

    def choose_top(self, k, context, among=None):
        """A list of distinct Choices. Each propensity is conditional on the earlier picks.

        Args:
            k, context, among: As in select_top(), with the same errors.

        Example:
            >>> [choice.propensity for choice in cb.AutoLinear(2, context=1).choose_top(2, [31])]
            [0.5, 1.0]
        """
        cdef Py_ssize_t draws = whole("k", k, 0, MAX_ARMS)
        with writing(self):
            gaps = look_at(self, context)
            choices = serving.choose_top(self, draws, among)
            count_fallbacks(self, self.context, gaps)
        return choices

    def probabilities(self, context, among=None):
        """The distribution of a selection for this context, in the order of `arms`.

        Args:
            context, among: As in select(), with the same errors.

        Example:
            >>> cb.AutoLinear(3, context=1).probabilities([31], among=[0, 2]).tolist()
            [0.5, 0.0, 0.5]
        """
        with writing(self):
            look_at(self, context)
            return serving.probability_array(self, among, None)

    def probabilities_many(self, contexts, among=None):
        """probabilities() for each row, as an array of rows by arms.

        Args:
            contexts, among: As in select_many(), with the same errors.

        Example:
            >>> cb.AutoLinear(3, context=1).probabilities_many([[31], [45]]).shape
            (2, 3)
        """
        rows = coded_rows(self, contexts)
        with writing(self):
            self.foresee(<double*>data_of(rows), len(rows))
            try:
                return serving.probability_array(self, among, rows)
            finally:
                self.foresee(NULL, 0)

    def expected(self, context):
        """Each arm's predicted reward for this context, in the order of `arms`.

        Args:
            context: As in select(), with the same errors.

        Example:
            >>> policy = cb.AutoLinear(["a", "b"], context={"age": float})
            >>> policy.update_many(["a", "b"] * 50, [0, 1] * 50, {"age": range(100)})
            >>> policy.expected({"age": 31}).round(1).tolist()
            [0.0, 1.0]
        """
        with writing(self):
            look_at(self, context)
            array = np.empty(self.stats.n_arms)
            expect_rows(self, self.context, 1, <double*>data_of(array))
        return array

    def expected_many(self, contexts):
        """expected() for each row, as an array of rows by arms.

        Args:
            contexts: As in select_many(), with the same errors.

        Example:
            >>> cb.AutoLinear(3, context=1).expected_many([[31], [45]]).shape
            (2, 3)
        """
        rows = coded_rows(self, contexts)
        cdef const double* cells = <double*>data_of(rows)
        cdef Py_ssize_t n = len(rows)
        cdef double* out
        with writing(self):
            array = np.empty((n, self.stats.n_arms))
            out = <double*>data_of(array)
            with nogil:
                expect_rows(self, cells, n, out)
        return array

    def update(self, arm, reward, context, propensity=None, *, at=None):
        """Learn from one reward, at any time and in any order.

        Args:
            arm, reward, at: As in Policy.update(), with the same errors.
            context: The one that the arm was selected for.
            propensity: The one that choose() gave. It is checked, but no linear model needs it.

        Example:
            >>> policy, visitor = cb.AutoLinear(["a", "b"], context={"age": float}), {"age": 31}
            >>> policy.update(policy.select(visitor), 1.0, visitor)
        """
        cdef double value = as_double("reward", reward)
        cdef double chance = serving.given_propensity(propensity)
        lock_policy(self)
        try:
            gaps = look_at(self, context)
            serving.update_one(self, arm, value, chance, at)
            count_fallbacks(self, self.context, gaps)
        finally:
            unlock_policy(self)

    def update_many(self, arms, rewards, contexts, propensities=None, *, at=None):
        """update() for each row. If a row is bad, the error names it and nothing changes.

        Args:
            arms, rewards, propensities, at: As in Policy.update_many().
            contexts: A table with as many rows.

        Example:
            >>> policy = cb.AutoLinear(["a", "b"], context={"age": float})
            >>> policy.update_many(["a", "b"], [1, 0], {"age": [31, 45]})
        """
        rows = coded_rows(self, contexts)
        with writing(self):
            self.plan_batch(len(rows))
            try:
                serving.update_from_arrays(self, arms, rewards, propensities, at, rows)
            finally:
                self.plan_batch(0)
            count_fallbacks(self, <double*>data_of(rows), len(rows))

    def revise(self, arm, old, new, context, propensity=None, *, at=None):
        """Change a recorded reward without adding a pull: record 0 now, and revise on the click.

        Args:
            arm, old, new, propensity, at: As in Policy.revise(), with the same errors.
            context: The one that was recorded with the old reward.

        Example:
            >>> policy, visitor = cb.AutoLinear(["a", "b"], context={"age": float}), {"age": 31}
            >>> policy.update("a", 0.0, visitor)
            >>> policy.revise("a", 0.0, 1.0, visitor)
        """
        cdef double before = as_double("old", old), after = as_double("new", new)
        cdef double chance = serving.given_propensity(propensity)
        with writing(self):
            look_at(self, context)
            serving.revise_one(self, arm, before, after, chance, at)

    @property
    def fallbacks(self):
        """{feature: how often the average stood in for it in this worker's calls}.

        An attribute counts once for each arm that lacks it. Counts of 0 are left out.
        """
        with reading(self):
            return {name: round(count) for name, count in self._fallbacks().items() if count}

    def _fallbacks(self):
        counts = copy_to_array(self.fallback_counts, self.traits.n_features).tolist()
        return dict(zip(self._features.names or range(len(counts)), counts))

    def _seen(self):
        """The coded row that was last seen."""
        return copy_to_array(self.context, self.traits.n_features)

    cdef int declare(self, Schema schema) except -1:
        cdef Py_ssize_t n = max(self.traits.n_features, 1)
        schema.array(&self.context, "context", CACHE, n)
        return schema.array(&self.fallback_counts, "fallbacks", LOCAL | NON_NEGATIVE, n)

    cdef void see(self, const double* context) noexcept nogil:
        if context != self.context:
            overwrite(self.context, context, self.traits.n_features)

    cdef int see_checked(self, const double* context) except -1 nogil:
        count_fallbacks(self, context, (<Features>self._features).check(context, -1))
        self.see(context)
        return 0

    cdef double expect(self, double* out) except? -1 nogil:
        raise NotImplementedError()

    cdef void plan_batch(self, Py_ssize_t rows) noexcept nogil:
        pass

    cdef void foresee(self, const double* contexts, Py_ssize_t n) noexcept nogil:
        pass
