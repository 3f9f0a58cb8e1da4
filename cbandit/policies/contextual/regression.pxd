# cython: cdivision=True
# Ridge regression of the reward on the scaled columns z, for each model.
#
# V = (sum of z z' + the prior's precisions)^-1, and theta = V sum of z (r - reward_centre).
#
# Each segment s also has an effect, with the same ridge. Its indicator meets no other segment's, so
# it is eliminated exactly: with n rewards, let c = 1 / (n + ridge), and B and b be the sums of z
# and of r over them. Then the model is one of r - c b on z - c B. It predicts c b + theta.(z - c
# B), with the variance c + (z - c B)' V (z - c B), at a cost that does not grow with the segments.

from cbandit.core.native.triangle cimport padded, row_start
from cbandit.policies.contextual.moments cimport MomentPolicy


ctypedef struct Fit:  # Sums over all models' slopes, which are all coefficients but the constant's.
    double freedom  # Of 1 - ridge V[j, j]: how many of them the data has determined.
    double squares  # Of theta[j]^2.


cdef class RidgePolicy(MomentPolicy):
    cdef double ridge, constant_ridge, reward_centre  # The prior, which a subclass sets.
    cdef double* inverse  # Each model's V, as a triangle.
    cdef double* slopes  # Its theta, padded.
    cdef double residual_squares  # Over all models, with the ridge's penalty.

    cdef double* z  # These three vectors are padded.
    cdef double* u
    cdef double* within
    cdef double* matrix  # Room for a triangle with one more row.

    cdef Fit solve(self) noexcept nogil  # From the sums alone.
    cdef void start_model(self, Py_ssize_t model) noexcept nogil  # As with no rewards.
    # Take in the row of expand_row, before the sums do.
    cdef void step(self, Py_ssize_t arm, double reward, double weight) noexcept nogil
    # The arm's sums for this segment on the model's scale: (B, b). Returns c.
    cdef double scaled_sums(self, Py_ssize_t arm, Py_ssize_t segment, double* out) noexcept nogil
    # within = z - c B. Returns c and c b.
    cdef (double, double) eliminate(self, Py_ssize_t arm) noexcept nogil


cdef inline double* inverse_of(RidgePolicy self, Py_ssize_t model) noexcept nogil:
    return self.inverse + model * row_start(self.size)


cdef inline double* slopes_of(RidgePolicy self, Py_ssize_t model) noexcept nogil:
    return self.slopes + model * padded(self.size)


cdef inline double dot(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    """Of padded vectors."""
    cdef double a = 0.0, b = 0.0, c = 0.0, d = 0.0
    cdef Py_ssize_t j
    for j in range(0, n, 4):
        a, b = a + x[j] * y[j], b + x[j + 1] * y[j + 1]
        c, d = c + x[j + 2] * y[j + 2], d + x[j + 3] * y[j + 3]
    return (a + c) + (b + d)
