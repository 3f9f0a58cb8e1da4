"""Keeping the sums that moments.pxd describes, and surveying them for each column's range."""

from libc.math cimport sqrt

from cbandit.core.inputs.arrays cimport copy_to_array
from cbandit.core.native.doubles cimport fill
from cbandit.core.native.triangle cimport padded
from cbandit.core.native.vector cimport kernels
from cbandit.core.state.schema cimport CACHE, LOCAL, SETTING, SUMMED, TUNING, Schema
from cbandit.policies.contextual.columns cimport (
    LARGEST,
    declare_columns,
    expand,
    storable,
    width_of,
)
from cbandit.policies.contextual.outliers cimport Spread, tame_spread
from cbandit.policies.contextual.ranges cimport REACH, declare_ranges, set_ranges

import numpy as np

from cbandit.core.history.origin import Origin

cdef enum:
    LARGE_CATALOGUE = 10

cdef str MOMENTS = "moments", SUMS = "row_sums"


cdef class MomentPolicy(ContextualPolicy):
    cdef int declare(self, Schema schema) except -1:
        ContextualPolicy.declare(self, schema)
        declare_columns(&self.visitor, schema, "context")
        declare_columns(&self.item, schema, "attribute")
        if self.shares_model:
            schema.array(&self.moments, MOMENTS, SUMMED, triangular(self.size + 1))
            schema.vector(
                &self.arm_attributes, "attributes", SETTING, self.item.n_features, storable(np.nan)
            )
        else:
            schema.vector(&self.moments, MOMENTS, SUMMED, triangular(self.size + 1))
        if sums_width(self):
            schema.vector(&self.sums, SUMS, SUMMED, sums_width(self))
        if self.is_robust:
            declare_ranges(&self.ranges, self.visitor.n, schema)
        schema.scalar(&self.reward_origin, "reward_origin", LOCAL)
        schema.scalar(&self.reward_anchored, "reward_anchored", LOCAL)
        schema.scalar(&self.weight, "fitted_weight", TUNING)
        schema.scalar(&self.reward_mean, "reward_mean", TUNING)
        schema.scalar(&self.reward_variance, "reward_variance", TUNING)
        schema.array(&self.x, "x", CACHE, self.visitor.n)
        schema.array(&self.a, "a", CACHE, self.item.n)
        return schema.array(&self.y, "y", CACHE, padded(self.size + 1))

    cdef void expand_row(self, const double* context, Py_ssize_t arm) noexcept nogil:
        self.segment = expand(&self.visitor, context, self.x)
        if self.shares_model:
            expand(&self.item, attributes_of(self, arm), self.a)

    cdef void add_to_sums(self, Py_ssize_t arm, double reward, double weight) noexcept nogil:
        """Call after expand_row, whose results it uses up."""
        cdef Py_ssize_t j, n = self.visitor.n
        cdef const double* x = self.x
        cdef double* y = self.y
        cdef double* cells
        if self.is_robust:
            anchor_row(self, arm, reward)
        for j in range(n):
            y[j] = x[j] - self.visitor.origin[j]
        y[n] = reward - self.reward_origin
        if self.shares_model or self.segment >= 0:
            cells = sums_of(self, arm, max(self.segment, 0))
            for j in range(n + 1):
                cells[j] += weight * y[j]
        if self.shares_model:
            for j in range(self.item.n):
                self.a[j] -= self.item.origin[j]
            y[self.size] = y[n]
            kron(self, y, self.a)
        cells = moments_of(self, 0 if self.shares_model else arm)
        kernels().add_products(cells, y, self.size + 1, weight)

    cdef void fade(self, double factor) noexcept nogil:
        multiply(self.moments, count_models(self) * triangular(self.size + 1), factor)
        multiply(self.sums, self.stats.n_arms * sums_width(self), factor)

    cdef void survey(self) noexcept nogil:
        """Find each column's average and variance over all arms, and the range to clip it to."""
        cdef Py_ssize_t model
        cdef double offset
        self.weight = 0.0
        for model in range(count_models(self)):
            self.weight += moments_of(self, model)[0]
        offset, self.reward_variance = pooled(self, self.size)
        self.reward_mean = self.reward_origin + offset if self.weight > 1e-100 else 0.0
        survey_columns(self, &self.visitor, self.item.n)
        survey_columns(self, &self.item, 1)
        if self.is_robust:
            set_ranges(&self.ranges, &self.visitor)
        if self.shares_model:
            survey_catalogue(self)

    def _origin(self):
        if not self.is_robust:
            return None
        reward = self.reward_origin if self.reward_anchored else np.nan
        return Origin(origin_of(&self.visitor), origin_of(&self.item), reward, MOMENTS, SUMS)

    def _take_origin(self, origin):
        """A store's sums have just been written, which are about this origin."""
        take_origin(&self.visitor, origin and origin.context)
        take_origin(&self.item, origin and origin.attributes)
        self.reward_anchored = origin is not None and not np.isnan(origin.reward)
        self.reward_origin = origin.reward if self.reward_anchored else 0.0


cdef inline void anchor_row(MomentPolicy self, Py_ssize_t arm, double reward) noexcept nogil:
    """The origin of the reward, and of each attribute that is a number, is its first value."""
    cdef Columns* columns = &self.item
    cdef Py_ssize_t feature, j = 1
    if not self.reward_anchored:
        self.reward_origin, self.reward_anchored = reward, True
    for feature in range(columns.n_features):
        if columns.levels[feature] == 0 and not columns.anchored[j]:
            if attributes_of(self, arm)[feature] == self.a[j]:  # It is neither missing nor clipped.
                columns.origin[j], columns.anchored[j] = self.a[j], True
            elif columns.variance[j] > 0:
                columns.origin[j], columns.anchored[j] = columns.average[j], True
            else:
                self.a[j] = columns.origin[j]
        j += width_of(columns, feature)


cdef void multiply(double* cells, Py_ssize_t n, double factor) noexcept nogil:
    """Arithmetic on subnormal numbers is slow, so cells go to 0 before they get there."""
    cdef Py_ssize_t i
    for i in range(n):
        cells[i] = cells[i] * factor if abs(cells[i] * factor) > 1e-250 else 0.0


cdef (double, double) pooled(MomentPolicy self, Py_ssize_t i) noexcept nogil:
    """The mean and variance of y[i] over all models."""
    cdef double total = 0.0, squares = 0.0, variance
    cdef Py_ssize_t model
    if not self.weight > 1e-100:
        return 0.0, 0.0
    for model in range(count_models(self)):
        total += moments_of(self, model)[triangular(i)]
        squares += moments_of(self, model)[triangular(i) + i]
    total, squares = total / self.weight, squares / self.weight
    variance = squares - total * total
    # Less than this is the rounding error of a constant, or would overflow once it is inverted.
    return total, variance if variance > max(1e-13 * squares, 1e-120) else 0.0


cdef void survey_columns(MomentPolicy self, Columns* columns, Py_ssize_t stride) noexcept nogil:
    """Before any reward, all categories are taken to be equally common."""
    cdef Py_ssize_t feature, j = 1
    cdef double offset
    for feature in range(columns.n_features):
        for _ in range(width_of(columns, feature)):
            offset, columns.variance[j] = pooled(self, j * stride)
            columns.average[j] = columns.origin[j] + offset
            if columns.levels[feature] and not self.weight > 1e-100:
                columns.average[j] = 1.0 / columns.levels[feature]
            j += 1


cdef void survey_catalogue(MomentPolicy self) noexcept nogil:
    cdef Py_ssize_t feature, j = 1, n = self.item.n_features
    for feature in range(n):
        if self.item.levels[feature] == 0:
            survey_attribute(
                self, j, tame_spread(self.arm_attributes + feature, self.stats.n_arms, n)
            )
        j += width_of(&self.item, feature)


cdef void survey_attribute(MomentPolicy self, Py_ssize_t j, Spread spread) noexcept nogil:
    """Traffic soon goes to a few arms, so a number's variance is at least that over all arms. In a
    large catalogue, a value that alone differs from a constant waits for another to bear it out."""
    cdef Columns* columns = &self.item
    if spread.deviating == 1 and self.stats.n_arms >= LARGE_CATALOGUE and self.is_robust:
        spread.low = spread.high = spread.mean = spread.median
        spread.variance = 0.0
    if spread.known > 1 or spread.known and not self.is_robust:
        columns.average[j] = spread.mean
    else:
        spread.low = spread.high = columns.average[j]
    if spread.variance > 1e-120:
        columns.variance[j] = max(columns.variance[j], spread.variance)
    cdef double reach = 0.0 if spread.has_wild else REACH * sqrt(columns.variance[j])
    if self.is_robust:
        columns.low[j] = max(min(columns.average[j] - reach, spread.low), -LARGEST)
        columns.high[j] = min(max(columns.average[j] + reach, spread.high), LARGEST)


cdef tuple origin_of(const Columns* columns):
    anchored = copy_to_array(columns.anchored, columns.n)
    return tuple(np.where(anchored, copy_to_array(columns.origin, columns.n), np.nan).tolist())


cdef int take_origin(Columns* columns, tuple origin) except -1:
    cdef Py_ssize_t j
    fill(columns.origin, columns.n, 0.0)
    fill(columns.anchored, columns.n, False)
    for j, value in zip(range(columns.n), origin or ()):
        if value == value:
            columns.origin[j], columns.anchored[j] = value, True
    return 0
