"""Exp3: exponential weights for exploration and exploitation."""

from libc.math cimport INFINITY, ceil, floor, frexp, ldexp, sqrt

from cbandit.core.engine.caches cimport is_stale, set_stale
from cbandit.core.inputs.checks cimport flag
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.stats cimport to_unit
from cbandit.core.structures.sumtree cimport sumtree_set
from cbandit.policies.bases.exponential cimport exponential_weight, keep_in_range, log_arms
from cbandit.policies.bases.losses cimport check_plain, importance_weighted, recall_weights
from cbandit.policies.shortcuts.favourite cimport LeasedFavourite


cdef class Exp3(LeasedFavourite):
    """Draws in proportion to exp(-eta L), for rewards that an adversary may set.

    L sums the arm's losses, each divided by its propensity. A late reward needs the propensity that
    choose() returned. By default eta falls like sqrt(ln K / (K t)).

    Args:
        horizon: A number of rounds T, for eta = sqrt(2 ln K / (K T)).
        learning_rate: A fixed eta, in place of a horizon.
        implicit: Whether eta / 2 is added to each propensity (Exp3-IX), for less variance.
        arms, seed, min_probability, salt, reward_range: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.Exp3(["a", "b"], horizon=1000)
        >>> arm, propensity = policy.choose()
        >>> policy.update(arm, 0.0, propensity)
    """

    cdef bint implicit
    cdef double rate_from, rate_until  # The rounds over which `rate` is known to hold.

    def __init__(self, arms, horizon=None, learning_rate=None, implicit=False, *, seed=None,
                 min_probability=0.0, salt=None, reward_range=(0.0, 1.0)):
        self.set_up(arms, seed, min_probability, salt, reward_range, NO_SUCH_KEYWORD, None)
        self.set_rate(horizon, learning_rate)
        self.implicit = flag("implicit", implicit)
        self.traits.needs_propensity = self.traits.learn_repairs = True

    cdef double rate_at(self, double t, double* until) noexcept nogil:
        """The anytime rate is that of the end of a stretch, K rounds or 1/16 of the time so far,
        so that recomputing every weight costs O(1) a round."""
        cdef double n_arms = <double>self.stats.n_arms
        cdef int exponent
        until[0] = INFINITY
        if self.learning_rate:
            return self.learning_rate
        if self.horizon:
            return sqrt(2.0 * log_arms(self) / (n_arms * self.horizon))
        cdef double fraction = frexp(floor(t / n_arms) + 1.0, &exponent)
        until[0] = n_arms * ldexp(ceil(32.0 * fraction), exponent - 5)
        return sqrt(log_arms(self) / (n_arms * until[0]))

    cdef double estimate(self, double loss, double propensity) noexcept nogil:
        if self.implicit:
            propensity += 0.5 * self.least_propensity()
        return importance_weighted(loss, propensity)

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        cdef double loss = 1.0 - to_unit(&self.stats, reward)
        if loss > 0 and not self.centred:
            recall_weights(self)
            keep_in_range(self)
            check_plain(self, arm, propensity)
        if loss > 0 or self.centred:
            self.observed_loss += loss
            if self.centred:
                self.learn_centred(arm, loss, propensity)
            else:
                self.loss[arm] += Exp3.estimate(self, loss, propensity)
            if not is_stale(self):
                sumtree_set(&self.tree, arm, exponential_weight(self, arm))
        if unlikely(self.stats.rounds >= self.rate_until):
            set_stale(self, True)
        return 0

    cdef int refresh_at(self, double t) except -1 nogil:
        self.rate, self.rate_from = self.rate_at(t, &self.rate_until), t
        return LeasedFavourite.refresh_at(self, t)

    cdef double rate_lasts(self) noexcept nogil:
        return self.rate_until - self.stats.rounds

    cdef double least_propensity(self) noexcept nogil:
        """The rate that the latest round was played with."""
        cdef double until, t = max(self.stats.rounds - 1.0, 0.0)
        cdef bint current = not is_stale(self) and t >= self.rate_from
        return self.rate if current else self.rate_at(t, &until)

    cdef dict parameters(self):
        return LeasedFavourite.parameters(self) | {"implicit": self.implicit}
