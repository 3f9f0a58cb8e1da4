"""The plain path from a policy's weights to a draw."""

from libc.math cimport INFINITY

from cbandit.core.engine.mask cimport scratch_weights
from cbandit.core.native.doubles cimport all_finite, sum_of
from cbandit.core.random.rng cimport rng_uniform

cdef enum:
    STRIDE = 128  # A draw passes over this many weights at once.


cdef int refuse_pick(Learner policy, Py_ssize_t arm) except -1 nogil:
    with gil:
        raise IndexError(f"{type(policy).__name__} picked position {arm}, which is not on offer")


cdef int refuse_weights(Learner policy, const double* out, Py_ssize_t n, double total) except -1:
    """This stands apart, since a nogil function with a Python variable always takes the GIL."""
    least = min([out[i] for i in range(n)])
    raise ValueError(
        f"{type(policy).__name__}.weigh() must give finite weights, none negative and "
        f"not all zero; their sum is {total} and the least is {least}"
    )


cdef double weigh_checked(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1 nogil:
    policy.weigh(arms, n, out)
    cdef double total = sum_of(out, n)
    if not (0 < total < INFINITY and (policy.traits.built_in or all_finite(out, n, 0.0))):
        with gil:
            refuse_weights(policy, out, n, total)
    return total


cdef Py_ssize_t draw_by_weight(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* chance
) except -1 nogil:
    cdef double* weights = scratch_weights(policy)
    cdef double passed, total = weigh_checked(policy, arms, n, weights)
    cdef double position = total * rng_uniform(&policy.rng)
    cdef Py_ssize_t i, chosen, start = 0
    while start + STRIDE < n:
        passed = sum_of(weights + start, STRIDE)
        if position < passed:
            break
        position -= passed
        start += STRIDE
    chosen = start
    for i in range(start, min(start + STRIDE, n)):  # Find the last that starts before the position.
        chosen = i if (position >= 0) & (weights[i] > 0) else chosen
        position -= weights[i]
    while weights[chosen] == 0:  # Rounding carried it past the last positive weight.
        chosen -= 1
    chance[0] = weights[chosen] / total
    return arms[chosen]


cdef double chance_by_weight(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t arm
) except -1 nogil:
    cdef double* weights = scratch_weights(policy)
    cdef double total = weigh_checked(policy, arms, n, weights)
    cdef Py_ssize_t i
    for i in range(n):
        if arms[i] == arm:
            return weights[i] / total
    return refuse_pick(policy, arm)
