"""The base of exponential weights: Hedge sees the losses, and Exp3 estimates them.

Raw weights would underflow within thousands of rounds. The cumulative losses are the state, and
weights are taken relative to a base that moves up to the least loss when they grow too small.
"""

from cbandit.core.inputs.checks cimport positive
from cbandit.core.native.doubles cimport sum_of
from cbandit.core.state.schema cimport TUNING, Schema
from cbandit.core.structures.sumtree cimport sumtree_draw, sumtree_weights
from cbandit.policies.bases.weights cimport share_in_tree


cdef class ExponentialPolicy(LossPolicy):
    cdef int set_rate(self, horizon, learning_rate) except -1:
        if horizon is not None and learning_rate is not None:
            raise ValueError("give horizon or learning_rate, not both: the horizon sets the rate")
        self.set_horizon(horizon)
        if learning_rate is not None:
            self.learning_rate = positive("learning_rate", learning_rate)
        return 0

    cdef dict parameters(self):
        return {"horizon": int(self.horizon) or None, "learning_rate": self.learning_rate or None}

    cdef int declare(self, Schema schema) except -1:
        LossPolicy.declare(self, schema)
        return schema.scalar(&self.base, "base", TUNING)

    cdef double weight(self, Py_ssize_t arm) noexcept nogil:
        return exponential_weight(self, arm)

    cdef Py_ssize_t pick(self) except -1 nogil:
        keep_in_range(self)
        return sumtree_draw(&self.tree, &self.rng)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        keep_in_range(self)
        return share_in_tree(self, arm)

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
