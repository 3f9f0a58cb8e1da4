# The largest mean among the visible arms, on [0, 1], for IMED and Maillard sampling.

from libc.math cimport INFINITY

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.mask cimport is_hidden
from cbandit.core.structures.running_max cimport (
    RunningMax,
    running_max_changed,
    running_max_start,
    running_max_value,
)
from cbandit.policies.numerics.divergence cimport capped_mean


cdef inline double visible_mean(Learner policy, Py_ssize_t arm) noexcept nogil:
    return -INFINITY if is_hidden(policy, arm) else capped_mean(&policy.stats, arm)


cdef inline int leading_refresh(Learner policy, RunningMax* best, double* column) except -1 nogil:
    cdef Py_ssize_t arm
    for arm in range(policy.stats.n_arms):
        column[arm] = visible_mean(policy, arm)
    return running_max_start(best, column, policy.stats.n_arms)


cdef inline void leading_touch(Learner policy, RunningMax* best, Py_ssize_t arm) noexcept nogil:
    best.values[arm] = visible_mean(policy, arm)
    running_max_changed(best, arm)


cdef inline double leading(RunningMax* best) noexcept nogil:
    return max(running_max_value(best), 0.0)
