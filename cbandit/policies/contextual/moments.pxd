# cython: cdivision=True
# The evidence of a linear policy, which adds up across workers.
#
# With x the columns of the context and a those of the arm's attributes, a reward r gives the row
# y = (x kron a, r), each less its origin. Without attributes a is (1), and each arm has a *model*
# of its own; with them, all arms share one. A model's evidence is its sum of y y'.

from cbandit.core.contextual cimport ContextualPolicy
from cbandit.core.inputs.features cimport Features
from cbandit.policies.contextual.columns cimport Columns
from cbandit.policies.contextual.ranges cimport Ranges


cdef class MomentPolicy(ContextualPolicy):
    cdef readonly Features _attributes  # There are none unless the arms share a model.
    cdef Columns visitor, item  # The columns of the context, and those of the attributes.
    cdef Py_ssize_t size  # Of x kron a.
    cdef bint shares_model
    cdef bint is_robust  # It keeps sums about an origin, and clips wild values.

    cdef double* moments  # Each model's sum of y y': its lower triangle, row by row.
    cdef double* sums  # For each arm and segment, or arm with attributes, the sum of (x, r).
    cdef double* arm_attributes  # A coded row for each arm.
    cdef Ranges ranges  # Of the context, if it is robust.
    cdef double reward_origin, reward_anchored

    cdef double weight, reward_mean, reward_variance  # Of all rewards, at the latest survey.

    cdef double* x  # The columns of the context and of an arm, as expand_row left them.
    cdef double* a
    cdef double* y
    cdef Py_ssize_t segment

    cdef void expand_row(self, const double* context, Py_ssize_t arm) noexcept nogil
    cdef void add_to_sums(self, Py_ssize_t arm, double reward, double weight) noexcept nogil
    cdef void survey(self) noexcept nogil


cdef inline Py_ssize_t triangular(Py_ssize_t rows) noexcept nogil:
    return rows * (rows + 1) >> 1


cdef inline Py_ssize_t count_models(MomentPolicy self) noexcept nogil:
    return 1 if self.shares_model else self.stats.n_arms


cdef inline double* moments_of(MomentPolicy self, Py_ssize_t model) noexcept nogil:
    return self.moments + model * triangular(self.size + 1)


cdef inline Py_ssize_t sums_width(MomentPolicy self) noexcept nogil:
    return (1 if self.shares_model else self.visitor.n_segments) * (self.visitor.n + 1)


cdef inline double* sums_of(MomentPolicy self, Py_ssize_t arm, Py_ssize_t segment) noexcept nogil:
    return self.sums + arm * sums_width(self) + segment * (self.visitor.n + 1)


cdef inline double* attributes_of(MomentPolicy self, Py_ssize_t arm) noexcept nogil:
    return self.arm_attributes + arm * self.item.n_features


cdef inline void kron(MomentPolicy self, double* x, const double* a) noexcept nogil:
    """Replace x by x kron a."""
    cdef Py_ssize_t i, j, n = self.item.n
    cdef double factor
    for i in reversed(range(self.visitor.n)):
        factor = x[i]
        for j in range(n):
            x[i * n + j] = factor * a[j]
