"""KL-UCB: optimism in the face of uncertainty, with Chernoff's bound."""

from libc.math cimport log

from cbandit.core.inputs.checks cimport flag
from cbandit.core.state.decay cimport elapsed, pulls_exposed
from cbandit.policies.numerics.divergence cimport capped_mean
from cbandit.policies.numerics.kl_bound cimport kl_upper_bound
from cbandit.policies.shortcuts.kl_brackets cimport KLBrackets


cdef class KLUCB(KLBrackets):
    """Plays each arm once, and then the largest q with n kl(mean, q) <= ln t.

    Pending selections count in n and t.

    Args:
        plus: Whether ln(t / n) takes the place of ln t, which explores less.
        arms, seed, min_probability, salt, reward_range, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.KLUCB(["a", "b"], plus=True)
        >>> policy.update_many(["a", "b"], [1, 0])
        >>> policy.select()
        'a'
    """

    cdef bint plus

    def __init__(self, arms, plus=False, *, seed=None, min_probability=0.0, salt=None,
                 reward_range=(0.0, 1.0), half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, reward_range, discount, half_life)
        self.plus = flag("plus", plus)
        self.traits.trial_pulls, self.traits.heeds_pending = 1, True

    cdef double common_term(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return log(max(elapsed(&self.stats), 1.0))

    cdef double level(self, double log_t, double pulls) noexcept nogil:
        return log_t - log(pulls) if self.plus else log_t

    cdef double index(self, Py_ssize_t arm, double log_t) noexcept nogil:
        cdef double pulls = pulls_exposed(&self.stats, arm)
        cdef double budget = max(self.level(log_t, pulls), 0.0) / pulls
        return kl_upper_bound(capped_mean(&self.stats, arm), budget)

    def indices(self):
        """Each arm's upper confidence bound, with rewards scaled to [0, 1]; inf if untried.

        Example:
            >>> policy = cb.KLUCB(2)
            >>> policy.update(0, 0.5)
            >>> policy.indices().tolist()
            [0.5, inf]
        """
        return self.index_array()

    cdef dict parameters(self):
        return {"plus": self.plus}
