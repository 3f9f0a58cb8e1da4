"""The running maximum of an array."""

from libc.math cimport INFINITY, isnan

from cbandit.core.memory cimport free_block, resize_block


cdef inline Py_ssize_t level_size(Peak* peak, int level) noexcept nogil:
    """Level -1 is the values themselves."""
    return ((peak.n - 1) >> (4 * (level + 1))) + 1


cdef int peak_start(Peak* peak, double* values, Py_ssize_t n) except -1 nogil:
    cdef Py_ssize_t block, n_blocks = 0
    peak.values, peak.n, peak.top, peak.n_levels = values, n, 0, 0
    peak.ceiling = INFINITY
    while level_size(peak, peak.n_levels - 1) > 16:
        peak.level_start[peak.n_levels] = <int>n_blocks
        n_blocks += level_size(peak, peak.n_levels)
        peak.n_levels += 1
    if n_blocks:
        resize_block(&peak.blocks, n_blocks * sizeof(double))
    for block in range(n_blocks):
        peak.blocks[block] = NAN
    return 0


cdef inline double* level_values(Peak* peak, int level) noexcept nogil:
    return peak.values if level < 0 else peak.blocks + peak.level_start[level]


cdef Py_ssize_t best_in_block(Peak* peak, int level, Py_ssize_t block) noexcept nogil:
    """Which of the block's 16 entries on `level` is largest, filling in the unknown ones."""
    cdef double* entries = level_values(peak, level)
    cdef double largest = -INFINITY
    cdef Py_ssize_t i, best = 16 * block
    for i in range(16 * block, min(16 * block + 16, level_size(peak, level))):
        if level >= 0 and isnan(entries[i]):
            entries[i] = level_values(peak, level - 1)[best_in_block(peak, level - 1, i)]
        best = i if entries[i] > largest else best
        largest = max(largest, entries[i])
    return best


cdef Py_ssize_t best_item(Peak* peak) noexcept nogil:
    cdef Py_ssize_t best = 0
    cdef int level
    for level in range(peak.n_levels - 1, -2, -1):
        best = best_in_block(peak, level, best)
    return best


cdef inline void search_few(Peak* peak) noexcept nogil:
    cdef double best = -INFINITY, second = -INFINITY
    cdef Py_ssize_t item, top = 0
    for item in range(peak.n):
        top = item if peak.values[item] > best else top
        second = max(second, min(best, peak.values[item]))
        best = max(best, peak.values[item])
    peak.top, peak.ceiling = top, second


cdef void peak_search(Peak* peak) noexcept nogil:
    """Find the top, and the runner-up by leaving the top out for a moment."""
    if peak.n_levels == 0:
        search_few(peak)
        return
    cdef Py_ssize_t top = best_item(peak)
    cdef double value = peak.values[top]
    peak.values[top] = -INFINITY
    peak_mark(peak, top)
    peak.ceiling = peak.values[best_item(peak)]
    peak.values[top] = value
    peak_mark(peak, top)
    peak.top = top


cdef void peak_free(Peak* peak) noexcept nogil:
    free_block(peak.blocks)
    peak.blocks = NULL
