"""Adding up the arms' floors, and drawing by them."""

from cbandit.core.engine.internals cimport Engine
from cbandit.core.engine.mask cimport any_visible, is_hidden
from cbandit.core.random.rng cimport rng_below, rng_uniform
from cbandit.core.state.schema cimport CACHE, NON_NEGATIVE, SETTING


cdef int declare_floors(Learner policy, Schema schema) except -1:
    if policy.traits.floors_by_arm:
        schema.column(&engine_of(policy).floor, "min_probability", SETTING | NON_NEGATIVE)
        schema.column(&engine_of(policy).running_floor, "running_floor", CACHE)
    return 0


cdef int check_floors(double total, Py_ssize_t n_arms) except -1:
    if total > 1 + 1e-12:
        raise ValueError(
            f"min_probability is impossible with {n_arms} arms: their floors would add up to "
            f"{total:.12g}, and can average at most 1/{n_arms}"
        )
    return 0


cdef double sum_of_floors(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
    """For the visible arms it keeps running sums, so that a draw can bisect them."""
    cdef Engine* engine = engine_of(policy)
    cdef Py_ssize_t i
    cdef double total = 0.0
    if arms:
        for i in range(n):
            total += engine.floor[arms[i]]
        return total
    if not engine.floors_summed:
        for i in range(policy.stats.n_arms):
            total += 0.0 if is_hidden(policy, i) else engine.floor[i]
            engine.running_floor[i] = total
        engine.floors_summed = True
    return engine.running_floor[policy.stats.n_arms - 1]


cdef Py_ssize_t draw_by_floor(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double total
) noexcept nogil:
    cdef Engine* engine = engine_of(policy)
    if engine.floor == NULL:
        return arms[rng_below(&policy.rng, n)] if arms else any_visible(policy)
    # The arm is the first whose running sum reaches a position in (0, total].
    cdef double passed = 0.0, position = max(total * (1.0 - rng_uniform(&policy.rng)), 5e-324)
    cdef Py_ssize_t middle, first = 0, last = policy.stats.n_arms - 1
    if arms:
        while passed + engine.floor[arms[first]] < position:
            passed += engine.floor[arms[first]]
            first += 1
        return arms[first]
    while first < last:
        middle = (first + last) // 2
        if engine.running_floor[middle] < position:
            first = middle + 1
        else:
            last = middle
    return first
