"""The running maximum of an array."""

from libc.math cimport isnan

from cbandit.core.native.memory cimport free_block, resize_block


cdef inline Py_ssize_t level_size(RunningMax* maximum, int level) noexcept nogil:
    """Level -1 is the values themselves."""
    return ((maximum.n - 1) >> (4 * (level + 1))) + 1


cdef int running_max_start(RunningMax* maximum, double* values, Py_ssize_t n) except -1 nogil:
    cdef Py_ssize_t block, n_blocks = 0
    maximum.values, maximum.n, maximum.top, maximum.n_levels = values, n, 0, 0
    maximum.ceiling = INFINITY
    while level_size(maximum, maximum.n_levels - 1) > 16:
        maximum.level_start[maximum.n_levels] = <int>n_blocks
        n_blocks += level_size(maximum, maximum.n_levels)
        maximum.n_levels += 1
    if n_blocks:
        resize_block(&maximum.blocks, n_blocks * sizeof(double))
    for block in range(n_blocks):
        maximum.blocks[block] = NAN
    return 0


cdef inline double* level_values(RunningMax* maximum, int level) noexcept nogil:
    return maximum.values if level < 0 else maximum.blocks + maximum.level_start[level]


cdef Py_ssize_t best_in_block(RunningMax* maximum, int level, Py_ssize_t block) noexcept nogil:
    """Which of the block's 16 entries on `level` is largest, filling in the unknown ones."""
    cdef double* entries = level_values(maximum, level)
    cdef double largest = -INFINITY
    cdef Py_ssize_t i, best = 16 * block
    for i in range(16 * block, min(16 * block + 16, level_size(maximum, level))):
        if level >= 0 and isnan(entries[i]):
            entries[i] = level_values(maximum, level - 1)[best_in_block(maximum, level - 1, i)]
        best = i if entries[i] > largest else best
        largest = max(largest, entries[i])
    return best


cdef Py_ssize_t best_item(RunningMax* maximum) noexcept nogil:
    cdef Py_ssize_t best = 0
    cdef int level
    for level in range(maximum.n_levels - 1, -2, -1):
        best = best_in_block(maximum, level, best)
    return best


cdef inline void search_few(RunningMax* maximum) noexcept nogil:
    cdef double best = -INFINITY, second = -INFINITY
    cdef Py_ssize_t item, top = 0
    for item in range(maximum.n):
        top = item if maximum.values[item] > best else top
        second = max(second, min(best, maximum.values[item]))
        best = max(best, maximum.values[item])
    maximum.top, maximum.ceiling = top, second


cdef void running_max_search(RunningMax* maximum) noexcept nogil:
    """Find the top, and the runner-up by leaving the top out for a moment."""
    if maximum.n_levels == 0:
        search_few(maximum)
        return
    cdef Py_ssize_t top = best_item(maximum)
    cdef double value = maximum.values[top]
    maximum.values[top] = -INFINITY
    running_max_mark(maximum, top)
    maximum.ceiling = maximum.values[best_item(maximum)]
    maximum.values[top] = value
    running_max_mark(maximum, top)
    maximum.top = top


cdef void running_max_free(RunningMax* maximum) noexcept nogil:
    free_block(maximum.blocks)
