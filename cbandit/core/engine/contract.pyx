"""Default hooks. Those that a Python subclass may supply forward to its methods."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.string cimport memcpy

from cbandit.core.inputs.checks cimport data_of, float_column
from cbandit.core.native.doubles cimport all_finite, sum_of
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.random.rng cimport rng_below, rng_uniform
from cbandit.core.state.lock cimport lock_end
from cbandit.core.structures.sumtree cimport sumtree_free

import numpy as np

cdef enum:
    STRIDE = 128  # weights that a draw passes over at once


cdef object python_hook(Learner policy, str name, str purpose):
    hook = getattr(policy, name, None)
    if hook is None:
        raise TypeError(f"{type(policy).__name__} needs a method named {name} {purpose}")
    return hook


cdef int weigh_in_python(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1:
    positions = np.empty(n, np.intp)
    memcpy(data_of(positions), arms, n * sizeof(Py_ssize_t))
    weights = python_hook(policy, "weigh", "to choose arms")(positions)
    weights = float_column("the result of weigh()", weights, n)
    memcpy(out, data_of(weights), n * sizeof(double))
    return 0


@cython.no_gc_clear
cdef class Learner:
    """The compiled half of Policy."""

    def __dealloc__(self):
        lock_end(&self.lock)
        free_block(self.table.cells)
        free_block(self.driver.flags)
        free_block(self.driver.scratch_arms)
        free_block(self.driver.scratch_weights)
        sumtree_free(&self.driver.untried)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        with gil:
            return weigh_in_python(self, arms, n, out)

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef Py_ssize_t n = list_visible(self)
        return self.pick_among(self.driver.scratch_arms, n)

    cdef Py_ssize_t pick_among(self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
        cdef double chance = 0.0
        return draw_by_weight(self, arms, n, &chance)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        cdef Py_ssize_t i = 0, n = list_visible(self)
        cdef double* weights = self.driver.scratch_weights
        cdef double total = weigh_checked(self, self.driver.scratch_arms, n, weights)
        while self.driver.scratch_arms[i] != arm:
            i += 1
        return weights[i] / total

    cdef int declare(self, Schema schema) except -1:
        return 0

    cdef dict parameters(self):
        return {}

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        if hasattr(self, "admit"):
            getattr(self, "admit")(arm, **settings)
        elif settings:
            raise TypeError(f"{type(self).__name__}.add_arm() takes no {', '.join(settings)}")
        return 0

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        with gil:
            getattr(self, "learn")(arm, reward, None if isnan(propensity) else propensity)
        return 0

    cdef int amend(self, Py_ssize_t arm, double old, double new, double propensity) except -1:
        hook = python_hook(self, "amend", "to revise what its learn() has seen")
        hook(arm, old, new, None if isnan(propensity) else propensity)
        return 0

    cdef int age(self, double factor) except -1:
        python_hook(self, "age", "to forget what its learn() has seen")(factor)
        return 0

    cdef int refresh(self) except -1 nogil:
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef int learn_all(self, const double* rewards) except -1 nogil:
        raise TypeError("this policy learns one reward at a time: call update(arm, reward)")

    cdef void absorb(self) noexcept nogil:
        pass

    cdef dict arm_settings(self):
        return {}


cdef double* scratch_weights(Learner policy) except NULL nogil:
    cdef Driver* driver = &policy.driver
    cdef Py_ssize_t n = policy.stats.n_arms
    if driver.scratch_size < n:
        resize_block(&driver.scratch_arms, n * sizeof(Py_ssize_t))
        resize_block(&driver.scratch_weights, n * sizeof(double))
        driver.scratch_size = n
    return driver.scratch_weights


cdef Py_ssize_t list_visible(Learner policy) except -1 nogil:
    cdef Py_ssize_t i, arm, n = 0
    cdef const Py_ssize_t* pool = policy.driver.pool
    scratch_weights(policy)
    if policy.driver.hidden == NULL:
        n = policy.stats.n_arms
        for arm in range(n):
            policy.driver.scratch_arms[arm] = arm
        return n
    for i in range(policy.driver.pool_size if pool else policy.stats.n_arms):
        arm = pool[i] if pool else i
        if not is_hidden(policy, arm):
            policy.driver.scratch_arms[n] = arm
            n += 1
    return n


cdef Py_ssize_t any_visible(Learner policy) noexcept nogil:
    cdef Py_ssize_t arm
    while True:
        if policy.driver.pool:
            arm = policy.driver.pool[rng_below(&policy.rng, policy.driver.pool_size)]
        else:
            arm = rng_below(&policy.rng, policy.stats.n_arms)
        if not is_hidden(policy, arm):
            return arm


cdef int refuse_weights(Learner policy, const double* out, Py_ssize_t n, double total) except -1:
    """Apart, since a nogil function with a Python variable takes the GIL on every call."""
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
    for i in range(start, min(start + STRIDE, n)):  # to the last that starts before the position
        chosen = i if (position >= 0) & (weights[i] > 0) else chosen
        position -= weights[i]
    while weights[chosen] == 0:  # rounding carried it past the last positive weight
        chosen -= 1
    chance[0] = weights[chosen] / total
    return arms[chosen]
