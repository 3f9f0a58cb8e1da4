"""Joining the spreads of whole columns, for merging."""

from libc.math cimport fabs

from cbandit.core.inputs.arrays cimport data_of

import numpy as np

cdef double NO_COUNT = 1e-6  # Anything less is what rounding left of fractional counts.


cdef inline double signed_joining_adds(
    double count, double total, double other_count, double other_total
) noexcept:
    """t1^2/n1 + t2^2/n2 - (t1 + t2)^2/(n1 + n2), in forms that do not cancel.

    A negative count takes a sample away. Revisions alone have no count, and so no mean: their
    spread is taken about 0, and their term is left out.
    """
    if fabs(count) < fabs(other_count):
        count, total, other_count, other_total = other_count, other_total, count, total
    if fabs(count) < NO_COUNT:
        return 0.0
    if fabs(other_count) < NO_COUNT:
        return revising_adds(count, total, other_total, 0.0)
    if fabs(count + other_count) < NO_COUNT:
        return (total + other_total) * (total / count + other_total / other_count)
    return joining_adds(count, total / count, other_count, other_total / other_count)


def spread_between(*moments):
    """What joining adds to each arm's spread, given the count and total columns of two samples."""
    table = np.array(moments, np.float64).reshape(4, -1)
    cdef double* cells = <double*>data_of(table)
    cdef Py_ssize_t i, n = table.shape[1]
    for i in range(n):
        cells[i] = signed_joining_adds(cells[i], cells[n + i], cells[2 * n + i], cells[3 * n + i])
    return table[0]
