"""A chunk of consecutive runs: the unit of work for a thread or an executor."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cbandit.core.engine.clock cimport pin_clock, read_clock
from cbandit.core.engine.contract cimport Learner
from cbandit.core.inputs.arrays cimport data_of, float_column
from cbandit.core.inputs.checks cimport whole
from cbandit.core.lifecycle cimport clone
from cbandit.core.locking cimport lock_without_ageing, unlock_policy
from cbandit.core.native.atomics cimport atomic_add, atomic_load, atomic_store
from cbandit.core.state.decay cimport is_timed
from cbandit.environments.environment cimport Environment, observes
from cbandit.simulation.loop cimport play
from cbandit.simulation.run cimport Run, make_run

from copy import deepcopy

import numpy as np

cdef enum:  # the rows of a chunk's curves
    REGRET, REGRET_SPREAD, RECEIVED, MIN_PULLS, GREEDY_ROUNDS, BEST, N_CURVES

cdef enum:
    MODEL_OVERHEAD = 4096


@cython.final
cdef class Control:
    """What the main thread shares with running chunks: their progress, and a request to stop."""

    cdef int64_t stopped, played

    def stop(self):
        atomic_store(&self.stopped, 1)

    @property
    def rounds_played(self):
        return atomic_load(&self.played)

    def __reduce__(self):
        return Control, ()  # Another process cannot share the counters, so it gets new ones.


cdef bint is_stateful(Environment environment) except -1:
    return observes(environment) or hasattr(environment, "reward")


def uses_python(Learner policy not None, list phases):
    """Whether rounds may call Python code."""
    parts = [policy, *[environment for _, environment in phases]]
    hooks = "weigh", "learn", "reward", "observe"
    return any([hasattr(part, hook) for part in parts for hook in hooks])


def policy_cost(Learner policy not None):
    """About how many numbers a round may read. A linear model also has its refits to pay for."""
    return policy.round_cost() + (MODEL_OVERHEAD if policy.traits.has_context else 0)


def with_clock_stopped(Learner policy not None):
    """The policy, or a copy if it would age with real time, as it does whenever it is pickled."""
    if not is_timed(&policy.stats):
        return policy
    cdef Learner twin = policy.copy()
    pin_clock(twin, read_clock(twin))
    return twin


cdef object increasing(str name, object values, int64_t last):
    """Copy round numbers, which must rise from above 0 to `last`: the loop relies on that."""
    array = np.array(values, np.int64).ravel()
    rounds = [0, *array.tolist()]
    if rounds != sorted(set(rounds)) or max(rounds) != last:
        raise ValueError(f"{name} must increase to the horizon")
    return array


cdef object checked_slots(object values, Py_ssize_t n_arms):
    array = np.array(values, np.intp).ravel()
    if len(array) != n_arms or not 0 <= array.min() <= array.max() < n_arms:
        raise ValueError("slots must give a position for each arm")
    return array


@cython.final
@cython.internal
cdef class Chunk:
    cdef Control control
    cdef Learner template
    cdef Run run, partner  # The partner plays by turns with it, or is None.
    cdef list phases  # of (end, environment)
    cdef bint enters_once  # one phase, whose environment needs no copy for each run
    cdef uint64_t seed
    cdef int64_t first_run, phase_end, report_every, unreported
    cdef Py_ssize_t n_steps
    cdef const int64_t* steps
    cdef const double* best_totals  # NULL unless the environment knows them beforehand
    cdef double* curves
    cdef double* final_regrets
    cdef double* realized_regrets
    cdef int64_t* pulls

    cdef int enter_phase(self, Py_ssize_t number) except -1:
        self.phase_end, environment = self.phases[number]
        for run in self.run, self.partner:
            if run is not None:
                own = deepcopy(environment) if is_stateful(environment) else environment
                (<Run>run).enter_phase(own, self.best_totals != NULL)
        return 0

    cdef double hindsight_regret(self, Run run, Py_ssize_t step) noexcept nogil:
        return (self.best_totals[step] if self.best_totals else run.best_total()) - run.received

    cdef void record_step(self, Run run, int64_t number, Py_ssize_t step) noexcept nogil:
        """Add the run to the curves, by Welford's update."""
        cdef double* point = self.curves + N_CURVES * step
        if run.environment.mean == NULL and run.visitors is None:
            run.regret = self.hindsight_regret(run, step)
        cdef double surprise = run.regret - point[<int>REGRET]
        point[<int>REGRET] += surprise / (number + 1)
        point[<int>REGRET_SPREAD] += surprise * (run.regret - point[<int>REGRET])
        point[<int>RECEIVED] += run.received
        point[<int>MIN_PULLS] += run.min_pulls()
        point[<int>GREEDY_ROUNDS] += run.greedy_rounds
        point[<int>BEST] += run.best_expected

    cdef void record_end(self, Run run, int64_t number) noexcept nogil:
        cdef Py_ssize_t arm, n_arms = self.template.stats.n_arms
        self.final_regrets[number] = run.regret
        self.realized_regrets[number] = self.hindsight_regret(run, self.n_steps - 1)
        for arm in range(n_arms):
            self.pulls[number * n_arms + run.arms[arm].slot] = run.arms[arm].pulls

    cdef int play_together(self, int64_t number, int n_runs) except -1 nogil:
        """One run or two, numbered within the chunk. Returns 1 if asked to stop."""
        cdef void* runs[2]
        runs[0], runs[1] = <void*>self.run, <void*>self.partner
        cdef Py_ssize_t i, step = 0, phase = 0
        cdef int64_t until, t = 0, phase_start = 0
        for i in range(n_runs):
            (<Run>runs[i]).start(self.template, self.seed, self.first_run + number + i)
        while step < self.n_steps:
            if t == phase_start and not self.enters_once:
                with gil:
                    self.enter_phase(phase)
            until = min(self.steps[step], self.phase_end, t + self.report_every)
            for i in range(n_runs if self.run.tick > 0 else 0):
                until = min(until, (<Run>runs[i]).follow_time())
            play(<Run>runs[0], <Run>runs[n_runs - 1], until)
            self.unreported += n_runs * (until - t)
            t = until
            if t == self.steps[step]:
                for i in range(n_runs):
                    self.record_step(<Run>runs[i], number + i, step)
                step += 1
            if t == self.phase_end:
                for i in range(n_runs):
                    (<Run>runs[i]).leave_phase(t - phase_start)
                phase, phase_start = phase + 1, t
            if self.unreported >= self.report_every:
                atomic_add(&self.control.played, self.unreported)
                self.unreported = 0
                if atomic_load(&self.control.stopped):
                    return 1
        for i in range(n_runs):
            self.record_end(<Run>runs[i], number + i)
        return 0

    cdef int play_runs(self, int64_t n_runs) except -1 nogil:
        cdef int64_t number = 0, together = 1 if self.partner is None else 2
        while number < n_runs:
            if self.play_together(number, min(together, n_runs - number)):
                return 1
            number += together
        atomic_add(&self.control.played, self.unreported)
        return 0


cdef bint gains_from_pairs(Learner policy) except -1:
    """If each round mostly waits for the arithmetic of the last, a second run fills those waits.
    Large policies lose more by sharing the processor's cache."""
    return hasattr(policy, "_waits_on_arithmetic") and policy.stats.n_arms <= 4096


def run_chunk(job, int64_t first_run, Py_ssize_t n_runs, Control control not None):
    """(curves, final regrets, realized regrets, pulls) of these runs, or None if stopped.

    `curves` has a row for each step: mean regret, its sum of squared deviations, and the sums
    over runs of reward, of the least-pulled arm's pulls, of greedy rounds and, with contexts, of
    the best arms' means.
    """
    cdef Chunk chunk = Chunk.__new__(Chunk)
    lock_without_ageing(<Learner?>job.policy)  # Every chunk starts from the same statistics.
    try:
        chunk.template = clone(job.policy)
    finally:
        unlock_policy(job.policy)
    cdef Py_ssize_t n_arms = chunk.template.stats.n_arms
    cdef int64_t horizon = whole("horizon", job.horizon, 1, 1_000_000_000_000_000)
    cdef int64_t delay = whole("delay", job.delay, 0, horizon)
    cdef int64_t batch_size = whole("batch_size", job.batch_size, 1, horizon + 1)
    chunk.control, chunk.seed, chunk.first_run = control, job.seed, first_run
    chunk.phases = [(end, <Environment?>environment) for end, environment in job.phases]
    increasing("phases", [end for end, _ in chunk.phases], horizon)
    steps, slots = increasing("steps", job.steps, horizon), checked_slots(job.slots, n_arms)
    chunk.steps, chunk.n_steps = <int64_t*>data_of(steps), len(steps)
    best_totals = job.best_totals
    if best_totals is not None:
        best_totals = float_column("best_totals", best_totals, len(steps))
        chunk.best_totals = <double*>data_of(best_totals)

    regrets, pulls = np.empty((2, n_runs)), np.zeros((n_runs, n_arms), np.int64)
    curves = np.zeros((len(steps), N_CURVES))
    chunk.curves, chunk.pulls = <double*>data_of(curves), <int64_t*>data_of(pulls)
    chunk.final_regrets = <double*>data_of(regrets)
    chunk.realized_regrets = chunk.final_regrets + n_runs

    cdef const Py_ssize_t* slot = <Py_ssize_t*>data_of(slots)
    values = None if job.values is None else float_column("values", job.values, n_arms)
    cdef const double* value = NULL if values is None else <double*>data_of(values)
    cdef double duration = job.duration or 0.0, lag = job.lag or 0.0
    cdef bint pairs = n_runs > 1 and delay + batch_size == 1 and gains_from_pairs(chunk.template)
    runs = [
        make_run(clone(chunk.template), slot, value, horizon, delay, batch_size, duration, lag)
        for _ in range(1 + pairs)
    ]
    chunk.run, chunk.partner = runs[0], runs[1] if pairs else None
    chunk.run.stopped = &control.stopped
    # The slower a round may be, the sooner it must report.
    in_python = uses_python(chunk.template, chunk.phases)
    chunk.report_every = 1 if in_python else 1 + (1 << 18) // job.round_cost
    chunk.enters_once = len(chunk.phases) == 1 and not is_stateful(chunk.phases[0][1])
    if chunk.enters_once:
        chunk.enter_phase(0)

    cdef bint stopped, scripted = chunk.template.traits.scripted
    if scripted:  # its hooks must not add or remove arms under the loop
        lock_without_ageing(chunk.run.policy)
    try:
        with nogil:
            stopped = chunk.play_runs(n_runs)
    finally:
        if scripted:
            unlock_policy(chunk.run.policy)
    return None if stopped else (curves, regrets[0], regrets[1], pulls)


def average_curves(chunks, steps):
    """From run_chunk's results, the rows: regret, its standard error, reward per round, the
    least-pulled arm's pulls, the share of greedy rounds, and the best arms' mean per round.

    The spread of all runs is the sum of the chunks' spreads, plus n (m - mean)^2 for each chunk of
    n runs with mean m. Means are taken about the first chunk's, so that equal runs add no spread.
    """
    sizes = np.array([[len(final_regrets)] for _, final_regrets, _, _ in chunks], float)
    stacked = np.array([curves for curves, _, _, _ in chunks])
    means, spreads, received, min_pulls, greedy, best = stacked.transpose(2, 0, 1)
    runs = sizes.sum()
    regret = means[0] + (sizes * (means - means[0])).sum(0) / runs
    spread = (spreads + sizes * (means - regret) ** 2).sum(0)
    stderr = np.sqrt(spread / (runs * (runs - 1) if runs > 1 else np.nan))
    received, greedy, best = [curve.sum(0) / (runs * steps) for curve in (received, greedy, best)]
    return regret, stderr, received, min_pulls.sum(0) / runs, greedy, best
