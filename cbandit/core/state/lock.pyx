"""Waiting for a policy's lock, and keeping locks sound across fork()."""

from cbandit.core.native.atomics cimport atomic_add, atomic_load, atomic_store

import os
from _thread import RLock
from time import monotonic, sleep

cdef enum:
    NOT_STARTED = 0
    FORKING = -1
    TORN = -2  # another thread still held the lock when the process forked

cdef double FORK_PATIENCE = 30.0  # seconds
cdef int64_t generation = 1, forking_thread = 0, list_guard = 0
cdef Lock all_locks  # the head of a ring
all_locks.previous = all_locks.next = &all_locks
open_generation = generation
cdef object fork_turn = RLock()


cdef inline void guard_list() noexcept:
    while not claim(&list_guard, 1):
        pass


cdef void lock_start(Lock* lock) noexcept:
    guard_list()
    lock.previous, lock.next = &all_locks, all_locks.next
    lock.next.previous = all_locks.next = lock
    unclaim(&list_guard)
    atomic_store(&lock.generation, generation)


cdef void lock_end(Lock* lock) noexcept:
    if lock.next != NULL:
        guard_list()
        lock.previous.next, lock.next.previous = lock.next, lock.previous
        unclaim(&list_guard)


cdef Py_ssize_t count_held(bint by_me) noexcept:
    """How many locks this thread holds, or how many all other threads hold."""
    cdef int64_t owner, me = PyThread_get_thread_ident()
    cdef Py_ssize_t held = 0
    guard_list()
    cdef Lock* lock = all_locks.next
    while lock != &all_locks:
        owner = peek(&lock.owner)
        held += owner != 0 and (owner == me) == by_me
        lock = lock.next
    unclaim(&list_guard)
    return held


cdef bint try_acquire(Lock* lock, int64_t me) noexcept:
    if not claim(&lock.owner, me):
        return False
    # While a fork waits, only a thread that must finish what it holds may take another lock.
    if atomic_load(&open_generation) != FORKING or me == forking_thread or count_held(True) > 1:
        return True
    unclaim(&lock.owner)
    return False


cdef int lock_wait(Lock* lock) except -1:
    """Polling needs no system lock, so there is none to repair in a forked child."""
    cdef int64_t me = PyThread_get_thread_ident()
    cdef double pause = 1e-6
    if lock.generation == NOT_STARTED:
        raise RuntimeError("this policy was never set up: its __init__ must call Policy.__init__")
    if lock.generation == TORN:
        raise RuntimeError(
            "another thread was changing this policy when the process forked; load it afresh"
        )
    if lock_is_mine(lock):
        raise RuntimeError(
            "this policy is in the middle of a call: a hook or signal handler may read or "
            "save it, but not select or update"
        )
    atomic_add(&lock.waiters, 1)
    try:
        while not try_acquire(lock, me):
            sleep(pause)
            pause = min(2 * pause, 2e-4)
    finally:
        atomic_add(&lock.waiters, -1)
    cdef bint forked = lock.generation != generation
    lock.generation = generation
    return forked


cdef int lock_give_way(Lock* lock) except -1:
    """Call before a long hold, so that back-to-back batches cannot starve waiting threads."""
    for _ in range(10):
        if atomic_load(&lock.waiters) <= 0:
            break
        sleep(1e-4)
    return 0


def _before_fork():
    global forking_thread
    fork_turn.acquire()
    forking_thread = PyThread_get_thread_ident()
    atomic_store(&open_generation, FORKING)
    deadline = monotonic() + FORK_PATIENCE
    while count_held(False) and monotonic() < deadline:
        sleep(1e-4)


def _after_fork_in_parent():
    atomic_store(&open_generation, generation)
    fork_turn.release()


def _after_fork_in_child():
    global generation, open_generation, list_guard, fork_turn
    generation += 1
    open_generation = generation
    list_guard = 0
    fork_turn = RLock()
    cdef Lock* lock = all_locks.next
    while lock != &all_locks:  # writes only where needed, to leave pages shared with the parent
        if lock.waiters:
            lock.waiters = 0
        if lock.owner and not lock_is_mine(lock):
            lock.owner, lock.generation = 0, TORN
        lock = lock.next


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
