# Among the first rows, no range is known yet by which to judge a value. So they are also kept as
# they came, and judged together. A value that is in doubt is kept out of the sums, which are
# rebuilt when that changes. On sound data they so come to hold every row exactly.

from cbandit.core.state.schema cimport Schema
from cbandit.policies.contextual.moments cimport MomentPolicy

cdef enum:
    EARLY_ROWS = 50  # One double has a bit for each.

ctypedef struct EarlyRows:
    double n  # It is EARLY_ROWS once the sums hold any row that is not kept here.
    double* rows  # Each is its weight, reward and coded context; and that again if it is fresh.
    double* of_arm  # For each arm, the sum of 2^i over its rows i.
    double had_doubt


cdef int declare_early(MomentPolicy policy, EarlyRows* early, Schema schema) except -1
# Keep a row of the policy's context. Returns True if it has rebuilt the sums, with this row.
cdef bint keep_early(
    MomentPolicy policy, EarlyRows* early, Py_ssize_t arm, double reward, double weight, bint fresh
) noexcept nogil
cdef void fade_early(MomentPolicy policy, EarlyRows* early, double factor) noexcept nogil
cdef void empty_early(MomentPolicy policy, EarlyRows* early, bint reopen) noexcept nogil


cdef inline bint is_early(MomentPolicy policy, const EarlyRows* early) noexcept nogil:
    return early.n < <double>EARLY_ROWS and policy.is_robust
