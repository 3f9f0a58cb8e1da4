"""Laying features out as columns, and filling those from a coded row."""

from cbandit.core.state.schema cimport LOCAL, TUNING

cdef enum:
    FEW_CATEGORIES = 64  # A feature with more is cheaper as the segment than as columns.

LARGEST = 1e60


cdef void lay_out(Columns* columns, Features features, bint may_segment) noexcept:
    cdef Py_ssize_t feature
    columns.n_features, columns.levels = features.n, features.levels
    columns.segment, columns.n_segments, columns.all_numbers = -1, 0, features.all_numbers
    for feature in range(features.n if may_segment else 0):
        if features.levels[feature] > max(columns.n_segments, <Py_ssize_t>FEW_CATEGORIES):
            columns.segment, columns.n_segments = feature, features.levels[feature]
    columns.n = first_column(columns, features.n)


cdef int declare_columns(Columns* columns, Schema schema, str prefix) except -1:
    schema.array(&columns.origin, f"{prefix}_origin", LOCAL, columns.n)
    schema.array(&columns.anchored, f"{prefix}_anchored", LOCAL, columns.n)
    schema.array(&columns.average, f"{prefix}_average", TUNING, columns.n)
    schema.array(&columns.variance, f"{prefix}_variance", TUNING, columns.n)
    schema.array(&columns.low, f"{prefix}_low", TUNING, columns.n, -LARGEST)
    schema.array(&columns.high, f"{prefix}_high", TUNING, columns.n, LARGEST)
    schema.array(&columns.centre, f"{prefix}_centre", TUNING, columns.n)
    return schema.array(&columns.scale, f"{prefix}_scale", TUNING, columns.n, 1.0)


cdef Py_ssize_t first_column(const Columns* columns, Py_ssize_t feature) noexcept nogil:
    cdef Py_ssize_t earlier, j = 1
    for earlier in range(feature):
        j += width_of(columns, earlier)
    return j


cdef inline double number_at(const Columns* columns, Py_ssize_t j, double value) noexcept nogil:
    cdef double average = columns.average[j]
    cdef double clipped = min(max(value, columns.low[j]), columns.high[j])
    return clipped if is_known(value) else average


cdef Py_ssize_t expand(const Columns* columns, const double* coded, double* x) noexcept nogil:
    cdef Py_ssize_t feature, level, levels, j = 1, segment = -1
    cdef double value
    cdef bint known
    x[0] = 1.0
    if columns.all_numbers:  # This loop vectorises.
        for j in range(1, columns.n):
            x[j] = number_at(columns, j, coded[j - 1])
        return -1
    for feature in range(columns.n_features):
        value, levels = coded[feature], columns.levels[feature]
        if levels == 0:
            x[j] = number_at(columns, j, value)
            j += 1
            continue
        known = 0 <= value < levels
        if feature == columns.segment:
            segment = <Py_ssize_t>value if known else -1
            continue
        for level in range(levels):
            x[j + level] = 0.0 if known else columns.average[j + level]
        if known:
            x[j + <Py_ssize_t>value] = 1.0
        j += levels
    return segment


cdef bint is_clipped(const Columns* columns, const double* coded) noexcept nogil:
    cdef Py_ssize_t feature, j = 1
    for feature in range(columns.n_features):
        if columns.levels[feature] == 0 and is_known(coded[feature]):
            if not columns.low[j] <= coded[feature] <= columns.high[j]:
                return True
        j += width_of(columns, feature)
    return False
