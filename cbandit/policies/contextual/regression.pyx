"""Solving the regression of regression.pxd from the sums, and keeping it current between solves."""

from libc.math cimport fabs

from cbandit.core.native.doubles cimport fill, overwrite
from cbandit.core.native.vector cimport kernels
from cbandit.core.state.schema cimport CACHE, TUNING, Schema
from cbandit.policies.contextual.columns cimport Columns, sum_to_scale, to_scale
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
        return schema.array(&self.matrix, "matrix", CACHE, row_start(self.size + 1))

    cdef Fit solve(self) noexcept nogil:
        cdef Fit fit = Fit(0.0, 0.0)
        cdef Py_ssize_t model
        self.residual_squares = 0.0
        for model in range(count_models(self)):
            if moments_of(self, model)[0] > 0:
                solve_model(self, model)
                measure_slopes(self, model, &fit)
                measure_segments(self, model, &fit)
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
        cdef double variance = dot(z, u, n), gain = weight / (1.0 + weight * variance)
        # Columns of very different sizes can round V to nonsense, which a step would compound.
        if not (variance >= 0 and weight * variance > -1 and fabs(gain * error * error) < 1e250):
            return
        kernels().add_square(inverse_of(self, model), u, n, -gain)
        for j in range(n):
            theta[j] += gain * error * u[j]
        self.residual_squares += gain * error * error

    cdef double scaled_sums(self, Py_ssize_t arm, Py_ssize_t segment, double* out) noexcept nogil:
        cdef const double* sums = sums_of(self, arm, segment)
        overwrite(out, sums, self.visitor.n + 1)
        out[self.visitor.n] -= (self.reward_centre - self.reward_origin) * sums[0]
        sum_to_scale(&self.visitor, out)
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


cdef inline void mirror(double* V, Py_ssize_t n) noexcept nogil:
    """Complete a triangle of n rows from its cells on and below the diagonal."""
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(i + 1, padded(i + 1)):
            V[row_start(i) + j] = V[row_start(j) + i] if j < n else 0.0


cdef void solve_model(RidgePolicy self, Py_ssize_t model) noexcept nogil:
    cdef Py_ssize_t i, n = self.size
    cdef double* matrix = self.matrix
    cdef double* V = inverse_of(self, model)
    load_scaled(self, model)
    for i in range(n):  # No pivot is below its prior, unless rounding has swamped that.
        self.within[i] = max(precision(self, i), 1e-13 * matrix[row_start(i) + i])
        matrix[row_start(i) + i] += precision(self, i)
    eliminate_segments(self, model)
    kernels().sweep(matrix, n + 1, self.within, self.u)
    for i in range(row_start(n)):
        V[i] = -matrix[i]
    for i in range(n & -4, n):  # The reward's column may share the last block.
        V[row_start(i) + n] = 0.0
    overwrite(slopes_of(self, model), matrix + row_start(n), n)
    self.residual_squares += max(matrix[row_start(n) + n], 0.0)


cdef void load_scaled(RidgePolicy self, Py_ssize_t model) noexcept nogil:
    """The matrix becomes the sum of (z, r)(z, r)'."""
    cdef Py_ssize_t i, j, n = self.size + 1
    cdef const double* cells = moments_of(self, model)
    cdef double* row
    for i in range(n):
        row = self.matrix + row_start(i)
        for j in range(i + 1):
            row[j] = cells[j]
        cells += i + 1
    if self.shares_model:
        rescale_products(self)
    else:
        rescale_columns(self)
    mirror(self.matrix, n)


cdef void rescale_columns(RidgePolicy self) noexcept nogil:
    """With c the shift from origin to centre, and m the sums of y, a sum of y[i] y[j] loses
    c[i] m[j] + c[j] (m[i] - c[i] m[0]). Then it is multiplied by the two scales."""
    cdef Py_ssize_t i, j, n = self.size
    cdef double* shift = self.u
    cdef double* sums = self.within
    cdef double* scale = self.y
    cdef double* row
    cdef double own_shift, own_sum, own_scale
    for i in range(n):
        shift[i], scale[i] = self.visitor.centre[i] - self.visitor.origin[i], self.visitor.scale[i]
    shift[n], scale[n] = self.reward_centre - self.reward_origin, 1.0
    for i in range(n + 1):
        row = self.matrix + row_start(i)
        sums[i] = row[0]
        own_shift, own_sum, own_scale = shift[i], sums[i] - shift[i] * sums[0], scale[i]
        for j in range(i + 1):
            row[j] = (row[j] - own_shift * sums[j] - shift[j] * own_sum) * own_scale * scale[j]


cdef void rescale_products(RidgePolicy self) noexcept nogil:
    """Each factor of a product is rescaled in turn, and so is the reward."""
    cdef Py_ssize_t i, j, width = self.item.n
    cdef Columns* visitor = &self.visitor
    cdef Columns* item = &self.item
    rescale(self, self.size, 0, self.reward_centre - self.reward_origin, 1.0)
    for i in range(1, visitor.n):
        for j in range(width):
            rescale(self, i * width + j, j, visitor.centre[i] - visitor.origin[i], visitor.scale[i])
    for i in range(0, visitor.n):
        for j in range(1, width):
            rescale(self, i * width + j, i * width, item.centre[j] - item.origin[j], item.scale[j])


cdef inline double* cell(RidgePolicy self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return self.matrix + row_start(max(i, j)) + min(i, j)


cdef void rescale(
    RidgePolicy self, Py_ssize_t i, Py_ssize_t base, double shift, double scale
) noexcept nogil:
    """In the matrix of sums of y y', replace y[i] by (y[i] - shift y[base]) scale."""
    cdef Py_ssize_t j
    if shift == 0 and scale == 1:
        return
    cdef double own = cell(self, i, i)[0] - shift * cell(self, i, base)[0]
    for j in range(self.size + 1):
        cell(self, i, j)[0] = (cell(self, i, j)[0] - shift * cell(self, base, j)[0]) * scale
    cell(self, i, i)[0] = (own * scale - shift * cell(self, i, base)[0]) * scale


cdef void eliminate_segments(RidgePolicy self, Py_ssize_t arm) noexcept nogil:
    """Each segment takes c (B, b)(B, b)' from the matrix."""
    cdef Py_ssize_t segment, n = self.size + 1
    cdef double share
    fill(self.u, padded(n), 0.0)
    for segment in range(self.visitor.n_segments):
        if sums_of(self, arm, segment)[0] > 0:
            share = self.scaled_sums(arm, segment, self.u)
            kernels().add_square(self.matrix, self.u, n, -share)


cdef void measure_slopes(RidgePolicy self, Py_ssize_t model, Fit* fit) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(1, self.size):
        fit.freedom += 1.0 - self.ridge * inverse_of(self, model)[row_start(j) + j]
        fit.squares += slopes_of(self, model)[j] * slopes_of(self, model)[j]


cdef void measure_segments(RidgePolicy self, Py_ssize_t arm, Fit* fit) noexcept nogil:
    """A segment's effect is c (b - theta.B), and its entry of V would be c + c^2 B' V B."""
    cdef Py_ssize_t segment, n = self.size
    cdef double* sums = self.within
    cdef double share, effect
    for segment in range(self.visitor.n_segments):
        if sums_of(self, arm, segment)[0] > 0:
            share = self.scaled_sums(arm, segment, sums)
            effect, sums[n] = sums[n], 0.0
            effect = share * (effect - dot(slopes_of(self, arm), sums, n))
            kernels().multiply(inverse_of(self, arm), sums, n, self.u)
            fit.freedom += 1.0 - self.ridge * share * (1.0 + share * dot(sums, self.u, n))
            fit.squares += effect * effect
