# min_probability. If each available arm i has a floor f_i, and these add up to F, then its chance
# p_i by the policy's rule becomes f_i + (1 - F) p_i.
#
# The floor is the same for every arm, or else a field. `arms` lists the n available arms, or is
# NULL for the n visible ones.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.state.schema cimport Schema


cdef int declare_floors(Learner policy, Schema schema) except -1
cdef int check_floors(double total, Py_ssize_t n_arms) except -1
cdef double sum_of_floors(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
# Draw an arm in proportion to its floor, given their total.
cdef Py_ssize_t draw_by_floor(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double total
) noexcept nogil


cdef inline double* floor_column(Learner policy) noexcept nogil:
    """Each arm's floor, or NULL if they all have traits.min_probability."""
    return engine_of(policy).floor


cdef inline double floor_total(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
    if floor_column(policy):
        return sum_of_floors(policy, arms, n)
    return n * policy.traits.min_probability


cdef inline double floored(
    Learner policy, Py_ssize_t arm, double total, double chance
) noexcept nogil:
    """Workers that add arms at the same time can take the total past 1. Floors then shrink."""
    if floor_column(policy):
        return floor_column(policy)[arm] / max(total, 1.0) + max(1.0 - total, 0.0) * chance
    return policy.traits.min_probability + max(1.0 - total, 0.0) * chance
