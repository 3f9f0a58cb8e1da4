"""Fixed: a split that does not learn. The A/B test, the holdout, the baseline."""

from cbandit.core.inputs.arrays cimport copy_to_array, data_of
from cbandit.core.inputs.checks cimport real_between
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.native.doubles cimport overwrite, sum_of
from cbandit.core.state.schema cimport NON_NEGATIVE, SETTING, Schema
from cbandit.policies.shortcuts.even_split cimport EvenSplit

from cbandit.core.inputs.per_arm import numbers_in_order


cdef class Fixed(EvenSplit):
    """Plays each arm in proportion to its weight. It keeps statistics but does not act on them.

    An arm of weight 0 is played only when nothing else is available.

    Args:
        weights: A sequence in the order of the arms, or a mapping by label; by default all equal.
        arms, seed, min_probability, salt: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> cb.Fixed(["old", "new"], {"new": 1, "old": 3}).probabilities().tolist()
        [0.75, 0.25]
    """

    cdef double* share

    def __init__(self, arms, weights=None, *, seed=None, min_probability=0.0, salt=None):
        self.set_up(arms, seed, min_probability, salt, NO_SUCH_KEYWORD, NO_SUCH_KEYWORD, None)
        if weights is None:
            return
        weights = numbers_in_order("weights", weights, self.arms, (0, 1e100), source=arms)
        overwrite(self.share, <double*>data_of(weights), self.stats.n_arms)
        if not weights.any():
            raise ValueError("weights are all 0: at least one arm needs a positive weight")

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return self.share[arm]

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef Py_ssize_t i
        cdef double total = 0.0
        for i in range(n):
            total += self.share[arms[i]]
        for i in range(n):
            out[i] = self.share[arms[i]] if total > 0 else 1.0
        return 0

    def _arm_settings(self):
        weights = copy_to_array(self.share, self.stats.n_arms)
        return {"weights": None if (weights == 1).all() else weights.tolist()}

    cdef int declare(self, Schema schema) except -1:
        return schema.column(&self.share, "share", SETTING | NON_NEGATIVE, 1.0)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        """Without a weight of its own, a new arm takes the average."""
        if "weight" in settings:
            self.share[arm] = real_between("weight", settings.pop("weight"), 0, 1e100)
        else:
            self.share[arm] = sum_of(self.share, arm) / arm
        return EvenSplit.admit(self, arm, settings)
