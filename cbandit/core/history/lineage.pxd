# Whose evidence a policy holds, so that what several workers inherited is merged only once.
#
# Every live policy is a writer with a name of its own. Its contribution is what it has learned
# itself. Copying, loading or forking turns the source's contribution into an ancestor of the
# replica, which starts its own from nothing. The caller of each function holds the policy's lock.

from cbandit.core.engine.contract cimport Learner


cdef class Ledger:  # A policy has none until it needs one.
    cdef object base  # A tally of the policy's evidence when `own` was last brought up to date.
    cdef object own  # A tally of its contribution at that moment. Either may be None for nothing.
    cdef double version_offset  # version = version_offset + rounds + selections.
    cdef tuple ancestors  # Entries, oldest first.
    cdef Py_ssize_t delivered  # How many of the oldest the store is known to have.
    cdef dict revivals  # How often each label has been added again. It is replaced, never changed.
    cdef str epoch  # It names the contents of the store last synced with, or is None.
    cdef double revision  # The number of writes to those contents.
    cdef bint shared  # Rewards may have gone to other workers.
    cdef bint rewritten  # set_totals() has overwritten what came from a store.
    cdef object signature, removals  # cbandit.stores caches these.


cdef int name_writer(Learner policy) except -1
cdef Ledger ledger_of(Learner policy)
cdef object keys_of(Learner policy)
cdef object read_tally(Learner policy, object keys, int roles)
cdef object contribution(Learner policy, object now)
cdef int rebase(Learner policy, object base, object own, double version) except -1
cdef int inherit(Learner heir, Learner source) except -1  # They hold the same statistics.

cdef int note_removal(Learner policy) except -1
cdef int note_revival(Learner policy, object label) except -1
cdef int revise_shared(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity
) except -1
cdef int set_totals(
    Learner policy, object arms, object counts, object sums, object squares
) except -1

cdef dict lineage_record(Learner policy)
cdef int restore_lineage(Learner policy, dict record, Py_ssize_t size) except -1
