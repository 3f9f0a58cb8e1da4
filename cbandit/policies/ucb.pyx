"""UCB: optimism in the face of uncertainty, with Hoeffding's bound."""

from libc.math cimport log, sqrt

from cbandit.core.inputs.checks cimport positive
from cbandit.core.state.decay cimport elapsed, pulls_exposed
from cbandit.core.state.stats cimport unit_mean
from cbandit.policies.shortcuts.ucb_lines cimport UCBLines


cdef class UCB(UCBLines):
    """Plays each arm once, and then the largest mean + sqrt(alpha ln t / (2 n)).

    Pending selections count in n and t.

    Args:
        alpha: How much it explores. The default of 4 is UCB1, and the bounds need more than 2.
        horizon: A number of rounds T, if ln T is to take the place of ln t.
        arms, seed, min_probability, salt, reward_range, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.UCB(["a", "b"], alpha=1.0)
        >>> policy.update_many(["a", "b"], [1, 0])
        >>> policy.select()
        'a'
    """

    cdef double alpha

    def __init__(self, arms, alpha=4.0, horizon=None, *, seed=None, min_probability=0.0, salt=None,
                 reward_range=(0.0, 1.0), half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, reward_range, discount, half_life)
        self.set_horizon(horizon)
        self.alpha = positive("alpha", alpha)
        self.traits.trial_pulls, self.traits.heeds_pending = 1, True

    cdef double common_term(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return 0.5 * self.alpha * log(self.horizon or max(elapsed(&self.stats), 1.0))

    cdef double index(self, Py_ssize_t arm, double common_term) noexcept nogil:
        return unit_mean(&self.stats, arm) + sqrt(common_term / pulls_exposed(&self.stats, arm))

    def indices(self):
        """Each arm's upper confidence bound, with rewards scaled to [0, 1]; inf if untried.

        Example:
            >>> policy = cb.UCB(2)
            >>> policy.update(0, 0.5)
            >>> policy.indices().tolist()
            [0.5, inf]
        """
        return self.index_array()

    cdef dict parameters(self):
        return {"alpha": self.alpha, "horizon": int(self.horizon) or None}
