# A policy's birth, locking, changes of arms, and copies.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.lock cimport lock_acquire, lock_release

# `reward_range` and `discount` are NO_SUCH_KEYWORD for a policy whose __init__ lacks them.
cdef object NO_SUCH_KEYWORD
cdef int set_up(
    Learner policy, object arms, object seed, object min_probability, object reward_range,
    object discount,
) except -1
cdef dict init_keywords(Learner policy)
cdef Learner make_blank(type cls, object arms, dict keywords)
cdef type compiled_class(type cls)

cdef int add_arm(Learner policy, object label, dict settings) except -1
cdef int remove_arm(Learner policy, Py_ssize_t arm) except -1
# Their parts, with no checks and no hooks. The caller ends by pooling the statistics.
cdef int append_row(Learner policy, object label) except -1
cdef int retire_rows(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1

# The caller holds the source's lock. Both copy the generator as it is.
cdef Learner clone(Learner source)
cdef int copy_state(Learner policy, Learner source) except -1 nogil
cdef dict copy_attributes(Learner policy, Learner source)

cdef int after_fork(Learner policy) except -1
cdef bint lock_to_read(Learner policy) except -1  # False if this thread holds it already


cdef inline int lock_policy(Learner policy) except -1:
    """Take the policy's lock, with the GIL held. It may be kept through `with nogil`."""
    if unlikely(lock_acquire(&policy.lock)):
        after_fork(policy)
    return 0


cdef inline void unlock_policy(Learner policy) noexcept:
    lock_release(&policy.lock)
