from cbandit.core.base cimport BasePolicy


cdef class ContextualPolicy(BasePolicy):  # Learner, in engine/contract.pxd, has the other hooks.
    cdef readonly object _features
    cdef double* context  # The coded row that was last seen.
    cdef double* fallback_counts

    cdef int see_checked(self, const double* context) except -1 nogil

    # Hooks. `expect` writes every arm's predicted reward for the context, less the result.
    # `plan_batch` says that this many rewards follow with no selection between them; 0 ends that.
    # `foresee` says that only these rows will be seen, with no reward between them; NULL ends that.
    cdef double expect(self, double* out) except? -1 nogil
    cdef void plan_batch(self, Py_ssize_t rows) noexcept nogil
    cdef void foresee(self, const double* contexts, Py_ssize_t n) noexcept nogil
