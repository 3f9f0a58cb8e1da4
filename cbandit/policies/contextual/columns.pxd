# cython: cdivision=True
# From features to the columns of a linear model: a 1, then each number, and an indicator for each
# category. One feature with many categories may be left out of them, as the *segment*.

from libc.float cimport DBL_MAX

from cbandit.core.inputs.features cimport Features
from cbandit.core.state.schema cimport Schema


ctypedef struct Columns:
    Py_ssize_t n, n_features
    const Py_ssize_t* levels  # These two are as in Features.
    bint all_numbers
    Py_ssize_t segment, n_segments  # The feature, or -1; and its categories, or 0.

    # Each of these has a cell for each column.
    double* origin  # Sums are of deviations from this, which is 0 for an indicator.
    double* anchored  # Whether a number's origin has been set.
    double* average  # It stands in for a missing value.
    double* variance
    double* low  # Values are clipped to these.
    double* high
    double* centre  # The model sees z = (x - centre) * scale.
    double* scale


cdef double LARGEST  # Values are clipped to this size, so that no product of four overflows.

cdef void lay_out(Columns* columns, Features features, bint may_segment) noexcept
cdef int declare_columns(Columns* columns, Schema schema, str prefix) except -1
cdef Py_ssize_t first_column(const Columns* columns, Py_ssize_t feature) noexcept nogil
# Write a coded row's columns to x, and return its segment or -1.
cdef Py_ssize_t expand(const Columns* columns, const double* coded, double* x) noexcept nogil
cdef bint is_clipped(const Columns* columns, const double* coded) noexcept nogil  # Any number.


cdef inline bint is_known(double value) noexcept nogil:
    """Saved fields must be finite, so there DBL_MAX stands for NaN."""
    return value < DBL_MAX


cdef inline double storable(double value) noexcept nogil:
    return min(max(value, -LARGEST), LARGEST) if is_known(value) else DBL_MAX


cdef inline Py_ssize_t width_of(const Columns* columns, Py_ssize_t feature) noexcept nogil:
    return 0 if feature == columns.segment else max(columns.levels[feature], 1)


cdef inline void to_scale(const Columns* columns, const double* x, double* z) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(columns.n):
        z[j] = (x[j] - columns.centre[j]) * columns.scale[j]


cdef inline void sum_to_scale(const Columns* columns, double* y) noexcept nogil:
    """From a weighted sum of rows less the origin, whose first cell is the weight, to that of z."""
    cdef double weight = y[0]
    cdef Py_ssize_t j
    for j in range(columns.n):
        y[j] = (y[j] - (columns.centre[j] - columns.origin[j]) * weight) * columns.scale[j]
