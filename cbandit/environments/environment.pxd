# The contract of an environment. Arms are positions, and t counts rounds from 0.
#
# All threads of a simulation share one environment, so `reward` and `total` must not change it.
# One that overrides `observe` may: each run gets its own, from copy.deepcopy.

from libc.math cimport NAN, copysign
from libc.stdint cimport int64_t

from cbandit.core.native.intrinsics cimport likely
from cbandit.core.random.rng cimport Rng, rng_uniform


cdef class Environment:
    cdef Py_ssize_t n_arms
    cdef const double* mean  # each arm's expected reward; NULL if that is not constant

    cdef bint flips  # it is the built-in Bernoulli, whose reward needs no call
    cdef object labels, mean_array, numpy_rng

    # The one hook that an environment must supply. Draw from `rng` alone.
    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil
    # The sum of n rewards of the arm. Without it, realized regret needs every arm's reward in
    # every round.
    cdef double total(self, Py_ssize_t arm, int64_t n, Rng* rng) except? -1e308 nogil
    # What the policy played, and got, in the round just ended.
    cdef int observe(self, Py_ssize_t arm, double reward) except -1 nogil


cdef bint has_totals(Environment environment) except -1
cdef bint observes(Environment environment) except -1
cdef object matrix(str requirement, object rows)
cdef int check_new(Environment environment) except -1


cdef inline double flip(Rng* rng, double mean) noexcept nogil:
    return 0.5 - copysign(0.5, rng_uniform(rng) - mean)  # 1 if u < mean, with no branch


cdef inline double draw_reward(
    Environment environment, Py_ssize_t arm, int64_t t, Rng* rng
) except? NAN nogil:
    """environment.reward, at half the cost for Bernoulli arms."""
    if likely(environment.flips):
        return flip(rng, environment.mean[arm])
    return environment.reward(arm, t, rng)
