"""Normal, gamma, beta, Student and binomial variates."""

from libc.math cimport M_PI, erfc, exp

from cbandit.core.checks cimport data_of, positive, real_between, whole
from cbandit.core.rng cimport Xoshiro256

import numpy as np

cdef double TAIL_START = 3.6541528853610088  # makes 256 layers of equal area meet at the mode
cdef double ziggurat_height[257]


cdef void stack_ziggurat() noexcept:
    cdef double height = exp(-0.5 * TAIL_START * TAIL_START)
    cdef double area = TAIL_START * height + sqrt(M_PI / 2) * erfc(TAIL_START / sqrt(2.0))
    cdef int layer
    ziggurat_width[0] = area / height
    for layer in range(1, 256):
        ziggurat_height[layer] = height
        ziggurat_width[layer] = sqrt(-2.0 * log(height))
        height += area / ziggurat_width[layer]
    ziggurat_width[256] = 0.0
    ziggurat_height[256] = 1.0


stack_ziggurat()


cdef double normal_edge(Rng* rng, int layer, double x) noexcept nogil:
    """Finish a draw that fell in the tail, or where the density cuts through its layer."""
    cdef double excess, low
    if layer == 0:
        while True:
            excess = exponential(rng) / TAIL_START
            if 2.0 * exponential(rng) > excess * excess:
                return TAIL_START + excess if x > 0 else -TAIL_START - excess
    low = ziggurat_height[layer]
    if low + rng_uniform(rng) * (ziggurat_height[layer + 1] - low) < exp(-0.5 * x * x):
        return x
    return normal(rng)


cdef double log_gamma_variate(Rng* rng, double shape) noexcept nogil:
    if shape >= 1:
        return log(gamma(rng, shape))
    # Gamma(a) = Gamma(a + 1) U^(1/a), which underflows for small a unless kept as a logarithm.
    cdef double boosted = log(gamma(rng, shape + 1.0))
    return boosted - exponential(rng) / shape


cdef double beta(Rng* rng, double a, double b) noexcept nogil:
    cdef double first
    if a >= 1 and b >= 1:
        first = gamma(rng, a)
        return first / (first + gamma(rng, b))
    first = log_gamma_variate(rng, a)
    return 1.0 / (1.0 + exp(log_gamma_variate(rng, b) - first))


cdef double student(Rng* rng, double dof) noexcept nogil:
    cdef double half = 0.5 * dof, z = normal(rng)
    return z * sqrt(half / (gamma(rng, half) if half >= 1 else exp(log_gamma_variate(rng, half))))


cdef int64_t binomial(Rng* rng, int64_t trials, double chance) noexcept nogil:
    """Count the uniforms below `chance` by drawing their median, a beta, and keeping one half."""
    cdef int64_t successes = 0, rank
    cdef double median
    while trials > 16:
        rank = (trials + 1) // 2
        median = beta(rng, <double>rank, <double>(trials + 1 - rank))
        if median < chance:
            successes += rank
            trials -= rank
            chance = (chance - median) / (1.0 - median)
        else:
            trials = rank - 1
            chance /= median
    for _ in range(trials):
        successes += rng_uniform(rng) < chance
    return successes


def sample(Xoshiro256 generator not None, str family, size, first=1.0, second=1.0):
    """`size` variates of the named family, whose parameters are `first` and `second`."""
    cdef int kind = ("normal", "gamma", "beta", "student", "binomial").index(family)
    cdef Py_ssize_t i, n = whole("size", size, 0, 1_000_000_000)
    cdef double a = positive("first", first, 1e18), b = real_between("second", second, 0, 1e18)
    cdef Rng* rng = generator.rng
    array = np.empty(n)
    cdef double* out = <double*>data_of(array)
    with generator.lock, nogil:
        for i in range(n):
            if kind == 0:
                out[i] = normal(rng)
            elif kind == 1:
                out[i] = exp(log_gamma_variate(rng, a))
            elif kind == 2:
                out[i] = beta(rng, a, b)
            elif kind == 3:
                out[i] = student(rng, a)
            else:
                out[i] = <double>binomial(rng, <int64_t>a, b)
    return array
