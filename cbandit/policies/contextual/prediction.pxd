# Each arm's predicted reward for a context, less reward_centre, and the variance of that prediction
# in units of the noise's.

from cbandit.policies.contextual.lookahead cimport Lookahead
from cbandit.policies.contextual.regression cimport RidgePolicy


cdef class PredictingPolicy(RidgePolicy):
    cdef double* mean  # For each arm, as `predict` left them.
    cdef double* variance
    cdef double* predicted_at  # The value of `looks` then.
    cdef double looks  # It grows whenever the context or the model changes.
    cdef Lookahead ahead

    cdef double offset_ridge  # With attributes, the prior of each arm's own offset.
    cdef double* residuals  # Each arm's sum of what the model does not explain.
    cdef double* entries  # And its scaled columns that are not 0: how many, then (column, value)s.
    cdef double* products  # Room for a triangle and three vectors, or a square of attributes.

    cdef void predict(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
    cdef void list_entries(self, Py_ssize_t arm) noexcept nogil
    cdef void find_residual(self, Py_ssize_t arm) noexcept nogil


cdef inline double* entries_of(PredictingPolicy self, Py_ssize_t arm) noexcept nogil:
    return self.entries + arm * (1 + 2 * self.item.n)
