from cbandit.policies.bases.exponential cimport ExponentialPolicy


cdef class LeasedFavourite(ExponentialPolicy):
    cdef double rate_lasts(self) noexcept nogil  # The policy says for how many more rounds.
