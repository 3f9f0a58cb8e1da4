"""Holding a policy's lock."""

cimport cython

from cbandit.core.history.lineage cimport part_at_fork
from cbandit.core.random.rng cimport rng_reseed
from cbandit.core.state.lock cimport IN_CHILD, lock_give_way, lock_is_mine, notice_fork


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Hold:
    cdef Learner policy  # It is None if this thread already held the lock.

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        if self.policy is not None:
            unlock_policy(self.policy)


cdef object writing(Learner policy):
    cdef Hold hold = Hold.__new__(Hold)
    lock_give_way(lock_of(policy))
    lock_policy(policy)
    hold.policy = policy
    return hold


cdef object reading(Learner policy):
    cdef Hold hold = Hold.__new__(Hold)
    if not lock_is_mine(lock_of(policy)):
        lock_policy(policy)
        hold.policy = policy
    return hold


cdef int after_fork(Learner policy, int side) except -1:
    try:
        part_at_fork(policy, side == IN_CHILD)
        if side == IN_CHILD and not policy.traits.seeded:
            rng_reseed(&policy.rng, None)
        notice_fork()
    except BaseException:
        unlock_policy(policy)
        raise
    return 0
