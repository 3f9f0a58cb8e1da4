# One policy's lock. It is taken and released with the GIL held, and may be kept while the GIL
# is released. Uncontended, it costs a compare and a store.
#
# fork() waits until no other thread holds a lock, so a child never inherits a half-made change. The
# C library reports each fork, also one for which a server does not run Python's own hooks.

from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t

from cbandit.core.native.atomics cimport claim, peek, unclaim
from cbandit.core.native.intrinsics cimport likely


ctypedef struct Lock:
    int64_t owner  # the holder's thread, or 0
    int64_t generation  # It moves on with each fork, on both sides; 0 until lock_start.
    int64_t process  # The one that last held it.
    int64_t waiters
    Lock* previous  # all locks are on one list, for fork() to inspect
    Lock* next

cdef enum:
    IN_PARENT = 1
    IN_CHILD = 2

cdef int64_t open_generation  # The current one, or -1 while this process prepares to fork.

cdef int64_t this_process() noexcept  # It differs from that of every ancestor.
cpdef int notice_fork() except -1

cdef void lock_start(Lock* lock) noexcept
cdef void lock_end(Lock* lock) noexcept
cdef int lock_wait(Lock* lock) except -1
cdef int lock_give_way(Lock* lock) except -1


cdef inline int lock_acquire(Lock* lock) except -1:
    """Returns IN_PARENT or IN_CHILD on the first use after a fork, otherwise 0."""
    if likely(claim(&lock.owner, PyThread_get_thread_ident())):
        if likely(lock.generation == peek(&open_generation)):
            return 0
        unclaim(&lock.owner)
    return lock_wait(lock)


cdef inline void lock_release(Lock* lock) noexcept:
    unclaim(&lock.owner)


cdef inline bint lock_is_mine(Lock* lock) noexcept:
    return peek(&lock.owner) == <int64_t>PyThread_get_thread_ident()
