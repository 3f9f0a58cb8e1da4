# Every call on a policy holds its lock. The first to take it after a fork seals what the two sides
# share. In the child it also makes the policy a writer of its own, with a random stream of its own
# unless it has a seed.

from cbandit.core.engine.clock cimport keep_time
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport lock_of
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.lock cimport lock_acquire, lock_release


cdef int after_fork(Learner policy, int side) except -1
# For `with` blocks. The hot calls use lock_policy and try/finally instead.
cdef object writing(Learner policy)
cdef object reading(Learner policy)  # It is also allowed in a hook, where this thread has the lock.


cdef inline int lock_policy(Learner policy) except -1:
    """Take the policy's lock, with the GIL held. It may be kept through `with nogil`."""
    lock_without_ageing(policy)
    keep_time(policy)
    return 0


cdef inline int lock_without_ageing(Learner policy) except -1:
    cdef int side = lock_acquire(lock_of(policy))
    if unlikely(side):
        after_fork(policy, side)
    return 0


cdef inline void unlock_policy(Learner policy) noexcept:
    lock_release(lock_of(policy))
