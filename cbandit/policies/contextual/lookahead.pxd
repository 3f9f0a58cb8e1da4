# A shortcut for batches. Reading the arms' triangles takes longer than the arithmetic on them, so
# each reading serves four contexts. The variances have the same bits as they would one by one.

from cbandit.core.native.triangle cimport row_start
from cbandit.core.native.vector cimport kernels
from cbandit.core.state.schema cimport CACHE, Schema
from cbandit.policies.contextual.columns cimport expand, to_scale
from cbandit.policies.contextual.regression cimport RidgePolicy

cdef enum:
    WORTH_READING_ONCE = 4096  # Cells of all the triangles. Fewer stay in the nearest cache.

ctypedef struct Lookahead:
    const double* contexts  # The batch's coded rows, or NULL outside one.
    Py_ssize_t n, row  # How many there are, and the one that was last seen.
    Py_ssize_t first  # The first of the four rows that `variances` are for, or -1.
    double* squares  # Their z z'.
    double* variances  # Four for each arm.


cdef inline bint can_look_ahead(RidgePolicy policy) noexcept nogil:
    return policy.visitor.all_numbers and policy.size > 8 and not policy.shares_model


cdef inline int declare_lookahead(RidgePolicy policy, Lookahead* ahead, Schema schema) except -1:
    if can_look_ahead(policy):
        schema.array(&ahead.squares, "squares_ahead", CACHE, 4 * row_start(policy.size))
        schema.vector(&ahead.variances, "variances_ahead", CACHE, 4)
    return 0


cdef inline bint take_variances(
    RidgePolicy policy, Lookahead* ahead, const Py_ssize_t* arms, Py_ssize_t n, double* out
) noexcept nogil:
    """Write those of the row last seen, or return False. All rows of a batch have the same arms."""
    cdef Py_ssize_t i, arm, first = ahead.row & -4, width = row_start(policy.size)
    if ahead.contexts == NULL or first + 4 > ahead.n or n * width < WORTH_READING_ONCE:
        return False
    if first != ahead.first:
        for i in range(4):
            expand(&policy.visitor, ahead.contexts + (first + i) * (policy.size - 1), policy.x)
            to_scale(&policy.visitor, policy.x, policy.z)
            kernels().square(policy.z, policy.size, ahead.squares + i * width)
        kernels().dots_by_four(policy.inverse, width, arms, n, ahead.squares, ahead.variances)
        ahead.first = first
    for arm in arms[:n]:
        out[arm] = ahead.variances[4 * arm + ahead.row - first]
    return True
