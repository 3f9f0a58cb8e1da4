from cbandit.policies.bases.sampling cimport Shapes
from cbandit.policies.shortcuts.thinning cimport ThinnedPolicy


# For draws of the odds x / (1 - x) from Beta posteriors.
cdef class BetaThinning(ThinnedPolicy):
    cdef double level, log_rest  # x and ln(1 - x) at the threshold; level is 0 if x is near 0 or 1.
    cdef Shapes bounded  # The last posterior whose tail was bounded, since many arms are alike.
    cdef double bound
    cdef Shapes leader  # The lone contender's posterior, as shortfall_bound has just found it.

    # The policy supplies these.
    cdef Shapes prior(self, Py_ssize_t arm) noexcept nogil
    cdef Shapes posterior(self, Py_ssize_t arm) noexcept nogil
