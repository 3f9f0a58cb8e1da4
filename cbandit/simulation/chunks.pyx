"""A chunk of consecutive runs: the unit of work for a thread or an executor."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from cbandit.core.checks cimport data_of, float_column
from cbandit.core.intrinsics cimport atomic_add, atomic_load, atomic_store
from cbandit.core.learner cimport EVERY_ARM, Learner
from cbandit.core.lifecycle cimport clone, copy_state, lock_policy, unlock_policy
from cbandit.core.memory cimport free_block, resize_block
from cbandit.core.peak cimport peak_start
from cbandit.core.rng cimport rng_seed_stream
from cbandit.environments.environment cimport Environment, has_totals, observes
from cbandit.simulation.loop cimport ArmRecord, Run, make_run

from copy import deepcopy

import numpy as np

cdef enum:  # the rows of a chunk's curves
    REGRET, REGRET_SPREAD, RECEIVED, MIN_PULLS, GREEDY_ROUNDS, N_CURVES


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
        return Control, ()  # another process can share neither


@cython.final
@cython.internal
cdef class Chunk:
    cdef Control control
    cdef Learner template
    cdef Run run
    cdef list phases  # of (end, environment)
    cdef bint enters_once  # one phase, whose environment needs no copy for each run
    cdef uint64_t seed
    cdef int64_t horizon, phase_end
    cdef int64_t report_every, unreported
    cdef Py_ssize_t n_arms, n_steps
    cdef Py_ssize_t least_pulled
    cdef int64_t least_pulls
    cdef int64_t* pulls_at_phase_start
    cdef const int64_t* steps
    cdef const double* best_totals  # NULL unless the environment knows them beforehand
    cdef double* curves

    def __dealloc__(self):
        free_block(self.pulls_at_phase_start)

    cdef int enter_phase(self, Py_ssize_t number) except -1:
        cdef Run run = self.run
        cdef Environment environment
        cdef Py_ssize_t arm
        self.phase_end, environment = self.phases[number]
        run.environment = deepcopy(environment) if is_stateful(environment) else environment
        if run.environment is None or run.environment.n_arms != self.n_arms:
            raise ValueError("the environment and the policy must have as many arms")
        environment = run.environment
        run.tells_environment = observes(environment)
        run.shares_luck = has_totals(environment)
        run.sees_all = run.policy.traits.evidence == EVERY_ARM or not (
            run.shares_luck or self.best_totals
        )
        run.plain = not (
            run.sees_all or run.tells_environment or run.delay or run.batch_size > 1
            or run.policy.stats.growth > 1
        )
        cdef double best = -INFINITY
        if environment.mean:
            for arm in range(self.n_arms):
                best = max(best, environment.mean[arm])
        for arm in range(self.n_arms):
            run.arms[arm].gap = best - environment.mean[run.arms[arm].slot] if environment.mean else 0
        return 0

    cdef int leave_phase(self, int64_t length) except -1 nogil:
        """What each arm would have given in the rounds when it was not played, in one draw."""
        cdef Py_ssize_t arm
        cdef ArmRecord* record
        for arm in range(self.n_arms):
            record = self.run.arms + arm
            if self.run.shares_luck and not self.run.sees_all:
                record.earned += self.run.environment.total(
                    record.slot,
                    length - (record.pulls - self.pulls_at_phase_start[arm]),
                    &self.run.side_luck,
                )
            self.pulls_at_phase_start[arm] = record.pulls
        return 0

    cdef int start_run(self, int64_t number) except -1 nogil:
        cdef Py_ssize_t arm
        copy_state(self.run.policy, self.template)
        rng_seed_stream(&self.run.policy.rng, self.seed, 3 * number)
        rng_seed_stream(&self.run.luck, self.seed, 3 * number + 1)
        rng_seed_stream(&self.run.side_luck, self.seed, 3 * number + 2)
        self.run.t = self.run.delivered = self.run.greedy_rounds = 0
        self.run.regret = self.run.received = 0.0
        self.least_pulled = self.least_pulls = 0
        for arm in range(self.n_arms):
            self.run.arms[arm].earned = 0.0
            self.run.arms[arm].pulls = self.pulls_at_phase_start[arm] = 0
        return peak_start(&self.run.best_mean, self.run.policy.stats.mean, self.n_arms)

    cdef double best_total(self, Py_ssize_t step) noexcept nogil:
        cdef double best = -INFINITY
        cdef Py_ssize_t arm
        if self.best_totals:
            return self.best_totals[step]
        for arm in range(self.n_arms):
            best = max(best, self.run.arms[arm].earned)
        return best

    cdef int64_t min_pulls(self) noexcept nogil:
        """Pulls only rise, so the search goes on from the arm that last had the fewest."""
        cdef Py_ssize_t arm
        while self.least_pulled < self.n_arms:
            if self.run.arms[self.least_pulled].pulls == self.least_pulls:
                return self.least_pulls
            self.least_pulled += 1
        self.least_pulled, self.least_pulls = 0, INT64_MAX
        for arm in range(self.n_arms):
            self.least_pulls = min(self.least_pulls, self.run.arms[arm].pulls)
        return self.least_pulls

    cdef void record(self, Py_ssize_t step, double weight) noexcept nogil:
        """Add this run to the curves. `weight` is 1 / (the runs so far), for Welford's update."""
        cdef double* point = self.curves + step * N_CURVES
        if self.run.environment.mean == NULL:
            self.run.regret = self.best_total(step) - self.run.received
        cdef double surprise = self.run.regret - point[<int>REGRET]
        point[<int>REGRET] += surprise * weight
        point[<int>REGRET_SPREAD] += surprise * (self.run.regret - point[<int>REGRET])
        point[<int>RECEIVED] += self.run.received
        point[<int>MIN_PULLS] += self.min_pulls()
        point[<int>GREEDY_ROUNDS] += self.run.greedy_rounds

    cdef int play_run(self, int64_t number, double weight) except -1 nogil:
        """Returns 1 if it was asked to stop."""
        cdef Py_ssize_t step = 0, phase = 0
        cdef int64_t until, phase_start = 0
        self.start_run(number)
        while step < self.n_steps:
            if self.run.t == phase_start and not self.enters_once:
                with gil:
                    self.enter_phase(phase)
            until = min(
                self.steps[step], self.phase_end, self.run.t + self.report_every - self.unreported
            )
            self.unreported += until - self.run.t
            self.run.play(until)
            if until == self.steps[step]:
                self.record(step, weight)
                step += 1
            if until == self.phase_end:
                self.leave_phase(until - phase_start)
                phase, phase_start = phase + 1, until
            if self.unreported == self.report_every:
                atomic_add(&self.control.played, self.unreported)
                self.unreported = 0
                if atomic_load(&self.control.stopped):
                    return 1
        return 0


cdef bint is_stateful(Environment environment) except -1:
    return observes(environment) or hasattr(environment, "__dict__") or hasattr(environment, "reward")


def uses_python(Learner policy not None, list phases):
    """Whether rounds may call Python code."""
    return hasattr(policy, "weigh") or hasattr(policy, "learn") or any(
        [hasattr(environment, "reward") or hasattr(environment, "observe") for _, environment in phases]
    )


cdef object increasing(str name, object values, object last):
    array = np.array(values, np.int64, ndmin=1).ravel()
    if not (len(array) and array[0] > 0 and (array[1:] > array[:len(array) - 1]).all()
            and array[len(array) - 1] == last):
        raise ValueError(f"{name} must increase to the horizon")
    return array


def run_chunk(job, int64_t first_run, Py_ssize_t n_runs, Control control not None):
    """(curves, final regrets, realized regrets, pulls) of these runs, or None if stopped.

    `curves` has a row for each step: mean regret, its sum of squared deviations, and the sums
    over runs of reward, of the least-pulled arm's pulls and of greedy rounds.
    """
    cdef Chunk chunk = Chunk.__new__(Chunk)
    cdef Learner source = <Learner?>job.policy
    lock_policy(source)
    try:
        chunk.template = clone(source)
    finally:
        unlock_policy(source)
    cdef Learner policy = clone(chunk.template)
    cdef Py_ssize_t i, arm, n_arms = policy.stats.n_arms
    cdef int64_t horizon = job.horizon, delay = job.delay, batch_size = job.batch_size
    chunk.phases = [(end, <Environment?>environment) for end, environment in job.phases]
    increasing("phases", [end for end, _ in chunk.phases], horizon)
    steps, slots = increasing("steps", job.steps, horizon), np.array(job.slots, np.intp)
    if not (slots.shape == (n_arms,) and 0 <= slots.min() <= slots.max() < n_arms):
        raise ValueError("slots must give a position for each arm")
    if not (0 <= delay <= horizon and 1 <= batch_size <= horizon + 1 <= 10 ** 15 + 1):
        raise ValueError("delay and batch_size must be within the horizon")
    best_totals = job.best_totals
    if best_totals is not None:
        best_totals = float_column("best_totals", best_totals, len(steps))
        chunk.best_totals = <double*>data_of(best_totals)

    curves = np.zeros((len(steps), N_CURVES))
    regrets, pulls = np.empty((2, n_runs)), np.zeros((n_runs, n_arms), np.int64)
    cdef double* regret = <double*>data_of(regrets)
    cdef int64_t* pulled = <int64_t*>data_of(pulls)
    cdef const Py_ssize_t* slot = <Py_ssize_t*>data_of(slots)
    cdef Run run = make_run(policy, horizon, delay, batch_size)
    chunk.run, chunk.control, chunk.seed, chunk.horizon = run, control, job.seed, horizon
    chunk.n_arms, chunk.n_steps = n_arms, len(steps)
    chunk.steps, chunk.curves = <int64_t*>data_of(steps), <double*>data_of(curves)
    resize_block(&chunk.pulls_at_phase_start, n_arms * sizeof(int64_t))
    for arm in range(n_arms):
        run.arms[arm].slot = slot[arm]
    # A round may scan every arm, or call Python, so count on that between looks at `control`.
    cdef bint scripted = uses_python(policy, chunk.phases)
    chunk.report_every = 1 if scripted else 1 + (1 << 18) // n_arms
    chunk.enters_once = len(chunk.phases) == 1 and not is_stateful(chunk.phases[0][1])
    if chunk.enters_once:
        chunk.enter_phase(0)

    if policy.traits.scripted:  # its hooks must not add or remove arms under the loop
        lock_policy(policy)
    try:
        with nogil:
            for i in range(n_runs):
                if chunk.play_run(first_run + i, 1.0 / (i + 1)):
                    with gil:
                        return None
                regret[i] = run.regret
                regret[n_runs + i] = chunk.best_total(chunk.n_steps - 1) - run.received
                for arm in range(n_arms):
                    pulled[i * n_arms + slot[arm]] = run.arms[arm].pulls
    finally:
        if policy.traits.scripted:
            unlock_policy(policy)
    atomic_add(&control.played, chunk.unreported)
    return curves, regrets[0], regrets[1], pulls
