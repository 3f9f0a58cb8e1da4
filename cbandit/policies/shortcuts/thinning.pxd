from cbandit.core.structures.sumtree cimport SumTree
from cbandit.policies.bases.sampling cimport SamplingPolicy


cdef class ThinnedPolicy(SamplingPolicy):
    cdef double threshold, lowest_win, work
    cdef SumTree hazards
    cdef Py_ssize_t* contenders  # In increasing order.
    cdef Py_ssize_t n_contenders

    # A bound q on the probability that a draw exceeds the threshold; 1 if none is of use.
    cdef double tail_bound(self, Py_ssize_t arm) noexcept nogil
    # With probability (the true chance) / q, a draw given that it exceeds the threshold;
    # otherwise a value that does not exceed it. Values up to `lead` lose, and need not be right.
    cdef double draw_tail(self, Py_ssize_t arm, double lead) noexcept nogil
    # The mirror image, for a lone contender: a bound on the probability that it falls short of the
    # threshold, or 1; and with probability (the true chance) / bound such a draw, otherwise inf.
    cdef double shortfall_bound(self, Py_ssize_t arm) noexcept nogil
    cdef double draw_shortfall(self, Py_ssize_t arm, double bound) noexcept nogil
    # Lease the arm for as long as `risk` plus that bound stays about as small as it is.
    cdef void lease_leader(self, Py_ssize_t arm, double risk) noexcept nogil

    cdef int sort_arms(self) except -1 nogil  # Into contenders and the rest.
    cdef int set_threshold(self, double threshold) except -1 nogil

cdef double NO_THRESHOLD
