# cython: cdivision=True
# Exact samplers on an Rng. The common case of each is inline; the rare one is a call.

from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from cbandit.core.intrinsics cimport likely
from cbandit.core.rng cimport Rng, rng_next, rng_uniform


cdef double ziggurat_width[257]
cdef double normal_edge(Rng* rng, int layer, double x) noexcept nogil

cdef double log_gamma_variate(Rng* rng, double shape) noexcept nogil  # ln Gamma(shape > 0)
cdef double beta(Rng* rng, double a, double b) noexcept nogil
cdef double student(Rng* rng, double dof) noexcept nogil
cdef int64_t binomial(Rng* rng, int64_t trials, double chance) noexcept nogil


cdef inline double exponential(Rng* rng) noexcept nogil:
    return -log(1.0 - rng_uniform(rng))


cdef inline double normal(Rng* rng) noexcept nogil:
    """A ziggurat of 256 layers: the low bits choose the layer, the top 53 a signed position."""
    cdef uint64_t bits = rng_next(rng)
    cdef int layer = bits & 255
    cdef double x = (<int64_t>bits >> 11) * 2.220446049250313e-16 * ziggurat_width[layer]
    if likely(fabs(x) < ziggurat_width[layer + 1]):
        return x
    return normal_edge(rng, layer, x)


cdef inline double gamma(Rng* rng, double shape) noexcept nogil:
    """Marsaglia and Tsang's method, for shape >= 1."""
    cdef double d = shape - 1.0 / 3.0, c = 1.0 / sqrt(9.0 * d), y, root, u
    while True:
        y = c * normal(rng)
        root = 1.0 + y
        u = rng_uniform(rng)
        # The log of the acceptance ratio is at least -3/4 d y^4 / min(1, 1 + y), so a large
        # shape almost never needs the logarithms.
        if likely(u * min(root, 1.0) > 0.75 * d * (y * y) * (y * y)):
            break
        if root <= 0:
            continue
        if not log(1.0 - u) > d * (3.0 * log(root) - y * (3.0 - y * (1.5 - y))):  # or NaN
            break
    return d * root * root * root
