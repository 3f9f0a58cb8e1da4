from cbandit.core.structures.running_max cimport RunningMax
from cbandit.policies.bases.weights cimport WeightPolicy


# For weights exp(exponent), which are at most 1 and fall as the best mean rises.
cdef class RejectionPolicy(WeightPolicy):
    cdef RunningMax best_mean
    cdef double* visible_means
    cdef double total  # The sum of the exact weights; 0 until it is asked for after a change.
    cdef double reference, margin, rejections  # reference = best mean * (1 - margin)

    # The policy supplies this. It is 0 for an arm whose mean is at least `best`.
    cdef double exponent(self, Py_ssize_t arm, double best) noexcept nogil
