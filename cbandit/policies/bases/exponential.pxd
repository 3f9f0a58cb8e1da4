from libc.math cimport exp, log

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.structures.sumtree cimport sumtree_total
from cbandit.policies.bases.losses cimport LossPolicy, total_loss


# Draws arms in proportion to exp(-rate L), for their cumulative losses L.
cdef class ExponentialPolicy(LossPolicy):
    cdef double learning_rate  # As given, or 0.
    cdef double rate, base

    cdef int set_rate(self, horizon, learning_rate) except -1


cdef inline double log_arms(ExponentialPolicy policy) noexcept nogil:
    return log(<double>max(policy.stats.n_arms, 2))


cdef inline double exponential_weight(ExponentialPolicy policy, Py_ssize_t arm) noexcept nogil:
    return exp(policy.rate * (policy.base - total_loss(policy, arm)))


cdef inline int keep_in_range(ExponentialPolicy policy) except -1 nogil:
    if unlikely(not 1e-100 < sumtree_total(&policy.tree) < 1e100):
        policy.base = policy.least_loss(NULL, policy.stats.n_arms)
        policy.refresh()
    return 0
