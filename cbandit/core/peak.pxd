# The largest of n values that change one at a time, in amortised O(log n).
#
# It remembers which item was on top and a ceiling on all the others, and looks again only when
# the top falls below the ceiling. Looking again uses maxima over blocks of 16, blocks of those
# blocks, and so on; a change only marks its blocks as unknown.

from libc.math cimport INFINITY, NAN

from cbandit.core.intrinsics cimport unlikely


ctypedef struct Peak:
    double* values  # the caller's
    double* blocks  # every level of block maxima; NaN where unknown
    Py_ssize_t n, top
    double ceiling
    int n_levels
    int[7] level_start

cdef int peak_start(Peak* peak, double* values, Py_ssize_t n) except -1 nogil
cdef void peak_search(Peak* peak) noexcept nogil
cdef void peak_free(Peak* peak) noexcept nogil


cdef inline void peak_mark(Peak* peak, Py_ssize_t item) noexcept nogil:
    cdef int level
    for level in range(peak.n_levels):
        item >>= 4
        peak.blocks[peak.level_start[level] + item] = NAN


cdef inline void peak_changed(Peak* peak, Py_ssize_t item) noexcept nogil:
    """Call after writing values[item]."""
    cdef double[2] rival = [peak.values[item], -INFINITY]  # a branch could not be predicted
    peak.ceiling = max(peak.ceiling, rival[item == peak.top])
    peak_mark(peak, item)


cdef inline double peak_value(Peak* peak) noexcept nogil:
    if unlikely(peak.values[peak.top] < peak.ceiling):
        peak_search(peak)
    return peak.values[peak.top]
