# cython: cdivision=True
# Exact samplers on an Rng. The common case of each is inline; the rare one is a call.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint64_t

from cbandit.core.native.intrinsics cimport likely, unlikely
from cbandit.core.random.rng cimport Rng, rng_next

cdef enum:
    # A random word gives a normal its layer from the low 8 bits, and a signed position from the top
    # 46. The 10 bits between are the first digits of the uniform that accepts or rejects a gamma.
    ROUGH_LEVELS = 1024

ctypedef struct Ziggurat:  # 256 layers of equal area under a falling density
    double[257] width, height

cdef Ziggurat normal_layers, exponential_layers
cdef double normal_edge(Rng* rng, size_t layer, double x) noexcept nogil
cdef double exponential_edge(Rng* rng, size_t layer, double x) noexcept nogil
cdef double gamma_edge(Rng* rng, double root, double z, double rough) noexcept nogil

cdef double log_gamma_variate(Rng* rng, double shape) noexcept nogil  # ln Gamma(shape > 0)
cdef double beta(Rng* rng, double a, double b) noexcept nogil
cdef double student(Rng* rng, double dof) noexcept nogil
cdef int64_t binomial(Rng* rng, int64_t trials, double chance) noexcept nogil


cdef inline double exponential(Rng* rng) noexcept nogil:
    cdef uint64_t bits = rng_next(rng)
    cdef size_t layer = bits & 255
    cdef double x = <int64_t>(bits >> 11) * 1.1102230246251565e-16 * exponential_layers.width[layer]
    if likely(x < exponential_layers.width[layer + 1]):
        return x
    return exponential_edge(rng, layer, x)


cdef inline double normal_from(Rng* rng, uint64_t bits) noexcept nogil:
    cdef size_t layer = bits & 255
    cdef double x = (<int64_t>bits >> 18) * 2.842170943040401e-14 * normal_layers.width[layer]
    if likely(fabs(x) < normal_layers.width[layer + 1]):
        return x
    return normal_edge(rng, layer, x)


cdef inline double normal(Rng* rng) noexcept nogil:
    return normal_from(rng, rng_next(rng))


cdef inline bint surely_accepted(double root, double z, double level) noexcept nogil:
    """The log of the acceptance ratio is at least -z^4 / (108 root min(root, root + z / 3)), so a
    large shape almost never needs the logarithms. `level` is uniform up to ROUGH_LEVELS."""
    cdef double room = root * min(root, root + z * (1.0 / 3.0))
    return level * room > ROUGH_LEVELS / 108.0 * (z * z) * (z * z)


cdef inline double gamma_cube(Rng* rng, uint64_t bits, double root) noexcept nogil:
    """Marsaglia and Tsang's method: `root` times a gamma variate of shape root^2 + 1/3 >= 1."""
    cdef double z = normal_from(rng, bits), rough = <int>((bits >> 8) & (ROUGH_LEVELS - 1))
    if unlikely(not surely_accepted(root, z, rough)):
        return gamma_edge(rng, root, z, rough)
    cdef double side = root + z * (1.0 / 3.0)
    return side * side * side


cdef inline double gamma(Rng* rng, double shape) noexcept nogil:
    """For shape >= 1."""
    cdef double root = sqrt(shape - 1.0 / 3.0)
    return gamma_cube(rng, rng_next(rng), root) / root


cdef inline double beta_odds(Rng* rng, double a, double b) noexcept nogil:
    """x / (1 - x) for x from Beta(a, b), with a, b >= 1: a ratio of two gammas."""
    cdef double root_a = sqrt(a - 1.0 / 3.0), root_b = sqrt(b - 1.0 / 3.0)
    cdef uint64_t bits_a = rng_next(rng), bits_b = rng_next(rng)
    cdef double above = root_b * gamma_cube(rng, bits_a, root_a)
    return above / (root_a * gamma_cube(rng, bits_b, root_b))
