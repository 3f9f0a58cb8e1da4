"""Predictions of separate models, of models with segments, and of one model for all arms.

With attributes, an arm also has an offset of its own: its mean residual, shrunk by a ridge k, with
the variance 1 / (n + k). A new arm so starts from what its attributes predict.
"""

from cbandit.core.engine.lateness cimport withholds
from cbandit.core.native.doubles cimport fill
from cbandit.core.native.triangle cimport padded, row_start
from cbandit.core.native.vector cimport kernels
from cbandit.core.state.schema cimport CACHE, DERIVED, TUNING, Schema
from cbandit.policies.contextual.columns cimport expand, to_scale
from cbandit.policies.contextual.lookahead cimport (
    can_look_ahead,
    declare_lookahead,
    take_variances,
)
from cbandit.policies.contextual.moments cimport attributes_of, sums_of
from cbandit.policies.contextual.regression cimport dot, inverse_of, slopes_of
from cbandit.policies.contextual.sparse cimport is_sparse, list_nonzero, sparse_forms


cdef class PredictingPolicy(RidgePolicy):
    cdef int declare(self, Schema schema) except -1:
        RidgePolicy.declare(self, schema)
        schema.column(&self.mean, "predicted_mean", CACHE)
        schema.column(&self.variance, "predicted_variance", CACHE)
        schema.column(&self.predicted_at, "predicted_at", CACHE)
        declare_lookahead(self, &self.ahead, schema)
        if self.shares_model:
            schema.scalar(&self.offset_ridge, "offset_ridge", TUNING)
            schema.column(&self.residuals, "residuals", TUNING)
            schema.vector(&self.entries, "entries", DERIVED, 1 + 2 * self.item.n)
        cdef Py_ssize_t room = max(row_start(self.size + 3), self.item.n * self.item.n)
        return schema.array(&self.products, "products", CACHE, room)

    cdef void see(self, const double* context) noexcept nogil:
        self.looks += 1.0
        if self.ahead.contexts:
            self.ahead.row = (context - self.ahead.contexts) // self.traits.n_features
        RidgePolicy.see(self, context)

    cdef void foresee(self, const double* contexts, Py_ssize_t n) noexcept nogil:
        self.ahead.contexts = contexts if can_look_ahead(self) else NULL
        self.ahead.n, self.ahead.first = n, -1

    cdef void predict(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        """The later picks of a top-k find their arms done."""
        cdef Py_ssize_t i = 0
        while i < n and self.predicted_at[arms[i]] == self.looks:
            i += 1
        if i == n:
            return
        self.segment = expand(&self.visitor, self.context, self.x)
        to_scale(&self.visitor, self.x, self.z)
        if self.shares_model:
            predict_shared(self, arms, n)
        elif self.visitor.n_segments:
            predict_in_segment(self, arms, n)
        else:
            predict_apart(self, arms, n)
        for i in range(n):
            self.predicted_at[arms[i]] = self.looks
            self.variance[arms[i]] = max(self.variance[arms[i]], 1e-300)
        if withholds(self):
            allow_for_late_zeros(self, arms, n)

    cdef void list_entries(self, Py_ssize_t arm) noexcept nogil:
        expand(&self.item, attributes_of(self, arm), self.a)
        to_scale(&self.item, self.a, self.a)
        list_nonzero(self.a, self.item.n, entries_of(self, arm))

    cdef void find_residual(self, Py_ssize_t arm) noexcept nogil:
        """The sum of the predictions is linear in the sum of z. Call after list_entries."""
        cdef Py_ssize_t i, n = self.visitor.n
        cdef double* sums = self.u
        self.scaled_sums(arm, 0, sums)
        self.residuals[arm] = sums[n]
        for i in range(n):
            self.residuals[arm] -= sums[i] * dot_entries(self, arm, self.slopes + i * self.item.n)


cdef void predict_apart(PredictingPolicy self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
    """z' V z is a dot product with z z', which all arms share."""
    cdef Py_ssize_t size = self.size
    kernels().dots(self.slopes, padded(size), arms, n, self.z, self.mean)
    if size > 1 + self.visitor.n_features and is_sparse(self.z, size):
        sparse_forms(self.inverse, self.z, size, arms, n, self.products, self.variance)
    elif not take_variances(self, &self.ahead, arms, n, self.variance):
        kernels().square(self.z, size, self.products)
        kernels().dots(self.inverse, row_start(size), arms, n, self.products, self.variance)


cdef void predict_in_segment(
    PredictingPolicy self, const Py_ssize_t* arms, Py_ssize_t n
) noexcept nogil:
    """A segment that is not known has no effect of its own."""
    cdef double share = 0.0, offset = 0.0
    cdef const double* z = self.within if self.segment >= 0 else self.z
    cdef Py_ssize_t arm
    for arm in arms[:n]:
        if self.segment >= 0:
            share, offset = self.eliminate(arm)
        kernels().multiply(inverse_of(self, arm), z, self.size, self.u)
        self.mean[arm] = offset + dot(slopes_of(self, arm), z, self.size)
        self.variance[arm] = share + dot(z, self.u, self.size)


cdef inline double dot_entries(
    PredictingPolicy self, Py_ssize_t arm, const double* vector
) noexcept nogil:
    cdef const double* entry = entries_of(self, arm)
    cdef double total = 0.0
    cdef Py_ssize_t k
    for k in range(<Py_ssize_t>entry[0]):
        total += entry[2 * k + 2] * vector[<Py_ssize_t>entry[2 * k + 1]]
    return total


cdef void predict_shared(
    PredictingPolicy self, const Py_ssize_t* arms, Py_ssize_t n
) noexcept nogil:
    """The context is summed out once. That leaves t.a and a' Q a for an arm with the columns a."""
    cdef Py_ssize_t arm, k, width = self.item.n
    cdef double* t = self.u
    cdef double* Q = self.products
    cdef const double* entry
    cdef double share, variance
    sum_out_context(self, t, Q)
    for arm in arms[:n]:
        entry = entries_of(self, arm)
        variance = share = 1.0 / (max(sums_of(self, arm, 0)[0], 0.0) + self.offset_ridge)
        for k in range(<Py_ssize_t>entry[0]):
            variance += entry[2 * k + 2] * dot_entries(
                self, arm, Q + <Py_ssize_t>entry[2 * k + 1] * width
            )
        self.mean[arm] = dot_entries(self, arm, t) + share * self.residuals[arm]
        self.variance[arm] = variance


cdef void sum_out_context(PredictingPolicy self, double* t, double* Q) noexcept nogil:
    """Only V's lower triangle is read, with cells off the diagonal doubled. So Q is not symmetric,
    but a' Q a is right."""
    cdef Py_ssize_t i, j, b, c, width = self.item.n
    cdef const double* z = self.z
    cdef const double* row
    cdef double factor
    fill(t, width, 0.0)
    fill(Q, width * width, 0.0)
    for i in range(self.visitor.n):
        for b in range(width if z[i] != 0 else 0):
            t[b] += z[i] * self.slopes[i * width + b]
            row = self.inverse + row_start(i * width + b)
            for j in range(i + 1):
                factor = 2.0 * z[i] * z[j]
                if factor != 0:
                    for c in range(width if j < i else b):
                        Q[b * width + c] += factor * row[j * width + c]
            Q[b * width + b] += z[i] * z[i] * row[i * width + b]


cdef void allow_for_late_zeros(
    PredictingPolicy self, const Py_ssize_t* arms, Py_ssize_t n
) noexcept nogil:
    """Of an arm's n zeros and rewards, u may yet be revised. With a prior worth k rewards, leaving
    those out multiplies its mean, and the variance of its own part, by (n + k) / (n - u + k)."""
    cdef double prior = self.offset_ridge if self.shares_model else self.constant_ridge
    cdef double unsure, sure
    cdef Py_ssize_t arm
    for arm in arms[:n]:
        unsure, sure = self.stats.withheld[arm], self.stats.count[arm] + prior
        self.mean[arm] += (self.mean[arm] + self.reward_centre) * unsure / sure
        if self.shares_model:
            self.variance[arm] += 1.0 / sure - 1.0 / (sure + unsure)
        else:
            self.variance[arm] *= 1.0 + unsure / sure
