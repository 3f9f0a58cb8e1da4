"""Thompson sampling, made sublinear in the number of arms by thinning.

Take a threshold that the largest draw nearly always exceeds. The few arms with a good chance of
exceeding it, the contenders, are drawn as usual. Each other arm has a bound q on that chance,
and a Poisson process along the hazards -ln(1 - q) hits it with probability exactly q; only arms
that are hit are looked at. If nothing exceeds the threshold after all, the other arms are drawn
conditionally on falling short of it. The winner has the textbook distribution whatever the
threshold, which only decides the cost.

A lone contender is thinned too, from below: if nothing is hit on either side, it wins undrawn.
"""

from libc.math cimport INFINITY, log
from libc.string cimport memmove

from cbandit.core.engine.mask cimport is_hidden
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.random.samplers cimport exponential
from cbandit.core.state.decay cimport is_discounted
from cbandit.core.state.schema cimport TUNING, Schema
from cbandit.core.structures.sumtree cimport (
    sumtree_build,
    sumtree_find,
    sumtree_free,
    sumtree_resize,
    sumtree_set,
    sumtree_total,
    sumtree_weights,
)
from cbandit.policies.bases.sampling cimport Win, compete, rank_of
from cbandit.policies.numerics.divergence cimport log_one_plus

NO_THRESHOLD = 1e300  # above any draw
cdef double CONTENDER = 0.3  # From this bound up, a plain draw is cheaper than thinning.
cdef enum:
    FEW_ARMS = 3  # With no more arms than this, drawing them all is quicker.


cdef inline bint draws_all(ThinnedPolicy self) noexcept nogil:
    """Under a discount every posterior changes each round."""
    return is_discounted(&self.stats) or self.stats.n_arms <= FEW_ARMS


cdef inline double bound_of(ThinnedPolicy self, Py_ssize_t arm) noexcept nogil:
    if self.threshold < NO_THRESHOLD and not is_hidden(self, arm):
        return self.tail_bound(arm)
    return 0.0


cdef inline double hazard(double bound) noexcept nogil:
    return log_one_plus(bound / (1.0 - bound)) if 0 < bound < CONTENDER else 0.0


cdef void reclassify(ThinnedPolicy self, Py_ssize_t arm, double bound) noexcept nogil:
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


cdef class ThinnedPolicy(SamplingPolicy):
    def __dealloc__(self):
        sumtree_free(&self.hazards)
        free_block(self.contenders)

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

    cdef int declare(self, Schema schema) except -1:
        schema.scalar(&self.threshold, "threshold", TUNING, NO_THRESHOLD)
        schema.scalar(&self.lowest_win, "lowest_win", TUNING, NO_THRESHOLD)
        return schema.scalar(&self.work, "work", TUNING)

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

    cdef Py_ssize_t pick(self) except -1 nogil:
        if draws_all(self):
            return SamplingPolicy.pick(self)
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
            # The first contender needs no comparison, so the next round need not wait for its draw.
            if self.n_contenders:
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
                value = win.value  # The old threshold had lasted, so leave no margin.
            self.set_threshold(max(value, -NO_THRESHOLD))
            return win.arm
        self.lowest_win = min(self.lowest_win, win.value)
        self.work += work
        if unlikely(self.work > 32 * self.stats.n_arms + 640):
            self.set_threshold(self.lowest_win)
        return win.arm


cdef inline double draw_unopposed(ThinnedPolicy self, Py_ssize_t arm, double u) noexcept nogil:
    """The lone contender's draw when no other arm is hit; inf if it is only known to exceed the
    threshold. `u` is uniform between the sum of the hazards and 1."""
    cdef double total = sumtree_total(&self.hazards), bound = self.shortfall_bound(arm)
    if bound >= 1:
        return self.draw(arm)
    if u < total + (1.0 - total) * bound:
        return self.draw_shortfall(arm, bound)
    self.lease_leader(arm, total)
    return INFINITY


cdef double draw_the_rest(ThinnedPolicy self, Win* win) noexcept nogil:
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
            if value > largest[r - 1]:
                for i in range(r):
                    largest[i], value = max(largest[i], value), min(largest[i], value)
    return largest[r - 1] if r > 1 else win.value
