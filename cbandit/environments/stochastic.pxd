cimport cython
from libc.math cimport copysign

from cbandit.core.rng cimport Rng, rng_uniform
from cbandit.environments.environment cimport Environment


@cython.final
cdef class Bernoulli(Environment):
    pass


cdef inline double flip(Rng* rng, double mean) noexcept nogil:
    """Bernoulli's reward. The run loop calls it directly, which halves what a reward costs."""
    return 0.5 - copysign(0.5, rng_uniform(rng) - mean)  # 1 if u < mean, with no branch
