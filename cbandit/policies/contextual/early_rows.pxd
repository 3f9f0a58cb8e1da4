# A wild value among the first rows cannot be clipped when it comes, since no range is known yet. So
# those rows are also kept as they came, and the sums are rebuilt if one turns out to be wild.

from cbandit.core.state.schema cimport Schema
from cbandit.policies.contextual.moments cimport MomentPolicy

cdef enum:
    EARLY_ROWS = 50  # One double has a bit for each.

ctypedef struct EarlyRows:
    double n  # It is EARLY_ROWS once the sums hold any row that is not kept here.
    double* rows  # Each is its weight, its reward and its coded context.
    double* of_arm  # For each arm, the sum of 2^i over its rows i.
    double had_wild


cdef int declare_early(MomentPolicy policy, EarlyRows* early, Schema schema) except -1
# Keep a row of the policy's context. Returns True if it has rebuilt the sums, with this row.
cdef bint keep_early(
    MomentPolicy policy, EarlyRows* early, Py_ssize_t arm, double reward, double weight
) noexcept nogil
cdef void fade_early(MomentPolicy policy, EarlyRows* early, double factor) noexcept nogil
cdef void empty_early(MomentPolicy policy, EarlyRows* early, bint reopen) noexcept nogil


cdef inline bint is_early(MomentPolicy policy, const EarlyRows* early) noexcept nogil:
    return early.n < <double>EARLY_ROWS and policy.is_robust
