"""A value is wild if a wide gap parts it from the rest.

Take the m deviations from the median that are not 0. Among the largest quarter of them, one is wild
if it is more than 10^(1 + 4/m) times the next, and so are all above it. Honest data, even with a
heavy tail, seldom has such a gap; a standard deviation would itself be set by the wild value.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, pow

from cbandit.policies.contextual.columns cimport is_known


ctypedef struct Values:
    const double* cells
    Py_ssize_t n, stride


cdef double median_of_some(Values values) noexcept nogil:
    """It is always one of the values, so that a mostly constant column has deviations of 0."""
    cdef double[SAMPLE] ordered
    cdef Py_ssize_t place, size = 0, i = 0, step = 1 + (values.n - 1) // SAMPLE
    cdef double value
    while i < values.n:
        value = values.cells[i * values.stride]
        if not is_known(value):
            i += 1
            continue
        place = size
        while place and ordered[place - 1] > value:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = value
        size, i = size + 1, i + step
    return ordered[size // 2] if size else DBL_MAX


cdef double tame_reach(Values values, double median, Py_ssize_t* deviating) noexcept nogil:
    """The largest deviation that is not wild, or infinity if none is wild. Each pass steps down
    from `top` as far as it can without crossing a gap, or else crosses one."""
    cdef double deviation, near, below, top = 0.0, reach = INFINITY
    cdef Py_ssize_t i, outer, m = 0
    for i in range(values.n):
        if is_known(values.cells[i * values.stride]):
            deviation = fabs(values.cells[i * values.stride] - median)
            top, m = max(top, deviation), m + (deviation > 0)
    deviating[0] = m
    cdef double gap = pow(10.0, 1.0 + 4.0 / max(m, 1))
    while True:
        near, below, outer = top, 0.0, 0
        for i in range(values.n):
            if is_known(values.cells[i * values.stride]):
                deviation = fabs(values.cells[i * values.stride] - median)
                if deviation >= top:
                    outer += 1
                elif deviation * gap >= top:
                    near = min(near, deviation)
                else:
                    below = max(below, deviation)
        if outer > max(m // 4, 1) or below == 0:
            return reach
        if near == top:
            reach = near = below
        top = near


cdef Spread tame_spread(const double* cells, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    cdef Values values = Values(cells, n, stride)
    cdef Py_ssize_t i, deviating = 0
    cdef double median = median_of_some(values), reach = tame_reach(values, median, &deviating)
    cdef double value, count = 0.0, total = 0.0, squares = 0.0, low = median, high = median
    for i in range(n):
        if is_known(cells[i * stride]):
            value = min(max(cells[i * stride], median - reach), median + reach)
            low, high, count = min(low, value), max(high, value), count + 1.0
            total += value - median
            squares += (value - median) * (value - median)
    total, squares = total / max(count, 1.0), squares / max(count, 1.0)
    return Spread(
        median, low, high, median + total, max(squares - total * total, 0.0), <Py_ssize_t>count,
        deviating, reach < INFINITY,
    )
