from cbandit.policies.bases.builtin cimport BuiltInPolicy


# Explores uniformly some of the time, and otherwise plays the best mean.
cdef class EpsilonPolicy(BuiltInPolicy):
    cdef double epsilon
    cdef double** ranking  # The column that greedy rounds go by, which is at first the means.

    # The probability that this round explores. It never grows.
    cdef double exploration(self) noexcept nogil
