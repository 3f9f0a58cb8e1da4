# The arithmetic of spreads. A sample's spread is its sum of squared deviations from its mean.

from cbandit.core.state.stats cimport ArmStats


cdef inline double spread_of(double count, double total, double squares) noexcept nogil:
    return squares - total * (total / count) if count > 0 else squares


cdef inline double joining_adds(
    double count, double mean, double other_count, double other_mean
) noexcept nogil:
    """What joining two samples adds to the sum of their spreads (Chan, Golub and LeVeque)."""
    if count == 0:
        return 0.0
    cdef double offset = other_mean - mean
    return offset * offset * (count / (count + other_count)) * other_count


cdef inline double revising_adds(
    double count, double total, double change, double old_plus_new
) noexcept nogil:
    """Replacing old by new adds (new - old)(new + old - mean before - mean after)."""
    return change * (old_plus_new - (2.0 * total + change) / count)


cdef inline double pooled_variance(const ArmStats* stats) noexcept nogil:
    return stats.pooled_spread / stats.weight if stats.weight > 0 else 0.0


cdef inline double pooled_mean(const ArmStats* stats) noexcept nogil:
    return stats.pooled_total / stats.weight
