# The largest of n values that change one at a time, in amortised O(log n).
#
# It remembers which item was on top and a ceiling on all the others, and looks again only when
# the top falls below the ceiling. Looking again uses maxima over blocks of 16, blocks of those
# blocks, and so on; a change only marks its blocks as unknown.

from libc.math cimport INFINITY, NAN

from cbandit.core.native.intrinsics cimport unlikely


ctypedef struct RunningMax:
    double* values  # the caller's
    double* blocks  # every level of block maxima; NaN where unknown
    Py_ssize_t n, top
    double ceiling
    int n_levels
    int[7] level_start

cdef int running_max_start(RunningMax* maximum, double* values, Py_ssize_t n) except -1 nogil
cdef void running_max_search(RunningMax* maximum) noexcept nogil
cdef void running_max_free(RunningMax* maximum) noexcept nogil


cdef inline void running_max_mark(RunningMax* maximum, Py_ssize_t item) noexcept nogil:
    cdef int level
    for level in range(maximum.n_levels):
        item >>= 4
        maximum.blocks[maximum.level_start[level] + item] = NAN


cdef inline void running_max_changed(RunningMax* maximum, Py_ssize_t item) noexcept nogil:
    """Call after writing values[item]."""
    # The top item is no rival of itself. Indexing avoids a branch that could not be predicted.
    cdef double[2] rival = [maximum.values[item], -INFINITY]
    maximum.ceiling = max(maximum.ceiling, rival[item == maximum.top])
    running_max_mark(maximum, item)


cdef inline double running_max_value(RunningMax* maximum) noexcept nogil:
    if unlikely(maximum.values[maximum.top] < maximum.ceiling):
        running_max_search(maximum)
    return maximum.values[maximum.top]
