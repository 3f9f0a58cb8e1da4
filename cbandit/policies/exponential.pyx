"""Exponential weights, p proportional to exp(-eta L): Hedge sees L, and Exp3 estimates it.

Raw weights would underflow within thousands of rounds. The cumulative losses are the state, and
weights are taken relative to a base that moves up to the least loss when they grow too small.
"""

from libc.math cimport INFINITY, ceil, exp, floor, frexp, ldexp, log, sqrt

from cbandit.core.engine.contract cimport EVERY_ARM, grant_lease, is_hidden, scratch_weights
from cbandit.core.engine.lease cimport Lease, limit_rounds
from cbandit.core.engine.selecting cimport prepare
from cbandit.core.inputs.checks cimport flag, positive
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD, lock_policy, unlock_policy
from cbandit.core.native.doubles cimport sum_of
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.native.vector cimport kernels
from cbandit.core.serving cimport update_from_row
from cbandit.core.state.stats cimport to_unit
from cbandit.core.state.table cimport LOCAL, Schema
from cbandit.core.structures.sumtree cimport (
    sumtree_resize,
    sumtree_set,
    sumtree_total,
    sumtree_weights,
)
from cbandit.policies.bases.builtin cimport checked_horizon, set_up_bounded
from cbandit.policies.bases.weights cimport (
    LossPolicy,
    draw_and_note,
    importance_weighted,
    lease_of_weight,
    total_loss,
)


cdef class ExponentialPolicy(LossPolicy):
    cdef double horizon, learning_rate  # as given, or 0
    cdef double rate, base

    cdef int set_rate(self, object horizon, object learning_rate) except -1:
        if horizon is not None and learning_rate is not None:
            raise ValueError("give horizon or learning_rate, not both: the horizon sets the rate")
        self.horizon = checked_horizon(horizon)
        if learning_rate is not None:
            self.learning_rate = positive("learning_rate", learning_rate)
        return 0

    cdef dict parameters(self):
        return {"horizon": int(self.horizon) or None, "learning_rate": self.learning_rate or None}

    cdef int declare(self, Schema schema) except -1:
        LossPolicy.declare(self, schema)
        return schema.scalar(&self.base, "base", LOCAL)

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return exp(self.rate * (self.base - total_loss(self, arm)))

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm, n = self.stats.n_arms
        sumtree_resize(&self.tree, n)
        for arm in range(n):
            sumtree_weights(&self.tree)[arm] = ExponentialPolicy.weight(self, arm)
        return self.build_tree()

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        sumtree_set(
            &self.tree, arm, 0.0 if is_hidden(self, arm) else ExponentialPolicy.weight(self, arm)
        )

    cdef inline int keep_in_range(self) except -1 nogil:
        if unlikely(not 1e-100 < sumtree_total(&self.tree) < 1e100):
            self.base = self.least_loss(NULL, self.stats.n_arms)
            self.refresh()
        return 0

    cdef Py_ssize_t pick(self) except -1 nogil:
        self.keep_in_range()
        return draw_and_note(self)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        self.keep_in_range()
        return sumtree_weights(&self.tree)[arm] / sumtree_total(&self.tree)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef Py_ssize_t i
        cdef double least
        for i in range(n):
            out[i] = sumtree_weights(&self.tree)[arms[i]]
        if not 1e-100 < sum_of(out, n) < 1e100:
            least = self.least_loss(arms, n)
            for i in range(n):
                out[i] = exp(self.rate * (least - total_loss(self, arms[i])))
        return 0


cdef inline double log_arms(ExponentialPolicy policy) noexcept nogil:
    return log(<double>max(policy.stats.n_arms, 2))


cdef class Exp3(ExponentialPolicy):
    """Exponential weights on importance-weighted losses, for rewards that an adversary may set.

    The learning rate is sqrt(2 ln K / (K horizon)) with a horizon; with neither that nor
    learning_rate it falls like sqrt(ln K / (K t)). implicit=True is Exp3-IX, which has less
    variance. A late reward needs the propensity that choose() returned.
    """

    cdef bint implicit
    cdef double rate_from, rate_until  # rounds over which `rate` is known to hold

    def __init__(self, arms, horizon=None, learning_rate=None, implicit=False, *, seed=None,
                 min_probability=0.0, reward_range=(0.0, 1.0)):
        set_up_bounded(self, arms, seed, min_probability, reward_range, NO_SUCH_KEYWORD)
        self.traits.needs_propensity = self.traits.notes_chance = self.traits.learn_touches = True
        self.set_rate(horizon, learning_rate)
        self.implicit = flag("implicit", implicit)

    cdef dict parameters(self):
        return ExponentialPolicy.parameters(self) | {"implicit": self.implicit}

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

    cdef int refresh_at(self, double t) except -1 nogil:
        self.rate = self.rate_at(t, &self.rate_until)
        self.rate_from = t
        return ExponentialPolicy.refresh(self)

    cdef int refresh(self) except -1 nogil:
        return self.refresh_at(self.stats.rounds)

    cdef double least_propensity(self) noexcept nogil:
        """The rate that the latest round was played with."""
        cdef double until, t = max(self.stats.rounds - 1.0, 0.0)
        cdef bint current = not self.driver.stale and t >= self.rate_from
        return self.rate if current else self.rate_at(t, &until)

    cdef Py_ssize_t pick(self) except -1 nogil:
        """A full reward is no loss, and changes no weight. Lease an arm that mostly brings one."""
        self.keep_in_range()
        cdef Py_ssize_t arm = draw_and_note(self)
        cdef double mean = (self.stats.mean[arm] - self.stats.low) * self.stats.per_unit
        if unlikely(mean * self.driver.latest_propensity > 0.7) and not self.centred:
            lease_favourite(self, arm)
        return arm

    cdef double estimate(self, double loss, double propensity) noexcept nogil:
        if self.implicit:
            propensity += 0.5 * self.least_propensity()
        return importance_weighted(loss, propensity)

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        cdef double loss = 1.0 - to_unit(&self.stats, reward)
        if loss > 0 and not self.centred:
            if unlikely(self.driver.stale):
                self.refresh_at(self.stats.rounds - 1.0)
                self.driver.stale = False
            self.keep_in_range()
            self.check_plain(arm, propensity)
        if loss > 0 or self.centred:
            self.observed_loss += loss
            if self.centred:
                self.learn_centred(arm, loss, propensity)
            else:
                self.loss[arm] += Exp3.estimate(self, loss, propensity)
            if not self.driver.stale:
                sumtree_set(&self.tree, arm, ExponentialPolicy.weight(self, arm))
        if unlikely(self.stats.rounds >= self.rate_until):
            self.driver.stale = True
        return 0


cdef void lease_favourite(Exp3 self, Py_ssize_t arm) noexcept nogil:
    cdef double rounds = self.rate_until - self.stats.rounds - 1.0  # `learn` must see the last
    cdef Lease lease = lease_of_weight(self, arm)
    lease.least_reward = self.stats.high
    limit_rounds(&lease, &self.stats, rounds)
    if rounds >= 1:
        grant_lease(self, lease)


cdef class Hedge(ExponentialPolicy):
    """Exponential weights when every arm's reward is seen: call update_all() each round.

    The learning rate is sqrt(8 ln K / horizon) with a horizon; with neither that nor
    learning_rate it tunes itself (AdaHedge).
    """

    cdef double gap  # AdaHedge's G: the sum of expected loss less mix loss

    def __init__(self, arms, horizon=None, learning_rate=None, *, seed=None, min_probability=0.0,
                 reward_range=(0.0, 1.0)):
        set_up_bounded(self, arms, seed, min_probability, reward_range, NO_SUCH_KEYWORD)
        self.traits.evidence = EVERY_ARM
        self.set_rate(horizon, learning_rate)

    def update_all(self, rewards):
        """Learn one round's rewards: a sequence in the order of `arms`, or a mapping by label."""
        lock_policy(self)
        try:
            update_from_row(self, rewards)
        finally:
            unlock_policy(self)

    cdef int declare(self, Schema schema) except -1:
        ExponentialPolicy.declare(self, schema)
        return schema.scalar(&self.gap, "gap", LOCAL)

    cdef int refresh(self) except -1 nogil:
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

    cdef int age(self, double factor) except -1:
        self.gap *= factor
        return LossPolicy.age(self, factor)

    cdef int learn_all(self, const double* rewards) except -1 nogil:
        cdef Py_ssize_t arm, n = self.stats.n_arms
        cdef double* losses = scratch_weights(self)
        cdef bint adapts = not (self.learning_rate or self.horizon)
        if adapts:
            prepare(self)
            self.keep_in_range()  # top-k may have left the base at an arm far behind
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
