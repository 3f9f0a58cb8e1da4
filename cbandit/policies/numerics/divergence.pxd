# The Kullback-Leibler divergence between Bernoulli distributions.

from libc.math cimport INFINITY, log


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0.0


cdef inline double log_one_plus(double x) noexcept nogil:
    """log1p for x >= -1/2, by way of the faster log: add back what rounding 1 + x lost."""
    cdef double rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


cdef inline double kl_up_to(double p, double q) noexcept nogil:
    """kl(p, q) if q > p, and otherwise 0. Written in q - p, so it is accurate when that is tiny."""
    if not q > p:
        return 0.0
    if q >= 1:
        return INFINITY
    cdef double failures = (1.0 - p) * log_one_plus((q - p) / (1.0 - q))
    return max(failures - p * log_one_plus((q - p) / p), 0.0) if p > 1e-300 else failures
