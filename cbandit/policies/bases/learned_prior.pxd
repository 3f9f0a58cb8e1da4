from cbandit.policies.bases.index cimport IndexPolicy


# An index policy whose arms share a Beta prior, which it fits to what they have shown.
cdef class LearnedPriorPolicy(IndexPolicy):
    cdef double prior_mean
    cdef double prior_pulls  # The prior weighs as much as this many rewards.
    cdef double dispersion  # The rewards' variance, as a share of that of clicks with their means.
    cdef double fitted_pulls  # Of all arms, at the latest fit.
    cdef double fitted_arms
    cdef double next_fit  # It is made when this many rewards have been learned.

    cdef void fit(self) noexcept nogil
    # Of a number for each arm, weighted by the rates that the arms have shown.
    cdef double mean_by_successes(self, const double* column) noexcept nogil
    # The index of an arm, had it these rewards on [0, 1] and these pending selections.
    cdef double index_given(
        self, Py_ssize_t arm, double pulls, double successes, double pending, double common_term
    ) noexcept nogil
