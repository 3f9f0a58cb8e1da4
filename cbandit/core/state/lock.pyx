"""Waiting for a policy's lock, and keeping locks sound across fork()."""

cimport cython

from cbandit.core.native.atomics cimport atomic_add, atomic_load, atomic_store
from cbandit.core.native.forks cimport at_fork, holds_gil, nap

import os
from _thread import RLock
from time import sleep

cdef enum:
    NOT_STARTED = 0
    FORKING = -1
    TORN = -2  # another thread still held the lock when the process forked

cdef double FORK_PATIENCE = 30.0  # seconds
cdef int64_t generation = 1, process = 1, noticed_process = 1
cdef int64_t forking_thread = 0, list_guard = 0
cdef Lock all_locks  # the head of a ring
all_locks.previous = all_locks.next = &all_locks
open_generation = generation
cdef object fork_turn = RLock()
cdef list child_callbacks = []


cdef inline void guard_list() noexcept:
    while not claim(&list_guard, 1):
        pass


cdef void lock_start(Lock* lock) noexcept:
    guard_list()
    lock.previous, lock.next = &all_locks, all_locks.next
    lock.next.previous = all_locks.next = lock
    unclaim(&list_guard)
    lock.process = process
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
    cdef int forked = IN_CHILD if lock.process != process else lock.generation != generation
    lock.generation, lock.process = generation, process
    return forked


cdef int lock_give_way(Lock* lock) except -1:
    """Call before a long hold, so that back-to-back batches cannot starve waiting threads."""
    for _ in range(10):
        if atomic_load(&lock.waiters) <= 0:
            break
        sleep(1e-4)
    return 0


@cython.final
cdef class Mutex:
    """A lock for `with` that fork() waits for, as for a policy's. A child finds it free."""

    cdef Lock lock

    def __cinit__(self):
        lock_start(&self.lock)

    def __dealloc__(self):
        lock_end(&self.lock)

    def is_mine(self):
        return lock_is_mine(&self.lock)

    def __enter__(self):
        notice_fork()
        if self.lock.generation == TORN:
            self.lock.generation = generation
        lock_give_way(&self.lock)
        lock_acquire(&self.lock)

    def __exit__(self, kind, error, traceback):
        lock_release(&self.lock)


cdef int64_t this_process() noexcept:
    return process


def in_each_child(callback):
    """Have it called once in each forked child: at once, or else on the first use of a lock."""
    child_callbacks.append(callback)


cpdef int notice_fork() except -1:
    global noticed_process, fork_turn
    if noticed_process != process:
        noticed_process, fork_turn = process, RLock()
        for callback in child_callbacks:
            callback()
    return 0


cdef void wait_for_holders(double patience) noexcept:
    global forking_thread
    forking_thread = PyThread_get_thread_ident()
    atomic_store(&open_generation, FORKING)
    while count_held(False) and patience > 0:
        with nogil:
            nap(200)
        patience -= 250e-6


def _before_fork():
    notice_fork()
    fork_turn.acquire()
    wait_for_holders(FORK_PATIENCE)


def _after_fork_in_parent():
    atomic_store(&open_generation, generation)  # The fork may have failed before it began.
    fork_turn.release()


cdef void prepare_to_fork() noexcept:
    """If Python's hook has not run, this may only be the start of a subprocess, so it is brief."""
    if atomic_load(&open_generation) != FORKING and holds_gil():
        wait_for_holders(1.0)


cdef void resume_in_parent() noexcept:
    global generation
    generation += 1
    atomic_store(&open_generation, generation)


cdef void resume_in_child() noexcept:
    global process, list_guard
    process += 1
    list_guard = 0
    resume_in_parent()
    cdef Lock* lock = all_locks.next
    while lock != &all_locks:  # It writes only where needed, to leave pages shared with the parent.
        if lock.waiters:
            lock.waiters = 0
        if lock.owner and not lock_is_mine(lock):
            lock.owner, lock.generation = 0, TORN
        lock = lock.next


if hasattr(os, "register_at_fork"):
    at_fork(prepare_to_fork, resume_in_parent, resume_in_child)
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=notice_fork
    )
