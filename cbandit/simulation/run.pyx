"""Starting a run, changing its environment, and reading its score."""

cimport cython
from libc.math cimport INFINITY, ceil
from libc.stdint cimport INT64_MAX

from cbandit.core.engine.clock cimport next_step, pin_clock, reset_clock
from cbandit.core.engine.contract cimport EVERY_ARM
from cbandit.core.engine.periods cimport move_mark
from cbandit.core.engine.storage cimport copy_state
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.random.rng cimport rng_seed_stream
from cbandit.core.random.splitmix cimport splitmix64
from cbandit.core.structures.running_max cimport running_max_free, running_max_start
from cbandit.environments.environment cimport has_totals, observes

from copy import copy

cdef enum:
    MAX_DELAYED = 300_000_000  # numbers held for rewards that are on their way


cdef Run make_run(
    Learner policy, const Py_ssize_t* slots, const double* values, int64_t horizon, int64_t delay,
    int64_t batch_size, double duration, double lag,
):
    """`values` are in the environment's order, or NULL."""
    cdef Run run = Run.__new__(Run)
    cdef Py_ssize_t arm, n_arms = policy.stats.n_arms
    run.policy, run.delay, run.batch_size = policy, delay, batch_size
    run.tick, run.lag = duration / horizon, lag
    # Each delayed round keeps its (arm, reward, propensity), or every arm's reward.
    run.delayed_width = n_arms if policy.traits.evidence == EVERY_ARM else 3
    run.delayed_rounds = delay + batch_size if delay + batch_size <= horizon else 1
    if <double>run.delayed_rounds * run.delayed_width > MAX_DELAYED:
        raise ValueError(
            f"delay + batch_size can be at most {MAX_DELAYED // run.delayed_width:,} here"
        )
    resize_block(&run.arms, n_arms * sizeof(ArmScore))
    resize_block(&run.earlier_pulls, n_arms * sizeof(int64_t))
    resize_block(&run.row, n_arms * sizeof(double))
    resize_block(&run.delayed, run.delayed_rounds * run.delayed_width * sizeof(double))
    if values:
        resize_block(&run.worth, n_arms * sizeof(double))
    for arm in range(n_arms):
        run.arms[arm].slot, run.arms[arm].value = slots[arm], values[slots[arm]] if values else 1.0
    return run


@cython.final
cdef class Run:
    def __dealloc__(self):
        free_block(self.arms)
        free_block(self.earlier_pulls)
        free_block(self.row)
        free_block(self.worth)
        free_block(self.delayed)
        free_block(self.revisions.heap)
        running_max_free(&self.best_mean)

    cdef int start(self, Learner template, uint64_t seed, int64_t number) except -1 nogil:
        cdef Py_ssize_t arm, n_arms = template.stats.n_arms
        copy_state(self.policy, template)
        move_mark(self.policy, INFINITY)  # No one will ask this copy for its winner.
        rng_seed_stream(&self.policy.rng, seed, 3 * number)
        rng_seed_stream(&self.reward_rng, seed, 3 * number + 1)
        rng_seed_stream(&self.row_rng, seed, 3 * number + 2)
        rng_seed_stream(&self.lag_rng, ~seed, number)
        self.visitor_key = splitmix64(splitmix64(seed) ^ splitmix64(number))
        reset_clock(self.policy, 0.0)  # What it has learned is as old as it was.
        pin_clock(self.policy, 0.0)
        self.revisions.n = 0
        self.t = self.delivered = self.greedy_rounds = self.least_pulled = self.least_pulls = 0
        self.regret = self.received = self.best_expected = self.best_received = 0.0
        for arm in range(n_arms):
            self.arms[arm].earned = 0.0
            self.arms[arm].pulls = self.earlier_pulls[arm] = 0
        return self.rank_means()

    cdef int64_t follow_time(self) except -1 nogil:
        cdef bint is_due = self.t * self.tick >= next_step(self.policy)
        pin_clock(self.policy, self.t * self.tick)
        if is_due:
            self.rank_means()
        return max(<int64_t>min(ceil(next_step(self.policy) / self.tick), 1e18), self.t + 1)

    cdef int rank_means(self) except -1 nogil:
        cdef double* means = self.policy.stats.mean
        cdef Py_ssize_t arm, n_arms = self.policy.stats.n_arms
        if self.worth:
            for arm in range(n_arms):
                self.worth[arm] = means[arm] * self.arms[arm].value
            means = self.worth
        return running_max_start(&self.best_mean, means, n_arms)

    cdef int enter_phase(self, Environment environment, bint hindsight_known) except -1:
        cdef Py_ssize_t arm, n_arms = self.policy.stats.n_arms
        if environment is None or environment.n_arms != n_arms:
            raise ValueError("the environment and the policy must have as many arms")
        self.visitors, self.has_context = None, self.policy.traits.has_context
        if isinstance(environment, Visitors):
            environment = self.visitors = copy(environment)
        if self.has_context and (
            self.visitors is None or self.visitors.n_features != self.policy.traits.n_features
        ):
            raise ValueError("the environment must give the contexts that the policy reads")
        self.environment = environment
        self.has_prelude = self.lag > 0 or self.visitors is not None
        self.tells_environment = observes(environment)
        self.flips = environment.flips and (
            self.policy.stats.low <= 0 and self.policy.stats.high >= 1
        )
        self.streaks = self.flips and self.worth == NULL
        self.keeps_reward_stream = has_totals(environment) or self.visitors is not None
        self.sees_all = self.policy.traits.evidence == EVERY_ARM or not (
            self.keeps_reward_stream or hindsight_known
        )
        self.plain = not (
            self.sees_all or self.tells_environment or self.has_prelude
            or self.delay or self.batch_size > 1
        )
        cdef const double* mean = environment.mean
        cdef double best = -INFINITY
        cdef ArmScore* score
        for arm in range(n_arms):
            score = self.arms + arm
            score.mean = mean[score.slot] if mean else 0.0
            best = max(best, score.mean * score.value)
        for arm in range(n_arms):
            self.arms[arm].gap = best - self.arms[arm].mean * self.arms[arm].value
        return 0

    cdef int leave_phase(self, int64_t length) except -1 nogil:
        """What each arm would have given in the rounds when it was not played, in one draw."""
        cdef Py_ssize_t arm
        cdef ArmScore* score
        if self.visitors is not None:
            return 0
        for arm in range(self.policy.stats.n_arms):
            score = self.arms + arm
            if not self.sees_all and self.keeps_reward_stream:
                score.earned += self.environment.total(
                    score.slot, length - (score.pulls - self.earlier_pulls[arm]), &self.row_rng
                )
            self.earlier_pulls[arm] = score.pulls
        return 0

    cdef double best_total(self) noexcept nogil:
        cdef double best = -INFINITY
        cdef Py_ssize_t arm
        if self.visitors is not None:
            return self.best_received
        for arm in range(self.policy.stats.n_arms):
            best = max(best, self.arms[arm].earned * self.arms[arm].value)
        return best

    cdef int64_t min_pulls(self) noexcept nogil:
        """Pulls only rise, so the search goes on from the arm that last had the fewest."""
        cdef Py_ssize_t arm, n_arms = self.policy.stats.n_arms
        while self.least_pulled < n_arms:
            if self.arms[self.least_pulled].pulls == self.least_pulls:
                return self.least_pulls
            self.least_pulled += 1
        self.least_pulled, self.least_pulls = 0, INT64_MAX
        for arm in range(n_arms):
            self.least_pulls = min(self.least_pulls, self.arms[arm].pulls)
        return self.least_pulls
