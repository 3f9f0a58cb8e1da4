"""Calls every public C name, under Cython's default directives, for test_embedding.py."""

cimport cython
from libc.stdint cimport int64_t
from libc.time cimport time

from cbandit cimport (
    CACHE,
    LOCAL,
    ArmStats,
    ContextualPolicy,
    Policy,
    Rng,
    Schema,
    Xoshiro256,
    choose,
    choose_for,
    elapsed,
    exposure,
    lock_policy,
    rng_below,
    rng_beta,
    rng_binomial,
    rng_exponential,
    rng_gamma,
    rng_jump,
    rng_next,
    rng_normal,
    rng_seed,
    rng_seed_stream,
    rng_uniform,
    select,
    select_among,
    select_for,
    unit_mean,
    unlock_policy,
    update,
    update_all,
    update_at,
    update_for,
    update_with,
)
from cbandit.core.native.atomics cimport atomic_load, atomic_store


refused_arms = set()


cdef class Choosy(Policy):
    """Numbers the arms as it admits them, and fails on those in `refused_arms`."""

    cdef double admitted
    cdef double* number

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.number, "number", LOCAL)
        return schema.scalar(&self.admitted, "admitted", LOCAL)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        self.admitted += 1
        self.number[arm] += self.admitted
        if self.arms[arm] in refused_arms:
            raise RuntimeError("refused")
        return 0

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        for i in range(n):
            out[i] = 1.0
        return 0


cdef class Wary(Policy):
    """Tries each arm once, then weighs it by a cached 1 / pulls. It fails on a reward of 1/2."""

    cdef double lessons
    cdef double* share

    def __init__(self, arms, **shared):
        super().__init__(arms, **shared)
        self.traits.trial_pulls = 1

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.share, "share", CACHE)
        return schema.scalar(&self.lessons, "lessons", LOCAL)

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        self.lessons += 1
        if reward == 0.5:
            raise ArithmeticError("cannot learn that")
        return 0

    cdef int age(self, double factor) except -1:
        return 0

    @cython.cdivision(True)
    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        self.share[arm] = 1.0 / max(exposure(&self.stats, arm), 1e-9)

    cdef int refresh(self) except -1 nogil:
        for arm in range(self.stats.n_arms):
            Wary.touch(self, arm)
        return 0

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        for i in range(n):
            out[i] = self.share[arms[i]]
        return 0


cdef class Careless(Wary):
    """Leaves its cache as it is while an arm has pending selections."""

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if self.stats.pending[arm] == 0:
            Wary.touch(self, arm)


cdef class Bare(Wary):
    """It adds no field and no method."""


cdef enum:
    WAITING = 1
    STARTED
    FINISHED


cdef class Race:
    """One thread calls play(), and another hold_gil(), which says whether play() could finish."""

    cdef int64_t stage

    def play(self, Policy policy):
        cdef double propensity
        cdef Py_ssize_t arm, step
        with nogil:
            atomic_store(&self.stage, WAITING)
            while atomic_load(&self.stage) != STARTED:
                pass
            for step in range(200):
                arm = choose(policy, &propensity) if step & 1 else select(policy)
                update(policy, arm, (arm + step) & 1)
            atomic_store(&self.stage, FINISHED)

    def hold_gil(self, pause):
        while atomic_load(&self.stage) != WAITING:
            pause()
        cdef int64_t give_up = time(NULL) + 10
        atomic_store(&self.stage, STARTED)
        while atomic_load(&self.stage) != FINISHED and time(NULL) < give_up:
            pass
        return atomic_load(&self.stage) == FINISHED


def draws(seed):
    cdef Rng rng
    rng_seed(&rng, seed)
    rng_jump(&rng)
    return [
        rng_next(&rng), rng_uniform(&rng), rng_below(&rng, 1000), rng_normal(&rng),
        rng_beta(&rng, 2, 3), rng_binomial(&rng, 50, 0.25), rng_exponential(&rng),
    ]


def gammas(Xoshiro256 generator, double shape, int n):
    return [rng_gamma(generator.rng, shape) for _ in range(n)]


def first_of_stream(seed, stream):
    cdef Rng rng
    rng_seed_stream(&rng, seed, stream)
    return rng_next(&rng)


def statistics(Policy policy, Py_ssize_t arm):
    cdef ArmStats* stats = &policy.stats
    return unit_mean(stats, arm), exposure(stats, arm), elapsed(stats)


def call(Policy policy, str name, Py_ssize_t arm=0, double reward=0.0, double propensity=0.0):
    cdef Py_ssize_t[2] among = [0, 2]
    cdef double[3] rewards = [0.0, reward, 0.0]
    lock_policy(policy)
    try:
        if name == "select":
            return select(policy)
        elif name == "choose":
            arm = choose(policy, &propensity)
        elif name == "select_among":
            arm = select_among(policy, among, 2, &propensity)
        elif name == "update":
            update(policy, arm, reward)
        elif name == "update_at":
            update_at(policy, arm, reward, propensity, -60.0)
        elif name == "update_with":
            update_with(policy, arm, reward, propensity)
        else:
            update_all(policy, rewards)
        return arm, propensity
    finally:
        unlock_policy(policy)


def call_for(ContextualPolicy policy, str name, coded, Py_ssize_t arm=0, double reward=0.0):
    """The context has three features, and the calls are made without the GIL."""
    cdef Py_ssize_t[2] among = [0, 2]
    cdef double[3] context = coded
    cdef double propensity = 0.0
    cdef int which = ["select", "choose", "choose_among", "update"].index(name)
    lock_policy(policy)
    try:
        with nogil:
            if which == 0:
                arm = select_for(policy, context)
            elif which == 1:
                arm = choose_for(policy, context, NULL, 0, &propensity)
            elif which == 2:
                arm = choose_for(policy, context, among, 2, &propensity)
            else:
                update_for(policy, arm, reward, context)
        return arm, propensity
    finally:
        unlock_policy(policy)
