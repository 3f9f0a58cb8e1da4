# The functions that __init__.pxd offers to other Cython code. They are calls, and not inline, so
# that the engine and the samplers can change without a change to this header.

from libc.stdint cimport int64_t

from cbandit.core.contextual cimport ContextualPolicy
from cbandit.core.engine.contract cimport Learner
from cbandit.core.policy cimport Policy
from cbandit.core.random.rng cimport Rng
from cbandit.core.state.stats cimport ArmStats


cdef int lock_policy(Learner policy) except -1
cdef void unlock_policy(Learner policy) noexcept

cdef Py_ssize_t select(Policy policy) except -1 nogil
cdef Py_ssize_t choose(Policy policy, double* propensity) except -1 nogil
cdef Py_ssize_t select_among(
    Policy policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity
) except -1 nogil
cdef int update(Policy policy, Py_ssize_t arm, double reward) except -1 nogil
cdef int update_with(
    Policy policy, Py_ssize_t arm, double reward, double propensity
) except -1 nogil
cdef int update_at(
    Policy policy, Py_ssize_t arm, double reward, double propensity, double time
) except -1 nogil
cdef int update_all(Policy policy, const double* rewards) except -1 nogil
cdef double elapsed(const ArmStats* stats) noexcept nogil

# A context is traits.n_features doubles: a category as its index, and NaN for a missing value.
# `propensity` may be NULL, and so may `arms`, to select from all.
cdef Py_ssize_t select_for(ContextualPolicy policy, const double* context) except -1 nogil
cdef Py_ssize_t choose_for(
    ContextualPolicy policy, const double* context, const Py_ssize_t* arms, Py_ssize_t n,
    double* propensity,
) except -1 nogil
cdef int update_for(
    ContextualPolicy policy, Py_ssize_t arm, double reward, const double* context
) except -1 nogil

cdef double rng_normal(Rng* rng) noexcept nogil
cdef double rng_exponential(Rng* rng) noexcept nogil
cdef double rng_gamma(Rng* rng, double shape) noexcept nogil
cdef double rng_beta(Rng* rng, double a, double b) noexcept nogil
cdef int64_t rng_binomial(Rng* rng, int64_t trials, double chance) noexcept nogil
