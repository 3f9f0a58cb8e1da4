"""Keeping count of the untried arms."""

from cbandit.core.engine.internals cimport Engine
from cbandit.core.structures.sumtree cimport (
    sumtree_build,
    sumtree_find,
    sumtree_free,
    sumtree_resize,
    sumtree_set,
    sumtree_total,
    sumtree_weights,
)


cdef inline void read_total(Engine* engine) noexcept nogil:
    engine.n_untried = <Py_ssize_t>sumtree_total(&engine.untried)
    if engine.n_untried == 0:
        sumtree_free(&engine.untried)


cdef int find_untried(Learner policy) except -1 nogil:
    cdef Engine* engine = engine_of(policy)
    cdef Py_ssize_t arm, n = policy.stats.n_arms
    for arm in range(n):
        if is_untried(policy, arm):
            break
    else:
        engine.n_untried = 0
        return 0
    sumtree_resize(&engine.untried, n)
    for arm in range(n):
        sumtree_weights(&engine.untried)[arm] = is_untried(policy, arm)
    sumtree_build(&engine.untried)
    read_total(engine)
    return 0


cdef void update_untried(Learner policy, Py_ssize_t arm) noexcept nogil:
    sumtree_set(&engine_of(policy).untried, arm, is_untried(policy, arm))
    read_total(engine_of(policy))


cdef Py_ssize_t count_untried(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
    cdef Py_ssize_t i, untried = 0
    if engine_of(policy).n_untried < 0:
        find_untried(policy)
    if arms == NULL or engine_of(policy).n_untried == 0:
        return engine_of(policy).n_untried
    for i in range(n):
        untried += is_untried(policy, arms[i])
    return untried


cdef Py_ssize_t nth_untried(Learner policy, const Py_ssize_t* arms, Py_ssize_t rank) noexcept nogil:
    if arms == NULL:
        return sumtree_find(&engine_of(policy).untried, <double>rank)
    while True:
        rank -= is_untried(policy, arms[0])
        if rank < 0:
            return arms[0]
        arms += 1
