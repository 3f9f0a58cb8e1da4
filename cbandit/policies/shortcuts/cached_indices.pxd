from cbandit.core.structures.maxtree cimport MaxTree
from cbandit.policies.bases.learned_prior cimport LearnedPriorPolicy


# For an index that rises with the successes, falls with pending selections, and otherwise changes
# only with a fit or, seldom, with the common term.
cdef class CachedIndices(LearnedPriorPolicy):
    cdef MaxTree tree  # Of the indices; a hidden arm's is -inf.
    cdef Py_ssize_t last_pick
    cdef double cached_term  # The common term that the indices are for.
