# The visitors of a contextual environment, as one policy sees them. This is what a run plays
# against, and each run has its own copy, which holds the present visitor.
#
# A visitor depends only on the run's key and the round. So compared policies meet the same ones,
# and a late reward finds its context again without anything having been kept.

from libc.stdint cimport int64_t, uint64_t

from cbandit.environments.environment cimport Environment


cdef class Visitors(Environment):
    cdef const double* context  # The visitor as a coded row of the policy's features.
    cdef double* expected  # Each arm's mean for that visitor, once `appraise` has been called.
    cdef double sd  # Of a reward about its mean, unless the rewards are flips.
    cdef readonly Py_ssize_t n_features
    """The length of a coded row."""
    cdef readonly int64_t round_cost
    """About how many numbers are read to make a visitor and appraise it."""
    cdef tuple arguments
    cdef object expected_array

    cdef int set_up(self, Py_ssize_t n_arms, object sd, tuple arguments) except -1
    cdef void arrive(self, uint64_t key, int64_t t) noexcept nogil
    cdef void appraise(self) noexcept nogil
