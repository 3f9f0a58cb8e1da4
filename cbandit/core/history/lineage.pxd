# Whose evidence a policy holds, so that what several workers inherited is merged only once.
#
# Every live policy is a writer with a name of its own. Its contribution is what it has learned
# itself. Copying, loading or forking turns the source's contribution into an ancestor of the
# replica, which starts its own from nothing. The caller of each function holds the policy's lock.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.history.tally cimport Entry, Keys, Tally


cdef class Ledger:  # a policy has none until it needs one
    cdef Tally base  # the policy's statistics when `own` was last brought up to date; or None
    cdef Tally own  # or None
    cdef tuple ancestors  # entries, oldest first
    cdef Py_ssize_t delivered  # how many of the oldest the store is known to have
    cdef dict revivals  # label -> how often it has been added again; replaced, never changed
    cdef bytes epoch  # names the contents of the store last synced with; or None
    cdef double revision  # of those contents
    cdef bint rewritten  # set_totals() has overwritten what came from a store
    cdef bytes signature  # cached by cbandit.stores
    cdef object removals  # likewise, until an arm is removed


cdef void name_writer(Learner policy) noexcept
cdef Ledger ledger_of(Learner policy)
cdef Keys keys_of(Learner policy)
cdef Tally read_tally(Learner policy, Keys keys)
cdef Entry contribution(Learner policy, Tally now)
cdef int inherit(Learner heir, Learner source) except -1  # they hold the same statistics

cdef void note_removal(Learner policy) noexcept
cdef int note_revival(Learner policy, object label) except -1
cdef int revise_shared(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity
) except -1
cdef int set_totals(
    Learner policy, object arms, object counts, object sums, object squares
) except -1

cdef dict lineage_record(Learner policy)
cdef int restore_lineage(Learner policy, dict record) except -1
