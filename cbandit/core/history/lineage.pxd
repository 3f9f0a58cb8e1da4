# What a policy must remember so that its evidence reaches a store exactly once.
#
# Its statistics are its view of the store, plus its unsent changes, plus what it has learned since
# it last sealed a change. changes.py explains those. The caller of each function holds the policy's
# lock.

from cbandit.core.engine.contract cimport Learner


cdef class Ledger:  # A policy has none until it needs one.
    cdef object base  # A tally of the statistics at the latest seal, or None for nothing.
    cdef double counted  # The rounds and selections then.
    cdef bint edited  # A reward has been revised since, or the arms have changed.
    cdef object deferred  # A tally of revisions that the statistics could not take, or None.
    cdef tuple unsent  # Changes that no store is known to have, oldest first.
    cdef tuple kept  # The latest that the store has taken, in case it loses them.

    cdef bint shared  # It has synced, so rewards may have gone to other workers.
    cdef object view  # Of the store at the latest sync, or None.
    cdef str place  # The name of the bandit that it follows there.
    cdef str epoch  # In place of those two, it names the store of format version 1.

    cdef dict revivals  # How often each label has been added again.
    cdef dict removals  # Since the latest sync: how often each of these labels has been removed.
    cdef list held  # Rewards for arms that another worker may have added. See held.pyx.
    cdef object synced  # What cbandit.stores keeps from one sync to the next.


cdef int name_writer(Learner policy) except -1
cdef Ledger ledger_of(Learner policy)
cdef object keys_of(Learner policy)
cdef object tally_of(Learner policy, object keys, int roles)
cdef object clock_of(Learner policy)
cdef object base_of(Learner policy)
cdef bint has_news(Learner policy) noexcept
cdef int seal(Learner policy) except -1
cdef int rebase(Learner policy, object base) except -1
cdef int inherit(Learner heir, Learner source) except -1  # They hold the same statistics.
cdef int part_at_fork(Learner policy, bint is_child) except -1

cdef int note_removals(Learner policy, object labels) except -1
cdef int note_additions(Learner policy, object labels) except -1
cdef int revive(Learner policy, dict revivals) except -1  # These arms were revived so often.
cdef int forget_old_removals(Learner policy) except -1
cdef int refuse_if_shared(Learner policy, str call) except -1
cdef int revise_shared(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity, double time
) except -1
cdef int set_totals(
    Learner policy, object arms, object counts, object sums, object squares, object at
) except -1

cdef dict lineage_record(Learner policy)
cdef int restore_lineage(Learner policy, dict record, Py_ssize_t size) except -1


cdef inline bint is_shared(Learner policy) noexcept:
    return policy.ledger is not None and (<Ledger>policy.ledger).shared
