"""Maillard sampling."""

from cbandit.core.native.vector cimport kernels
from cbandit.core.state.decay cimport unscaled
from cbandit.policies.numerics.divergence cimport (
    best_capped_mean,
    capped_mean,
    kl_up_to,
    selection_lowers_mean,
)
from cbandit.policies.shortcuts.rejection cimport RejectionPolicy


cdef class Maillard(RejectionPolicy):
    """Plays each arm once, and then draws in proportion to exp(-n kl(mean, best mean)).

    Its regret is close to Thompson sampling's, and its propensities have a closed form.

    Args:
        arms, seed, min_probability, salt, reward_range, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.Maillard(["a", "b"])
        >>> policy.update_many(["a", "b"], [0.5, 0])
        >>> policy.probabilities().round(2).tolist()
        [0.67, 0.33]
    """

    def __init__(self, arms, *, seed=None, min_probability=0.0, salt=None, reward_range=(0.0, 1.0),
                 half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, reward_range, discount, half_life)
        self.traits.trial_pulls, self.traits.heeds_pending = 1, True

    cdef double exponent(self, Py_ssize_t arm, double best) noexcept nogil:
        cdef double count = unscaled(&self.stats, self.stats.count[arm])
        return -count * kl_up_to(capped_mean(&self.stats, arm), best) if count else 0.0

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double best = best_capped_mean(&self.stats, arms, n)
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = Maillard.exponent(self, arms[i], best)
        kernels().exp(out, n)
        return 0

    cdef bint selection_matters(self, Py_ssize_t arm) noexcept nogil:
        return selection_lowers_mean(&self.stats, arm)
