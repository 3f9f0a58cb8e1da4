# Telling wild values from the rest of a small sample, whatever their unit and offset.

ctypedef struct Spread:
    double median, low, high  # The values that are not wild lie from low to high.
    double mean, variance  # Of all the values, once the wild ones are clipped.
    Py_ssize_t known, deviating  # How many values there are, and how many differ from the median.
    bint has_wild

cdef enum:
    SAMPLE = 50  # The median is that of at most this many values.


# Of n values that are `stride` apart. Those that are not known are passed over; if all are, the
# median is DBL_MAX.
cdef Spread tame_spread(const double* values, Py_ssize_t n, Py_ssize_t stride) noexcept nogil
