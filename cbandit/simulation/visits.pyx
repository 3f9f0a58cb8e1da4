"""What a round needs besides the usual, in an environment with contexts."""

from libc.math cimport INFINITY

from cbandit.core.native.atomics cimport atomic_load
from cbandit.core.random.rng cimport Rng
from cbandit.simulation.run cimport ArmScore


cdef inline void show(Run run, int64_t t) noexcept nogil:
    run.visitors.arrive(run.visitor_key, t)
    run.policy.see(run.visitors.context)
    run.shown_round = t


cdef int meet_visitor(Run run) except -1 nogil:
    cdef Py_ssize_t arm, n_arms = run.policy.stats.n_arms
    cdef ArmScore* arms = run.arms
    cdef ArmScore* best = arms
    cdef double highest = -INFINITY
    show(run, run.t)
    run.visitors.appraise()
    for arm in range(n_arms):
        arms[arm].mean = run.visitors.expected[arms[arm].slot]
        if arms[arm].mean * arms[arm].value > highest:
            best, highest = arms + arm, arms[arm].mean * arms[arm].value
    for arm in range(n_arms):
        arms[arm].gap = highest - arms[arm].mean * arms[arm].value
    cdef Rng same_luck = run.reward_rng  # The played arm's reward will take these numbers too.
    run.best_received += run.visitors.reward(best.slot, run.t, &same_luck) * best.value
    run.best_expected += highest
    return 0


cdef bint recall_visitor(Run run, int64_t t) noexcept nogil:
    if t == run.shown_round:
        return True
    show(run, t)
    return not atomic_load(run.stopped)
