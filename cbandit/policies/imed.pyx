"""IMED: indexed minimum empirical divergence."""

from libc.math cimport log

from cbandit.core.state.decay cimport pulls_exposed
from cbandit.policies.numerics.divergence cimport best_capped_mean, capped_mean, kl_up_to
from cbandit.policies.shortcuts.imed_duels cimport IMEDDuels


cdef class IMED(IMEDDuels):
    """Plays each arm once, and then the smallest n kl(mean, best mean) + ln n.

    Pending selections count in n.

    Args:
        arms, seed, min_probability, salt, reward_range, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.IMED(["a", "b"])
        >>> policy.update_many(["a", "b"], [1, 0])
        >>> policy.select()
        'a'
    """

    def __init__(self, arms, *, seed=None, min_probability=0.0, salt=None, reward_range=(0.0, 1.0),
                 half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, reward_range, discount, half_life)
        self.traits.trial_pulls, self.traits.heeds_pending = 1, True

    cdef double common_term(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return best_capped_mean(&self.stats, arms, n)

    cdef double index(self, Py_ssize_t arm, double best) noexcept nogil:
        """It is negated, since the base plays the largest."""
        cdef double pulls = pulls_exposed(&self.stats, arm)
        return -(pulls * kl_up_to(capped_mean(&self.stats, arm), best) + log(pulls))

    def indices(self):
        """Each arm's index, of which the smallest is played; -inf if untried.

        Example:
            >>> policy = cb.IMED(2)
            >>> policy.update(0, 0.5)
            >>> policy.indices().tolist()
            [0.0, -inf]
        """
        return -self.index_array()
