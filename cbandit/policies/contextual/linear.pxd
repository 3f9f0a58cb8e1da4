from cbandit.policies.contextual.early_rows cimport EarlyRows
from cbandit.policies.contextual.prediction cimport PredictingPolicy


# A linear policy supplies `weigh`, from the results of `predict`, and may override `fit`.
cdef class LinearPolicy(PredictingPolicy):
    cdef double given_ridge
    cdef double is_fitted  # The regression is that of the sums.
    cdef double until_refit  # In rewards.
    cdef bint in_batch
    cdef EarlyRows early

    cdef int set_up(
        self, arms, context, attributes, attribute_values, seed, min_probability, salt, half_life
    ) except -1
    cdef void fit(self) noexcept nogil  # Set the scales and the prior from a survey, and solve.
    cdef void fit_offsets(self) noexcept nogil  # Set their ridge, from the arms' residuals.
    cdef double noise(self) noexcept nogil  # The variance of a reward about its prediction.
