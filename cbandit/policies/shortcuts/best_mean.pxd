# The largest mean among the available arms, on [0, 1], for IMED and Maillard sampling.

from libc.math cimport INFINITY

from cbandit.core.engine.contract cimport Learner, is_hidden
from cbandit.core.state.stats cimport capped_mean
from cbandit.core.structures.running_max cimport (
    RunningMax,
    running_max_changed,
    running_max_start,
    running_max_value,
)


cdef inline double visible_mean(Learner policy, Py_ssize_t arm) noexcept nogil:
    return -INFINITY if is_hidden(policy, arm) else capped_mean(&policy.stats, arm)


cdef inline int leading_refresh(Learner policy, RunningMax* peak, double* column) except -1 nogil:
    cdef Py_ssize_t arm
    for arm in range(policy.stats.n_arms):
        column[arm] = visible_mean(policy, arm)
    return running_max_start(peak, column, policy.stats.n_arms)


cdef inline void leading_touch(Learner policy, RunningMax* peak, Py_ssize_t arm) noexcept nogil:
    peak.values[arm] = visible_mean(policy, arm)
    running_max_changed(peak, arm)


cdef inline double leading_mean(
    Learner policy, RunningMax* peak, const Py_ssize_t* arms, Py_ssize_t n
) noexcept nogil:
    """Among these arms, or among all the visible ones if `arms` is NULL."""
    cdef double best = -INFINITY if arms else running_max_value(peak)
    cdef Py_ssize_t i
    for i in range(n):
        best = max(best, capped_mean(&policy.stats, arms[i]))
    return max(best, 0.0)
