"""Deciding which values to trust. See ranges.pxd for the rules."""

from libc.math cimport fabs, sqrt

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.schema cimport HIGHEST, LOCAL, LOWEST
from cbandit.policies.contextual.columns cimport LARGEST, is_known, storable, width_of

REACH = 10.0
cdef double STRIKES = 8.0
cdef double WEAR = 0.125  # What a value inside the range takes from the strikes.


cdef int declare_ranges(Ranges* ranges, Py_ssize_t n, Schema schema) except -1:
    schema.array(&ranges.least, "context_least", LOWEST, n, LARGEST)
    schema.array(&ranges.greatest, "context_greatest", HIGHEST, n, -LARGEST)
    schema.array(&ranges.least_seen, "context_least_seen", LOWEST, n, LARGEST)
    schema.array(&ranges.greatest_seen, "context_greatest_seen", HIGHEST, n, -LARGEST)
    schema.array(&ranges.lacking, "context_lacking", LOCAL, n)
    schema.array(&ranges.gathered, "context_gathered", LOCAL, n)
    schema.array(&ranges.gathered_mean, "context_gathered_mean", LOCAL, n)
    schema.array(&ranges.strikes, "context_strikes", LOCAL, n)
    return schema.array(&ranges.nearest, "context_nearest", LOCAL, n)


cdef void set_ranges(const Ranges* ranges, Columns* columns) noexcept nogil:
    cdef Py_ssize_t j
    cdef double reach
    for j in range(columns.n):
        reach = REACH * sqrt(columns.variance[j])
        columns.low[j] = columns.high[j] = columns.average[j]
        if columns.anchored[j]:
            columns.low[j] = max(min(columns.average[j] - reach, ranges.least[j]), -LARGEST)
            columns.high[j] = min(max(columns.average[j] + reach, ranges.greatest[j]), LARGEST)


cdef bint watch(Ranges* ranges, Columns* columns, const double* coded, double n) noexcept nogil:
    cdef Py_ssize_t feature, j = 1
    cdef bint has_grown = False
    cdef double value
    for feature in range(columns.n_features):
        value = coded[feature]
        if columns.levels[feature]:
            j += width_of(columns, feature)
            continue
        if unlikely(not (columns.low[j] <= value <= columns.high[j] and columns.anchored[j])):
            if is_known(value) and columns.variance[j] > 0:
                has_grown |= strike(ranges, columns, j, storable(value), n)
            elif is_known(value):
                has_grown |= bear_out(ranges, columns, j, storable(value))
            elif not columns.anchored[j]:
                ranges.lacking[j] += 1.0
        elif unlikely(ranges.strikes[j] > 0) and value != columns.origin[j]:
            ranges.strikes[j] = max(ranges.strikes[j] - WEAR, 0.0)
        j += 1
    return has_grown


cdef bint bear_out(Ranges* ranges, Columns* columns, Py_ssize_t j, double value) noexcept nogil:
    cdef double low = ranges.least_seen[j], high = ranges.greatest_seen[j]
    note_seen(ranges, j, value)
    if columns.anchored[j]:
        value = min(max(value, min(low, columns.low[j])), max(high, columns.high[j]))
        return not columns.low[j] <= value <= columns.high[j] and trust(ranges, columns, j, value)
    if not (low < high or value == low):
        return False
    ranges.gathered[j] += 1.0
    value = min(max(value, low), high)
    value = ranges.gathered_mean[j] + (value - ranges.gathered_mean[j]) / ranges.gathered[j]
    ranges.gathered_mean[j] = value
    if ranges.gathered[j] < min(ranges.lacking[j] / 20.0, 400.0):
        return False
    ranges.lacking[j] = ranges.gathered[j] = ranges.gathered_mean[j] = 0.0
    columns.origin[j] = columns.average[j] = columns.low[j] = columns.high[j] = value
    columns.anchored[j] = True
    return trust(ranges, columns, j, value)


cdef bint strike(
    Ranges* ranges, Columns* columns, Py_ssize_t j, double value, double n
) noexcept nogil:
    """The range grows to twice as far from the average as the nearest of the strikes."""
    cdef double average = columns.average[j]
    cdef double clipped = min(max(value, columns.low[j]), columns.high[j]) - average
    if ranges.strikes[j] == 0 or fabs(value - average) < fabs(ranges.nearest[j] - average):
        ranges.nearest[j] = value
    ranges.strikes[j] += 1.0
    if ranges.strikes[j] < max(STRIKES, 0.2 * n * columns.variance[j] / (clipped * clipped)):
        return False
    ranges.strikes[j] = 0.0
    return trust(ranges, columns, j, storable(2.0 * ranges.nearest[j] - average))


cdef bint trust(Ranges* ranges, Columns* columns, Py_ssize_t j, double value) noexcept nogil:
    ranges.least[j] = min(ranges.least[j], value)
    ranges.greatest[j] = max(ranges.greatest[j], value)
    columns.low[j], columns.high[j] = min(columns.low[j], value), max(columns.high[j], value)
    return True
