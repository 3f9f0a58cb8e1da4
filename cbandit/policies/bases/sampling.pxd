from cbandit.core.policy cimport Policy
from cbandit.core.structures.sumtree cimport SumTree


# Draws a value from each arm's posterior and plays the largest. See sampling.pyx for how it
# avoids most of the draws.
cdef class SamplingPolicy(Policy):
    cdef double threshold, lowest_win, work
    cdef SumTree hazards
    cdef Py_ssize_t* contenders  # in increasing order
    cdef Py_ssize_t n_contenders
    cdef Py_ssize_t* integrated_arms  # the set last integrated over, and the result
    cdef double* integrated_chances
    cdef Py_ssize_t n_integrated  # 0 if the statistics have changed since
    cdef bint integrated_visible  # that set is all the visible arms

    cdef double draw(self, Py_ssize_t arm) noexcept nogil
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
    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil  # `work` has room for 3 n
    cdef int sort_arms(self) except -1 nogil  # into contenders and the rest
    cdef int set_threshold(self, double threshold) except -1 nogil
    cdef object best_array(self)

cdef double NO_THRESHOLD
