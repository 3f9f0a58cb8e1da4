"""Hiding arms, and listing those that are left."""

from libc.string cimport memset

from cbandit.core.engine.caches cimport REPAIR_COST, arm_changed, invalidate
from cbandit.core.engine.internals cimport Engine
from cbandit.core.native.memory cimport resize_block
from cbandit.core.random.rng cimport rng_below


cdef double* scratch_weights(Learner policy) except NULL nogil:
    cdef Engine* engine = engine_of(policy)
    cdef Py_ssize_t n = policy.stats.n_arms
    if engine.scratch_size < n:
        resize_block(&engine.scratch_arms, n * sizeof(Py_ssize_t))
        resize_block(&engine.scratch_weights, n * sizeof(double))
        engine.scratch_size = n
    return engine.scratch_weights


cdef const Py_ssize_t* list_visible(Learner policy) except NULL nogil:
    cdef Engine* engine = engine_of(policy)
    cdef Py_ssize_t i, arm, n = 0, n_arms = policy.stats.n_arms
    scratch_weights(policy)
    if engine.hidden == NULL:
        for arm in range(n_arms):
            engine.scratch_arms[arm] = arm
        return engine.scratch_arms
    cdef Py_ssize_t candidates = engine.pool_size if engine.pool else n_arms
    for i in range(candidates):
        arm = engine.pool[i] if engine.pool else i
        if not engine.hidden[arm]:
            engine.scratch_arms[n] = arm
            n += 1
    return engine.scratch_arms


cdef Py_ssize_t any_visible(Learner policy) noexcept nogil:
    cdef Engine* engine = engine_of(policy)
    cdef Py_ssize_t arm
    while True:
        if engine.pool:
            arm = engine.pool[rng_below(&policy.rng, engine.pool_size)]
        else:
            arm = rng_below(&policy.rng, policy.stats.n_arms)
        if not is_hidden(policy, arm):
            return arm


cdef int start_hiding(Learner policy, const Py_ssize_t* pool, Py_ssize_t n) except -1 nogil:
    """Hide every arm outside the pool; none, if it is NULL."""
    cdef Engine* engine = engine_of(policy)
    cdef Py_ssize_t i, n_arms = policy.stats.n_arms
    if engine.n_flags < n_arms:
        resize_block(&engine.flags, 2 * n_arms)
        memset(engine.flags, False, 2 * n_arms)
        engine.n_flags = 2 * n_arms
    engine.hidden = engine.flags
    if pool:
        memset(engine.hidden, True, n_arms)
        for i in range(n):
            engine.hidden[pool[i]] = False
        engine.pool, engine.pool_size, engine.n_hidden = pool, n, n_arms - n
        invalidate(policy)
    return 0


cdef inline void visibility_changed(Learner policy, Py_ssize_t arm) noexcept nogil:
    cdef Engine* engine = engine_of(policy)
    if engine.floor and engine.floor[arm] > 0:
        engine.floors_summed = False
    arm_changed(policy, arm)


cdef void hide_arm(Learner policy, Py_ssize_t arm) noexcept nogil:
    engine_of(policy).hidden[arm] = True
    engine_of(policy).n_hidden += 1
    visibility_changed(policy, arm)


cdef void stop_hiding(Learner policy, const Py_ssize_t* picked, Py_ssize_t n) noexcept nogil:
    """`picked` are the arms that were given to hide_arm."""
    cdef Engine* engine = engine_of(policy)
    cdef bint rebuilds = engine.pool != NULL or n * REPAIR_COST > policy.stats.n_arms + 128
    cdef Py_ssize_t i
    engine.hidden, engine.pool, engine.n_hidden = NULL, NULL, 0
    if rebuilds:
        memset(engine.flags, False, policy.stats.n_arms)
        invalidate(policy)
        return
    for i in range(n):
        engine.flags[picked[i]] = False
        visibility_changed(policy, picked[i])
