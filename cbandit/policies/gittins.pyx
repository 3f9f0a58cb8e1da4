"""An approximate Gittins index, on a prior that it learns from the arms."""

from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.inputs.arrays cimport copy_to_array, data_of
from cbandit.core.inputs.checks cimport real_between
from cbandit.core.native.doubles cimport overwrite
from cbandit.core.state.schema cimport LOCAL, NON_NEGATIVE, SETTING, Schema
from cbandit.policies.numerics.gittins_bonus cimport exploration_level, upper_quantile
from cbandit.policies.shortcuts.cached_indices cimport CachedIndices

from cbandit.core.inputs.per_arm import numbers_in_order

cdef double LEAST_VALUE = 1e-50, MOST_VALUE = 1e50


cdef class Gittins(CachedIndices):
    """Plays the arm whose posterior mean, plus what a pull of it could teach, is largest.

    It explores only as much as a campaign many times as long as the one so far would repay, and
    expects of an arm what the others have shown. It is an approximation, with no regret proof.

    Args:
        values: What a success on each arm is worth, such as a price, in the order of the arms or by
            label. Rewards stay clicks, and the index is multiplied by the value.
        arms, seed, min_probability, salt, reward_range, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> ads = cb.Gittins(["a", "b"], values={"a": 0.4, "b": 2.0})
        >>> ads.add_totals(["a", "b"], counts=[1000, 1000], sums=[50, 20])
        >>> ads.select()
        'b'
    """

    cdef double* value
    cdef double has_values, usual_value

    def __init__(self, arms, values=None, *, seed=None, min_probability=0.0, salt=None,
                 reward_range=(0.0, 1.0), half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, reward_range, discount, half_life)
        self.traits.heeds_pending, self.fitted_arms = True, self.stats.n_arms
        self.traits.evidence = STATISTICS  # Its `learn` only keeps the schedule of fits.
        if values is not None:
            limits = LEAST_VALUE, MOST_VALUE
            values = numbers_in_order("values", values, self.arms, limits, source=arms)
            self.allow_values()
            overwrite(self.value, <double*>data_of(values), self.stats.n_arms)

    cdef double common_term(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        """The horizon. It doubles with a flood of pending selections, which no fit has counted."""
        cdef double fitted = self.fitted_pulls + 10.0 * max(self.fitted_arms, 1.0), rounds = fitted
        while 2.0 * rounds - fitted <= self.stats.n_pending:
            rounds *= 2.0
        return 25.0 * rounds

    cdef double index_given(
        self, Py_ssize_t arm, double pulls, double successes, double pending, double horizon
    ) noexcept nogil:
        """Besides the learned prior, each arm has up to half a success and half a failure.

        A cheap arm may make up for its value by its rate. So its prior has the usual successes in
        fewer pulls, which makes it worth as much as an arm of the usual value.
        """
        cdef double prior_pulls = self.prior_pulls * min(self.value[arm] / self.usual_value, 1.0)
        cdef double weight = pulls + prior_pulls + self.dispersion
        cdef double mean = successes + min(self.prior_pulls * self.prior_mean, prior_pulls)
        mean += 0.5 * self.dispersion
        cdef double per_pull = 1.0 / (weight + pending)
        cdef double budget = self.dispersion * exploration_level(horizon * per_pull) * per_pull
        return self.value[arm] * upper_quantile(min(mean / weight, 1.0), budget)

    cdef void fit(self) noexcept nogil:
        CachedIndices.fit(self)
        if self.has_values:
            self.usual_value = self.mean_by_successes(self.value)

    def indices(self):
        """Each arm's index, with rewards scaled to [0, 1], times its value.

        Example:
            >>> policy = cb.Gittins(2)
            >>> policy.add_totals([0, 1], counts=[100, 100], sums=[5, 10])
            >>> policy.indices().argmax().item()
            1
        """
        return self.index_array()

    cdef int allow_values(self) except -1:
        if self.stats.low != 0:
            raise ValueError("values multiply the rewards, so reward_range must start at 0")
        self.has_values = True
        return 0

    def _values(self):
        return copy_to_array(self.value, self.stats.n_arms) if self.has_values else None

    def _arm_settings(self):
        return {"values": self._values().tolist() if self.has_values else None}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.value, "value", SETTING | NON_NEGATIVE, 1.0)
        schema.scalar(&self.usual_value, "usual_value", LOCAL | NON_NEGATIVE, 1.0)
        schema.scalar(&self.has_values, "has_values", SETTING)
        return CachedIndices.declare(self, schema)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        if "value" in settings:
            self.value[arm] = real_between("value", settings.pop("value"), LEAST_VALUE, MOST_VALUE)
            self.allow_values()
        elif self.has_values:
            raise TypeError("the other arms have values, so give this one its value= too")
        return CachedIndices.admit(self, arm, settings)
