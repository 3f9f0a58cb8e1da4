"""Normal, gamma, beta, Student and binomial variates."""

from libc.math cimport M_PI, erfc, exp, floor, log1p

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
    cdef int64_t successes = 0
    if trials <= 24:
        for _ in range(trials):
            successes += rng_uniform(rng) < chance
        return successes
    if chance > 0.5:
        return trials - binomial(rng, trials, 1.0 - chance)
    if trials * chance >= 10:
        return binomial_by_rejection(rng, trials, chance)
    return binomial_by_inversion(rng, trials, chance) if chance > 0 else 0


cdef int64_t binomial_by_inversion(Rng* rng, int64_t n, double p) noexcept nogil:
    """Walk up from 0 by f(k) = f(k - 1) (n + 1 - k) / k p / q, for a small mean."""
    cdef double odds = p / (1.0 - p), mass = exp(n * log1p(-p)), u = rng_uniform(rng)
    cdef int64_t k = 0
    while u >= mass:
        if mass == 0:  # the masses, rounded, add up to less than u
            return binomial_by_inversion(rng, n, p)
        u -= mass
        k += 1
        mass *= odds * (n + 1 - k) / k
    return k


cdef int64_t binomial_by_rejection(Rng* rng, int64_t n, double p) noexcept nogil:
    """Hörmann's transformed rejection (BTRS, 1993), for p <= 1/2 and n p >= 10."""
    cdef double sd = sqrt(n * p * (1.0 - p)), b = 1.15 + 2.53 * sd
    cdef double a = -0.0873 + 0.0248 * b + 0.01 * p, u, v, edge, offset
    cdef int64_t k, mode = <int64_t>((n + 1.0) * p)
    while True:
        u, v = rng_uniform(rng) - 0.5, rng_uniform(rng)
        edge = 0.5 - fabs(u)
        offset = floor((2.0 * a / edge + b) * u + (n * p - mode) + 0.5)
        if not -mode <= offset <= n - mode:
            continue
        k = mode + <int64_t>offset
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return k
        v *= (2.83 + 5.1 / b) * sd / (a / (edge * edge) + b)
        if 0 <= k <= n and is_under_binomial(v, n, p, mode, k):
            return k


cdef bint is_under_binomial(
    double height, int64_t n, double p, int64_t mode, int64_t k
) noexcept nogil:
    """Whether height <= f(k) / f(mode): by the recurrence if k is near, else in logarithms."""
    cdef double odds = p / (1.0 - p), rise = 1.0, fall = 1.0
    cdef int64_t i
    if -16 < k - mode < 16:
        for i in range(min(k, mode), max(k, mode)):
            rise *= odds * (n - i)
            fall *= i + 1
        return height * fall <= rise if k > mode else height * rise <= fall
    return log(height) <= (
        (k - mode) * log(odds * (n - mode) / mode)
        - log_factorial_excess(k, mode) - log_factorial_excess(n - k, n - mode)
    )


cdef double log_factorial_excess(int64_t k, int64_t m) noexcept nogil:
    """ln(k! / m!) - (k - m) ln m, in a form whose terms are no larger than k - m."""
    if k == 0:
        return log_factorial_excess(1, m) + log(<double>m)
    cdef double step = <double>(k - m)
    return (k + 0.5) * log1p(step / m) - step + stirling_rest(k) - stirling_rest(m)


cdef double stirling_rest(int64_t k) noexcept nogil:
    """ln k! - (k + 1/2) ln k + k - ln(2 pi) / 2, for k >= 1."""
    if k < 20:
        return stirling_rest(k + 1) + (k + 0.5) * log1p(1.0 / k) - 1.0
    cdef double x = 1.0 / k, y = x * x
    return x * (1.0 / 12 - y * (1.0 / 360 - y * (1.0 / 1260 - y / 1680)))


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
