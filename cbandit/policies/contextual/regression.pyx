"""Solving the regression of regression.pxd from the sums, and keeping it current between solves."""

from cbandit.core.native.doubles cimport fill, overwrite
from cbandit.core.native.vector cimport kernels
from cbandit.core.state.schema cimport CACHE, TUNING, Schema
from cbandit.policies.contextual.columns cimport sum_to_scale, to_scale
from cbandit.policies.contextual.moments cimport count_models, kron, moments_of, sums_of


cdef class RidgePolicy(MomentPolicy):
    cdef int declare(self, Schema schema) except -1:
        """Steps round differently from a solve, so a loaded policy needs the fit to go on alike."""
        cdef Py_ssize_t width = padded(self.size + 1)
        MomentPolicy.declare(self, schema)
        if self.shares_model:
            schema.array(&self.inverse, "inverse", TUNING, row_start(self.size))
            schema.array(&self.slopes, "slopes", TUNING, padded(self.size))
        else:
            schema.vector(&self.inverse, "inverse", TUNING, row_start(self.size))
            schema.vector(&self.slopes, "slopes", TUNING, padded(self.size))
        schema.scalar(&self.ridge, "ridge", TUNING)
        schema.scalar(&self.constant_ridge, "constant_ridge", TUNING)
        schema.scalar(&self.reward_centre, "reward_centre", TUNING)
        schema.scalar(&self.residual_squares, "residual_squares", TUNING)
        schema.array(&self.z, "z", CACHE, width)
        schema.array(&self.u, "u", CACHE, width)
        schema.array(&self.within, "within", CACHE, width)
        return schema.array(&self.matrix, "matrix", CACHE, (self.size + 1) * width)

    cdef Fit solve(self) noexcept nogil:
        cdef Fit fit = Fit(0.0, 0.0)
        cdef Py_ssize_t model
        self.residual_squares = 0.0
        for model in range(count_models(self)):
            if moments_of(self, model)[0] > 0:
                solve_model(self, model, &fit)
            else:
                self.start_model(model)
        return fit

    cdef void start_model(self, Py_ssize_t model) noexcept nogil:
        cdef Py_ssize_t j
        fill(slopes_of(self, model), padded(self.size), 0.0)
        fill(inverse_of(self, model), row_start(self.size), 0.0)
        for j in range(self.size):
            inverse_of(self, model)[row_start(j) + j] = 1.0 / precision(self, j)

    cdef void step(self, Py_ssize_t arm, double reward, double weight) noexcept nogil:
        """Sherman and Morrison: with u = V z and g = w / (1 + w z.u), V loses g u u', and theta
        gains g u times the error of its prediction."""
        cdef Py_ssize_t j, n = self.size, model = 0 if self.shares_model else arm
        cdef double* theta = slopes_of(self, model)
        cdef const double* z = self.z
        cdef double* u = self.u
        cdef double share, offset = 0.0
        to_scale(&self.visitor, self.x, self.z)
        if self.shares_model:
            to_scale(&self.item, self.a, u)
            kron(self, self.z, u)
        elif self.segment >= 0:
            share, offset = self.eliminate(arm)
            z, weight = self.within, weight / (1.0 + weight * share)
        kernels().multiply(inverse_of(self, model), z, n, u)
        cdef double error = reward - self.reward_centre - offset - dot(theta, z, n)
        cdef double divisor = 1.0 + weight * max(dot(z, u, n), 0.0)
        if not divisor > 0:  # Only rounding can take back more than was added.
            return
        cdef double gain = weight / divisor
        kernels().add_square(inverse_of(self, model), u, n, -gain)
        for j in range(n):
            theta[j] += gain * error * u[j]
        self.residual_squares += gain * error * error

    cdef double scaled_sums(self, Py_ssize_t arm, Py_ssize_t segment, double* out) noexcept nogil:
        cdef const double* sums = sums_of(self, arm, segment)
        overwrite(out, sums, self.visitor.n + 1)
        out[self.visitor.n] -= (self.reward_centre - self.reward_origin) * sums[0]
        sum_to_scale(&self.visitor, out, 1)
        return 1.0 / (max(sums[0], 0.0) + self.ridge)

    cdef (double, double) eliminate(self, Py_ssize_t arm) noexcept nogil:
        cdef double* within = self.within
        cdef double share = self.scaled_sums(arm, self.segment, within)
        cdef double offset = share * within[self.size]
        cdef Py_ssize_t j
        for j in range(self.size):
            within[j] = self.z[j] - share * within[j]
        within[self.size] = 0.0
        return share, offset


cdef inline double precision(RidgePolicy self, Py_ssize_t j) noexcept nogil:
    return self.ridge if j else self.constant_ridge


cdef void solve_model(RidgePolicy self, Py_ssize_t model, Fit* fit) noexcept nogil:
    cdef Py_ssize_t i, j, n = self.size, width = padded(n + 1)
    cdef double* matrix = self.matrix
    cdef double* theta = slopes_of(self, model)
    cdef double* row
    load_scaled(self, model)
    for i in range(n):  # No pivot is below its prior, unless rounding has swamped that.
        self.within[i] = max(precision(self, i), 1e-13 * matrix[i * width + i])
        matrix[i * width + i] += precision(self, i)
    eliminate_segments(self, model)
    kernels().sweep(matrix, n + 1, self.within, self.u)
    for i in range(n):
        row = inverse_of(self, model) + row_start(i)
        for j in range(min(padded(i + 1), n)):
            row[j] = -matrix[i * width + j]
        theta[i] = matrix[n * width + i]
        if i:
            fit.freedom += 1.0 - self.ridge * row[i]
            fit.squares += theta[i] * theta[i]
    self.residual_squares += max(matrix[n * width + n], 0.0)
    fill(self.within, width, 0.0)
    measure_segments(self, model, fit)


cdef void load_scaled(RidgePolicy self, Py_ssize_t model) noexcept nogil:
    """The matrix becomes the sum of (z, r)(z, r)'. That is T S T' for the linear map T from y, which
    is applied to every row, and again after a transposition."""
    cdef Py_ssize_t i, j, n = self.size + 1, width = padded(n)
    cdef const double* cell = moments_of(self, model)
    cdef double* matrix = self.matrix
    for i in range(n):
        for j in range(i + 1):
            matrix[i * width + j] = matrix[j * width + i] = cell[j]
        for j in range(n, width):
            matrix[i * width + j] = 0.0
        cell += i + 1
    for i in range(n):
        row_to_scale(self, matrix + i * width)
    for i in range(n):
        for j in range(i):
            matrix[i * width + j], matrix[j * width + i] = matrix[j * width + i], matrix[i * width + j]
    for i in range(n):
        row_to_scale(self, matrix + i * width)
        for j in range(i):  # Rounding must not leave it short of symmetric.
            matrix[j * width + i] = matrix[i * width + j]


cdef inline void row_to_scale(RidgePolicy self, double* y) noexcept nogil:
    cdef Py_ssize_t j
    y[self.size] -= (self.reward_centre - self.reward_origin) * y[0]
    if not self.shares_model:
        sum_to_scale(&self.visitor, y, 1)
        return
    for j in range(self.item.n):
        sum_to_scale(&self.visitor, y + j, self.item.n)
    for j in range(self.visitor.n):
        sum_to_scale(&self.item, y + j * self.item.n, 1)


cdef void eliminate_segments(RidgePolicy self, Py_ssize_t arm) noexcept nogil:
    """Each segment takes c (B, b)(B, b)' from the matrix."""
    cdef Py_ssize_t segment, i, j, n = self.size + 1, width = padded(n)
    cdef double* sums = self.u
    cdef double share
    for segment in range(self.visitor.n_segments):
        if sums_of(self, arm, segment)[0] > 0:
            share = self.scaled_sums(arm, segment, sums)
            for i in range(n):
                for j in range(n):
                    self.matrix[i * width + j] -= share * (sums[i] * sums[j])


cdef void measure_segments(RidgePolicy self, Py_ssize_t arm, Fit* fit) noexcept nogil:
    """A segment's effect is c (b - theta.B), and its entry of V would be c + c^2 B' V B."""
    cdef Py_ssize_t segment, n = self.size
    cdef double* sums = self.within
    cdef double share, effect
    for segment in range(self.visitor.n_segments):
        if sums_of(self, arm, segment)[0] > 0:
            share = self.scaled_sums(arm, segment, sums)
            effect = share * (sums[n] - dot(slopes_of(self, arm), sums, n))
            sums[n] = 0.0
            kernels().multiply(inverse_of(self, arm), sums, n, self.u)
            fit.freedom += 1.0 - self.ridge * share * (1.0 + share * dot(sums, self.u, n))
            fit.squares += effect * effect
