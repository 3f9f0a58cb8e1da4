# The range to which a robust policy clips each number of the context, so that no wild value ever
# enters its sums.
#
# It spans ten standard deviations either side of the average, and all values that are *trusted*. A
# value outside it is clipped, and becomes trusted when others bear it out:
#
# - While a column has no variance, a value is trusted as far as the extremes seen before it reach.
#   The median of the first three is so the origin, and until then the column counts as missing.
#   Rows that lacked it stay at the origin for good, so after many of those the origin is the mean
#   of more values: one for every 20 such rows, up to 400.
# - After that, a run of values outside the range is needed, with few inside it between them: at
#   least 8, and enough to add a fifth to the column's variance even when clipped. That follows a
#   timestamp that leaps, or an amount that is mostly 0, but not a fault that is rare or brief.

from cbandit.core.state.schema cimport Schema
from cbandit.policies.contextual.columns cimport Columns


ctypedef struct Ranges:  # Each has a cell for each column. Workers share the first four.
    double* least  # The trusted extremes.
    double* greatest
    double* least_seen  # The extremes of the values that came while there was no variance.
    double* greatest_seen
    double* strikes  # Recent values outside the range, less a little for each one inside it.
    double* nearest  # The one of those that is nearest to the range.
    double* lacking  # Before the column has an origin: the rows without a value,
    double* gathered  # those with one,
    double* gathered_mean  # and their mean.


cdef int declare_ranges(Ranges* ranges, Py_ssize_t n, Schema schema) except -1
cdef void set_ranges(const Ranges* ranges, Columns* columns) noexcept nogil  # After a survey.
# Call with each coded row before it is learned, and the weight of all rows so far. Returns whether
# a range has grown.
cdef bint watch(Ranges* ranges, Columns* columns, const double* coded, double n) noexcept nogil

cdef double REACH  # In standard deviations.


cdef inline void note_seen(Ranges* ranges, Py_ssize_t j, double value) noexcept nogil:
    ranges.least_seen[j] = min(ranges.least_seen[j], value)
    ranges.greatest_seen[j] = max(ranges.greatest_seen[j], value)
