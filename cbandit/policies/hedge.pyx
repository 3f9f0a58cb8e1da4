"""Hedge: exponential weights with full information."""

from libc.math cimport INFINITY, exp, log, sqrt

from cbandit.core.engine.clock cimport checked_time
from cbandit.core.engine.caches cimport prepare
from cbandit.core.engine.contract cimport EVERY_ARM
from cbandit.core.engine.mask cimport scratch_weights
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.locking cimport lock_policy, unlock_policy
from cbandit.core.native.vector cimport kernels
from cbandit.core.serving cimport update_from_row
from cbandit.core.state.schema cimport LOCAL, Schema
from cbandit.core.state.stats cimport to_unit
from cbandit.core.structures.sumtree cimport sumtree_resize, sumtree_total, sumtree_weights
from cbandit.policies.bases.exponential cimport ExponentialPolicy, keep_in_range, log_arms
from cbandit.policies.bases.losses cimport total_loss


cdef class Hedge(ExponentialPolicy):
    """Draws in proportion to exp(-eta L), when every arm's loss is seen through update_all().

    By default eta tunes itself (AdaHedge).

    Args:
        horizon: A number of rounds T, for eta = sqrt(8 ln K / T).
        learning_rate: A fixed eta, in place of a horizon.
        arms, seed, min_probability, salt, reward_range: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> experts = cb.Hedge(["model", "average"], horizon=365)
    """

    cdef double gap  # AdaHedge's G: the sum of expected loss less mix loss.

    def __init__(self, arms, horizon=None, learning_rate=None, *, seed=None, min_probability=0.0,
                 salt=None, reward_range=(0.0, 1.0)):
        self.set_up(arms, seed, min_probability, salt, reward_range, NO_SUCH_KEYWORD, None)
        self.set_rate(horizon, learning_rate)
        self.traits.evidence = EVERY_ARM

    def update_all(self, rewards, *, at=None):
        """Learn from one round.

        Args:
            rewards: Every arm's, as a sequence in the order of `arms` or by label.
            at: As in update(). Hedge has no half-life, so it is only checked.

        Raises:
            ValueError: A reward is missing or outside reward_range.

        Example:
            >>> cb.Hedge(["model", "average"]).update_all({"model": 0.9, "average": 0.6})
        """
        lock_policy(self)
        try:
            checked_time(self, at)
            update_from_row(self, rewards)
        finally:
            unlock_policy(self)

    cdef int refresh_at(self, double t) except -1 nogil:
        if self.learning_rate:
            self.rate = self.learning_rate
        elif self.horizon:
            self.rate = sqrt(8.0 * log_arms(self) / self.horizon)
        else:  # G = 0 gives a rate so high that it follows the leader
            self.rate = log_arms(self) / max(self.gap, 1e-200)
        cdef Py_ssize_t arm, n = self.stats.n_arms
        sumtree_resize(&self.tree, n)
        cdef double* weights = sumtree_weights(&self.tree)
        cdef double base = self.least_loss(NULL, n)
        cdef Py_ssize_t padded = min((n + 3) & ~3, self.tree.width)  # whole vectors are quicker
        for arm in range(n):
            weights[arm] = max(total_loss(self, arm), base)  # a hidden arm's may be less
        for arm in range(n, padded):
            weights[arm] = INFINITY
        kernels().exp_sum(weights, padded, -self.rate, base, weights)
        self.base = base
        return self.build_tree()

    cdef int learn_all(self, const double* rewards) except -1 nogil:
        cdef Py_ssize_t arm, n = self.stats.n_arms
        cdef double* losses = scratch_weights(self)
        cdef bint adapts = not (self.learning_rate or self.horizon)
        if adapts:
            prepare(self)
            keep_in_range(self)  # top-k may have left the base at an arm far behind
        for arm in range(n):
            losses[arm] = 1.0 - to_unit(&self.stats, rewards[arm])
            self.loss[arm] += losses[arm]
        if adapts:
            self.gap += max(self.mixability_gap(losses), 0.0)
        return 0

    cdef double mixability_gap(self, double* losses) except? -1 nogil:
        """p.l + ln(sum of p exp(-eta l)) / eta, for the weights in the tree. Overwrites both."""
        cdef const double* weights = sumtree_weights(&self.tree)
        cdef double expected = 0.0, fraction = 0.0, mixed = 0.0, shift = 0.0
        cdef double base = self.base, total = sumtree_total(&self.tree)
        cdef Py_ssize_t arm, n = self.stats.n_arms
        for arm in range(n):
            expected += weights[arm] * losses[arm]
            fraction += losses[arm] * (1.0 - losses[arm])
        if fraction == 0 and self.rate < 10:  # every loss is 0 or 1
            mixed = total + expected * (exp(-self.rate) - 1.0)
        elif self.rate < 100:
            kernels().exp_sum(losses, n, -self.rate, 0.0, losses)
            for arm in range(n):
                mixed += weights[arm] * losses[arm]
        else:  # weights that have underflowed could matter: rebase on the new leader
            self.refresh()
            mixed, shift = sumtree_total(&self.tree), self.base - base
        return expected / total - shift + log(mixed / total) / self.rate

    cdef int declare(self, Schema schema) except -1:
        ExponentialPolicy.declare(self, schema)
        return schema.scalar(&self.gap, "gap", LOCAL)

    cdef int age(self, double factor) except -1:
        self.gap *= factor
        return ExponentialPolicy.age(self, factor)

    def _sharing_obstacle(self):
        if not (self.learning_rate or self.horizon):
            return "it tunes its rate by the order of rounds; give it a horizon or learning_rate"
