# The largest q with kl(mean, q) <= budget, for a mean below 1.
#
# It is sought as the rise u = ln((1 - mean) / (1 - q)), which stays distinct where q rounds to 1. A
# first bracket on u takes no iteration, and Newton's method tightens it.

from libc.math cimport expm1, sqrt

from cbandit.policies.numerics.divergence cimport log_one_plus, x_log_x

cdef enum:
    MOST_STEPS = 100  # Newton's method needs far fewer.

ctypedef struct Bracket:
    double low, high


cdef inline bint bracket_rise(double mean, double budget, Bracket* rise) noexcept nogil:
    """Write close bounds on the rise, or return False if they would be too loose.

    kl is the integral of (x - mean) / V(x) up to q, with V(x) = x (1 - x). As 1 / V is convex,
    Jensen's inequality bounds that from below, and the chord of 1 / V from above.
    """
    cdef double variance = mean * (1.0 - mean)
    cdef double square = 1.0 + budget * (8.0 / 9.0)
    cdef double linear = budget * (2.0 / 3.0) * (1.0 - 2.0 * mean)
    cdef double most = (linear + sqrt(linear * linear + 2.0 * budget * variance * square)) / square
    cdef double per_room = 1.0 / (1.0 - mean), share = most * per_room
    if not (share < 0.75 and variance > 0):
        return False
    cdef double far_variance = (mean + most) * (1.0 - mean - most)
    cdef double least = (
        6.0 * budget * variance * far_variance * per_room / (most * (far_variance + 2 * variance))
    )
    rise.low = least * (1.0 + least * (0.5 + least * (1.0 / 3.0))) * (1 - 1e-12)
    rise.high = share * (1.0 + 0.5 * share / (1.0 - share)) * (1 + 1e-12)
    return True


cdef inline void tighten_rise(double mean, double budget, Bracket* rise) noexcept nogil:
    """One step of Newton's method from the upper bound, which on a convex function gives another.

    The slope at u is (q - mean) / q. Its least value over the bracket gives a lower bound too.
    """
    cdef double start = rise.high
    cdef double gain = -(1.0 - mean) * expm1(-start)  # q - mean, which is concave in u
    cdef double excess = (1.0 - mean) * start - mean * log_one_plus(gain / mean) - budget
    cdef double step = excess * (mean + gain) / gain
    rise.high = start - max(step, 0.0)
    if not step > 1e-8 * start:
        rise.low = rise.high
        return
    rise.low = max(rise.low, start * budget / (budget + excess))  # the chord from u = 0
    for _ in range(2):
        rise.low = max(rise.low, start - excess * (1.0 + mean * start / (gain * rise.low)))


cdef inline Bracket first_bracket(double mean, double budget) noexcept nogil:
    cdef Bracket rise = Bracket(budget, budget)  # That is exact for a mean or a budget of 0.
    if mean >= 1e-300 and budget > 0 and not bracket_rise(mean, budget, &rise):
        rise.high = (budget - x_log_x(mean)) / (1.0 - mean)
    return rise


cdef inline double kl_upper_bound(double mean, double budget) noexcept nogil:
    if mean >= 1:
        return 1.0
    cdef Bracket rise = first_bracket(mean, budget)
    for _ in range(MOST_STEPS):
        if rise.low < rise.high:
            tighten_rise(mean, budget, &rise)
    return mean - (1.0 - mean) * expm1(-rise.high)
