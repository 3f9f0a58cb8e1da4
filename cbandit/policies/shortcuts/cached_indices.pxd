from cbandit.core.structures.tournament cimport Tournament
from cbandit.policies.bases.learned_prior cimport LearnedPriorPolicy


# For an index that rises with the successes, falls with pending selections, and otherwise changes
# only with a fit or, seldom, with the common term.
cdef class CachedIndices(LearnedPriorPolicy):
    cdef Tournament tournament
    cdef double* cached
    cdef double cached_term  # The common term that they are for.
