"""The base of Thompson sampling, made sublinear in the number of arms by thinning.

Take a threshold that the largest draw nearly always exceeds. The few arms with a good chance of
exceeding it, the contenders, are drawn as usual. Each other arm has a bound q on that chance,
and a Poisson process along the hazards -ln(1 - q) hits it with probability exactly q; only arms
that are hit are looked at. If nothing exceeds the threshold after all, the other arms are drawn
conditionally on falling short of it. The winner has the textbook distribution whatever the
threshold, which only decides the cost.

A lone contender is thinned too, from below: if nothing is hit on either side, it wins undrawn.
"""

from libc.math cimport INFINITY, log
from libc.string cimport memcmp, memcpy, memmove

from cbandit.core.engine.contract cimport is_hidden, list_visible
from cbandit.core.engine.selecting cimport prepare
from cbandit.core.inputs.checks cimport data_of
from cbandit.core.lifecycle cimport lock_policy, unlock_policy
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.random.samplers cimport exponential
from cbandit.core.state.table cimport LOCAL, Schema
from cbandit.core.structures.sumtree cimport (
    sumtree_build,
    sumtree_find,
    sumtree_free,
    sumtree_resize,
    sumtree_set,
    sumtree_total,
    sumtree_weights,
)
from cbandit.policies.numerics.divergence cimport log_one_plus

import numpy as np

NO_THRESHOLD = 1e300  # above any draw
cdef double CONTENDER = 0.3  # the bound from which a plain draw is cheaper than thinning
cdef enum:
    FEW_ARMS = 3  # thinning cannot beat drawing them all


cdef inline Py_ssize_t rank_of(const Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t arm) noexcept nogil:
    """How many of these increasing arms come before `arm`."""
    cdef Py_ssize_t half, start = 0
    while n > 0:
        half = n // 2
        start += (n - half) * (arms[start + half] < arm)
        n = half
    return start


cdef inline bint draws_all(SamplingPolicy self) noexcept nogil:
    """Under a discount every posterior changes each round."""
    return self.stats.growth > 1 or self.stats.n_arms <= FEW_ARMS


cdef inline double bound_of(SamplingPolicy self, Py_ssize_t arm) noexcept nogil:
    if self.threshold < NO_THRESHOLD and not is_hidden(self, arm):
        return self.tail_bound(arm)
    return 0.0


cdef inline double hazard(double bound) noexcept nogil:
    return log_one_plus(bound / (1.0 - bound)) if 0 < bound < CONTENDER else 0.0


cdef void reclassify(SamplingPolicy self, Py_ssize_t arm, double bound) noexcept nogil:
    cdef bint contends = not bound < CONTENDER
    sumtree_set(&self.hazards, arm, hazard(bound))
    cdef Py_ssize_t rank = rank_of(self.contenders, self.n_contenders, arm)
    cdef Py_ssize_t* place = self.contenders + rank
    cdef Py_ssize_t after = self.n_contenders - rank
    if contends == (after > 0 and place[0] == arm):
        return
    if contends:
        memmove(place + 1, place, after * sizeof(Py_ssize_t))
        place[0] = arm
    else:
        memmove(place, place + 1, (after - 1) * sizeof(Py_ssize_t))
    self.n_contenders += 1 if contends else -1


cdef class SamplingPolicy(Policy):
    def __cinit__(self):
        self.threshold = self.lowest_win = NO_THRESHOLD

    def __init__(self):
        raise TypeError("SamplingPolicy is only a base of the built-in policies")

    def __dealloc__(self):
        sumtree_free(&self.hazards)
        free_block(self.contenders)
        free_block(self.integrated_arms)
        free_block(self.integrated_chances)

    cdef double draw(self, Py_ssize_t arm) noexcept nogil:
        return rng_uniform(&self.rng)

    cdef double tail_bound(self, Py_ssize_t arm) noexcept nogil:
        return 1.0

    cdef double draw_tail(self, Py_ssize_t arm, double lead) noexcept nogil:
        return self.draw(arm)

    cdef double shortfall_bound(self, Py_ssize_t arm) noexcept nogil:
        return 1.0

    cdef double draw_shortfall(self, Py_ssize_t arm, double bound) noexcept nogil:
        return self.draw(arm)

    cdef void lease_leader(self, Py_ssize_t arm, double risk) noexcept nogil:
        pass

    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil:
        raise NotImplementedError()

    cdef int declare(self, Schema schema) except -1:
        schema.scalar(&self.threshold, "threshold", LOCAL)
        schema.scalar(&self.lowest_win, "lowest_win", LOCAL)
        return schema.scalar(&self.work, "work", LOCAL)

    cdef int refresh(self) except -1 nogil:
        self.n_integrated = 0
        return self.sort_arms()

    cdef int sort_arms(self) except -1 nogil:
        cdef Py_ssize_t arm, n = self.stats.n_arms
        cdef double bound
        self.n_contenders = 0
        if draws_all(self):
            return 0
        sumtree_resize(&self.hazards, n)
        resize_block(&self.contenders, n * sizeof(Py_ssize_t))
        for arm in range(n):
            bound = bound_of(self, arm)
            sumtree_weights(&self.hazards)[arm] = hazard(bound)
            self.contenders[self.n_contenders] = arm
            self.n_contenders += not bound < CONTENDER
        sumtree_build(&self.hazards)
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        self.n_integrated = 0
        if draws_all(self):
            return
        cdef double bound = bound_of(self, arm)
        if bound < CONTENDER or self.n_contenders == 0 or self.contenders[0] != arm:
            reclassify(self, arm, bound)

    cdef int set_threshold(self, double threshold) except -1 nogil:
        self.threshold, self.lowest_win, self.work = threshold, NO_THRESHOLD, 0.0
        return self.sort_arms()

    cdef Py_ssize_t pick_among(self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
        cdef Win win = Win(arms[0], -INFINITY)
        cdef Py_ssize_t i
        for i in range(n):
            compete(&win, arms[i], self.draw(arms[i]))
        return win.arm

    cdef Py_ssize_t pick(self) except -1 nogil:
        if draws_all(self):
            return Policy.pick(self)
        cdef Win win = Win(self.contenders[0], -INFINITY)
        cdef Py_ssize_t i, arm, last_hit = -1, work = 1 + self.n_contenders
        cdef double value, hit, next_hit = INFINITY, total = sumtree_total(&self.hazards)
        if self.n_contenders == 1 and total < 0.5:
            # The first hit has density exp(-x): propose a uniform x, and keep it if an exponential
            # exceeds it. That exponential is then the next hit.
            hit = rng_uniform(&self.rng)
            if hit >= total:
                win.value = draw_unopposed(self, win.arm, hit)
                if win.value == INFINITY:
                    return win.arm
            else:
                next_hit, win.value = exponential(&self.rng), self.draw(win.arm)
                hit = hit if next_hit > hit else INFINITY
        else:
            hit = exponential(&self.rng)
            next_hit = hit + exponential(&self.rng)
            if self.n_contenders:  # no comparison, so the next round need not wait for this draw
                win.value = self.draw(win.arm)
            for i in range(1, self.n_contenders):
                compete(&win, self.contenders[i], self.draw(self.contenders[i]))

        while hit < total:
            arm = sumtree_find(&self.hazards, hit)
            if arm != last_hit:
                value = self.draw_tail(arm, win.value)
                compete(&win, arm, value if value > self.threshold else -INFINITY)
                last_hit = arm
            hit = next_hit
            if hit < total:
                next_hit += exponential(&self.rng)
            work += 2

        # The threshold drops to any winner that missed it, and once in a while rises to the
        # lowest winner since. Either costs a pass over the arms, so it waits for as much work.
        if unlikely(not win.value > self.threshold):
            value = draw_the_rest(self, &win)
            if self.work > self.stats.n_arms or value == -INFINITY:
                value = win.value  # this threshold had lasted, and needs no margin
            self.set_threshold(max(value, -NO_THRESHOLD))
            return win.arm
        self.lowest_win = min(self.lowest_win, win.value)
        self.work += work
        if unlikely(self.work > 32 * self.stats.n_arms + 640):
            self.set_threshold(self.lowest_win)
        return win.arm

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        integrate_once(self, arms, n)
        memcpy(out, self.integrated_chances, n * sizeof(double))
        return 0

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        cdef Py_ssize_t n
        if not (self.n_integrated and self.integrated_visible):
            n = list_visible(self)
            integrate_once(self, self.driver.scratch_arms, n)
            self.integrated_visible = True
        return self.integrated_chances[rank_of(self.integrated_arms, self.n_integrated, arm)]

    cdef object best_array(self):
        cdef double* out
        cdef Py_ssize_t n
        lock_policy(self)
        try:
            prepare(self)
            n = list_visible(self)
            array, work = np.empty(n), np.empty(3 * n)
            out = <double*>data_of(array)
            self.integrate(self.driver.scratch_arms, n, False, <double*>data_of(work), out)
            return array
        finally:
            unlock_policy(self)


ctypedef struct Win:
    Py_ssize_t arm
    double value


cdef inline void compete(Win* win, Py_ssize_t arm, double value) noexcept nogil:
    win.arm += (arm - win.arm) * (value > win.value)  # no branch: it could not be predicted
    win.value = max(win.value, value)


cdef inline double draw_unopposed(SamplingPolicy self, Py_ssize_t arm, double u) noexcept nogil:
    """The lone contender's draw when no other arm is hit; inf if it is only known to exceed the
    threshold. `u` is uniform between the sum of the hazards and 1."""
    cdef double total = sumtree_total(&self.hazards), bound = self.shortfall_bound(arm)
    if bound >= 1:
        return self.draw(arm)
    if u < total + (1.0 - total) * bound:
        return self.draw_shortfall(arm, bound)
    self.lease_leader(arm, total)
    return INFINITY


cdef double draw_the_rest(SamplingPolicy self, Win* win) noexcept nogil:
    """Thinning has shown that no other arm exceeds the threshold: draw them given that.

    Returns the r-th largest of those draws, which all arms will miss about once in e^r rounds.
    """
    cdef double[24] largest
    cdef Py_ssize_t i, arm, passed = 0, r = <Py_ssize_t>max(log(<double>self.stats.n_arms) - 1, 1.0)
    cdef double value = 0.0
    for i in range(r):
        largest[i] = -INFINITY
    for arm in range(self.stats.n_arms):
        if passed < self.n_contenders and self.contenders[passed] == arm:
            passed += 1
        elif not is_hidden(self, arm):
            for _ in range(1000):  # each try succeeds with probability above 1/2
                value = self.draw(arm)
                if value <= self.threshold:
                    break
            compete(win, arm, value)
            for i in range(r if value > largest[r - 1] else 0):
                largest[i], value = max(largest[i], value), min(largest[i], value)
    return largest[r - 1] if r > 1 else win.value


cdef int integrate_once(SamplingPolicy self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
    cdef size_t size = n * sizeof(Py_ssize_t)
    cdef double* work = NULL
    cdef Py_ssize_t i
    if n == self.n_integrated and memcmp(arms, self.integrated_arms, size) == 0:
        return 0
    self.n_integrated, self.integrated_visible = 0, False
    resize_block(&self.integrated_arms, size)
    resize_block(&self.integrated_chances, n * sizeof(double))
    resize_block(&work, 3 * n * sizeof(double))
    try:
        self.integrate(arms, n, True, work, self.integrated_chances)
    finally:
        free_block(work)
    for i in range(n):  # no posterior rules an arm out, and a logged propensity is a divisor
        self.integrated_chances[i] = max(self.integrated_chances[i], 1e-300)
    memcpy(self.integrated_arms, arms, size)
    self.n_integrated = n
    return 0
