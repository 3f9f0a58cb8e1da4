"""The base of the adversarial policies, which weigh each arm by its cumulative loss.

The textbook estimate of a loss, l / p, suits plain play: one selection from all arms, then its
reward. With masks, top-k or late rewards it has two faults. An arm that is left out accrues no
loss, and so comes to look best; and one loss at a tiny p retires an arm. So from the first reward
that was not drawn from the current distribution, a policy uses the centred estimate
(l - b) / max(p, least), where the baseline b is the recent mean loss. Only differences between arms
matter, so this charges b to every arm that was left out, and its variance is far lower.
"""

from libc.math cimport INFINITY, sqrt

from cbandit.core.engine.mask cimport hidden_arms, is_hidden
from cbandit.core.engine.pending cimport count_latest
from cbandit.core.state.schema cimport LOCAL, SETTING, SUMMED, Schema
from cbandit.core.state.stats cimport to_unit


cdef class LossPolicy(WeightPolicy):
    def _level_arms(self, stored, arriving):
        """An arm from a worker that was behind, or had just started, begins level with the store's
        leader as add_arm() would have it, and not with a head start of every loss so far. Losses
        can drift below 0, so the later of two levels is the one further from 0."""
        least, handicap = (stored["loss"] + stored["handicap"]).min(), arriving["handicap"]
        handicap[abs(handicap) < abs(least)] = least

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.loss, "loss", SUMMED)
        schema.column(&self.handicap, "handicap", SETTING)
        schema.scalar(&self.centred, "centred", LOCAL)
        schema.scalar(&self.recent_loss, "recent_loss", LOCAL)
        schema.scalar(&self.baseline, "baseline", LOCAL)
        schema.scalar(&self.baseline_selections, "baseline_selections", LOCAL)
        return schema.scalar(&self.observed_loss, "observed_loss", SUMMED)

    cdef int refresh_at(self, double t) except -1 nogil:
        return WeightPolicy.refresh(self)

    cdef int refresh(self) except -1 nogil:
        return self.refresh_at(self.stats.rounds)

    cdef double least_loss(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        """The least total loss of these n arms; if `arms` is NULL, of the visible ones below n."""
        cdef double least = INFINITY
        cdef Py_ssize_t i
        if arms == NULL and hidden_arms(self) == NULL:
            for i in range(n):
                least = min(least, total_loss(self, i))
            return least
        for i in range(n):
            if arms or not is_hidden(self, i):
                least = min(least, total_loss(self, arms[i] if arms else i))
        return least

    cdef double estimate(self, double loss, double propensity) noexcept nogil:
        return importance_weighted(loss, propensity)

    cdef double least_propensity(self) noexcept nogil:
        return 0.0

    cdef void learn_centred(self, Py_ssize_t arm, double loss, double propensity) noexcept nogil:
        """The baseline moves only after a selection, so the order of a batch does not matter."""
        if self.baseline_selections != self.stats.selections:
            self.baseline, self.baseline_selections = self.recent_loss, self.stats.selections
        self.loss[arm] += (loss - self.baseline) / capped_propensity(self, propensity)
        self.recent_loss += (loss - self.recent_loss) / baseline_window(self)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        """A new arm starts level with the leader: it is tried at once, and must earn its place."""
        WeightPolicy.admit(self, arm, settings)
        self.handicap[arm] = self.least_loss(NULL, arm)
        return 0

    cdef int amend(self, Py_ssize_t arm, double old, double new, double propensity) except -1:
        cdef double change = to_unit(&self.stats, old) - to_unit(&self.stats, new)
        if self.centred:
            count_latest(self)  # The window must not depend on whether a read has counted it.
            self.loss[arm] += change / capped_propensity(self, propensity)
            self.recent_loss += change / baseline_window(self)
        else:
            self.loss[arm] += self.estimate(change, propensity)
        self.observed_loss += change
        return 0

    cdef int age(self, double factor) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.stats.n_arms):
            self.loss[arm] *= factor
            self.handicap[arm] *= factor
        return 0


cdef inline double capped_propensity(LossPolicy policy, double propensity) noexcept nogil:
    cdef double most = 0.1 / policy.stats.n_arms
    if propensity >= most:  # This spares working out the learning rate.
        return propensity
    return max(propensity, min(policy.least_propensity(), most))


cdef inline double baseline_window(LossPolicy policy) noexcept nogil:
    """How many rewards the baseline averages: sqrt(t), plus those still awaited. They may come
    sorted by arm, and a shorter window would then follow one arm's losses."""
    return sqrt(max(policy.stats.rounds, 1.0)) + policy.stats.n_pending
