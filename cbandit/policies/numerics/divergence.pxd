# The Kullback-Leibler divergence between Bernoulli distributions, and the means to give it.

from libc.math cimport INFINITY, log

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.decay cimport unscaled
from cbandit.core.state.stats cimport ArmStats, unit_mean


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


cdef inline double cap_for(double pulls) noexcept nogil:
    return (pulls + 0.5) / (pulls + 1.0)


cdef inline double capped_mean(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """unit_mean, but at most (n + 1/2) / (n + 1) while the arm has pending selections.

    By the KL divergence nothing can rival a mean of 1, so one lucky first click would otherwise
    take all traffic until the next reward came.
    """
    cdef double pulls
    if unlikely(stats.awaited[arm] > 0):
        pulls = stats.count[arm] / (stats.awaited[arm] / stats.pending[arm])  # When last selected.
        return min(unit_mean(stats, arm), cap_for(pulls))
    return unit_mean(stats, arm)


cdef inline bint selection_lowers_mean(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """Whether one more pending selection would lower the arm's capped_mean."""
    cdef bint is_current = stats.awaited[arm] == stats.pending[arm] * stats.scale > 0
    return not is_current and unit_mean(stats, arm) > cap_for(unscaled(stats, stats.count[arm]))


cdef inline double best_capped_mean(
    const ArmStats* stats, const Py_ssize_t* arms, Py_ssize_t n
) noexcept nogil:
    cdef double best = 0.0
    cdef Py_ssize_t i
    for i in range(n):
        best = max(best, capped_mean(stats, arms[i]))
    return best
