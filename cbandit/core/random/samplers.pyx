"""Exponential, normal, gamma, beta, Student and binomial variates."""

from libc.math cimport M_PI, erfc, exp, floor, log, log1p

from cbandit.core.native.stirling cimport stirling_error
from cbandit.core.random.rng cimport rng_uniform

# Where the tails begin, such that 256 layers of equal area meet at the mode.
cdef double NORMAL_TAIL = 3.6541528853610088, EXPONENTIAL_TAIL = 7.69711747013105


cdef void stack(Ziggurat* layers, double power, double tail, double tail_area) noexcept:
    """For the density exp(-x^power / power). The bottom layer includes the tail."""
    cdef double height = exp(-tail ** power / power), area = tail * height + tail_area
    cdef int layer
    layers.width[0] = area / height
    for layer in range(1, 256):
        layers.height[layer] = height
        layers.width[layer] = (-power * log(height)) ** (1.0 / power)
        height += area / layers.width[layer]
    layers.width[256], layers.height[256] = 0.0, 1.0


stack(&normal_layers, 2, NORMAL_TAIL, sqrt(M_PI / 2) * erfc(NORMAL_TAIL / sqrt(2.0)))
stack(&exponential_layers, 1, EXPONENTIAL_TAIL, exp(-EXPONENTIAL_TAIL))


cdef inline double height_within(const Ziggurat* layers, size_t layer, Rng* rng) noexcept nogil:
    cdef double low = layers.height[layer]
    return low + rng_uniform(rng) * (layers.height[layer + 1] - low)


cdef double exponential_edge(Rng* rng, size_t layer, double x) noexcept nogil:
    """Finish a draw that fell in the tail, or where the density cuts through its layer."""
    if layer == 0:
        return EXPONENTIAL_TAIL + exponential(rng)
    return x if height_within(&exponential_layers, layer, rng) < exp(-x) else exponential(rng)


cdef double normal_edge(Rng* rng, size_t layer, double x) noexcept nogil:
    cdef double excess
    if layer == 0:
        while True:
            excess = exponential(rng) / NORMAL_TAIL
            if 2.0 * exponential(rng) > excess * excess:
                return NORMAL_TAIL + excess if x > 0 else -NORMAL_TAIL - excess
    return x if height_within(&normal_layers, layer, rng) < exp(-0.5 * x * x) else normal(rng)


cdef double gamma_edge(Rng* rng, double root, double z, double rough) noexcept nogil:
    """Finish a draw that the uniform's first digits did not settle."""
    cdef double level = rough + rng_uniform(rng), side = root + z * (1.0 / 3.0)
    cdef double y = z / (3.0 * root)
    if side <= 0 or not surely_accepted(root, z, level) and (
        log(1.0 - level / ROUGH_LEVELS)
        > root * root * (3.0 * log(1.0 + y) - y * (3.0 - y * (1.5 - y)))
    ):
        return gamma_cube(rng, rng_next(rng), root)
    return side * side * side  # A NaN also ends here, instead of looping for ever.


cdef double log_gamma_variate(Rng* rng, double shape) noexcept nogil:
    if shape >= 1:
        return log(gamma(rng, shape))
    # Gamma(a) = Gamma(a + 1) U^(1/a), which underflows for small a unless kept as a logarithm.
    cdef double boosted = log(gamma(rng, shape + 1.0))
    return boosted - exponential(rng) / shape


cdef double beta(Rng* rng, double a, double b) noexcept nogil:
    cdef double first
    if a >= 1 and b >= 1:
        first = beta_odds(rng, a, b)
        return first / (1.0 + first)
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
    return (k + 0.5) * log1p(step / m) - step + stirling_error(k) - stirling_error(m)
