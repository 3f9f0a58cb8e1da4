"""Arm statistics: the common case is inline in stats.pxd, and passes over all arms are in bulk."""

from cbandit.core.native.doubles cimport fill
from cbandit.core.state.table cimport CACHE, LOCAL, SUMMED


cdef int stats_declare(ArmStats* stats, Schema schema) except -1:
    schema.column(&stats.count, "count", SUMMED)
    schema.column(&stats.total, "total", SUMMED)
    schema.column(&stats.mean, "mean", CACHE)
    schema.column(&stats.pending, "pending", LOCAL)
    schema.column(&stats.awaited, "awaited", LOCAL)
    schema.column(&stats.overdue, "overdue", LOCAL)
    schema.scalar(&stats.rounds, "rounds", SUMMED)
    schema.scalar(&stats.weight, "weight", LOCAL)
    schema.scalar(&stats.n_pending, "n_pending", CACHE)
    schema.scalar(&stats.waited, "waited", LOCAL)
    schema.scalar(&stats.scale, "scale", LOCAL)
    schema.scalar(&stats.pooled_total, "pooled_total", LOCAL)
    schema.scalar(&stats.pooled_spread, "pooled_spread", LOCAL)
    schema.scalar(&stats.lowest, "lowest", LOCAL)
    schema.scalar(&stats.highest, "highest", LOCAL)
    schema.scalar(&stats.aged, "aged", LOCAL)
    return 0


cdef void stats_start(ArmStats* stats, double low, double high, double discount) noexcept nogil:
    stats.low, stats.high = low, high
    stats.lowest, stats.highest = high, low
    stats.per_unit = 1.0 / (high - low)
    if (high - low) * stats.per_unit < 1.0:
        stats.per_unit *= 1.0 + 2.3e-16  # the top of the range must map to exactly 1
    stats.scale = 1.0
    stats.growth = 1.0 / discount
    fill(stats.mean, stats.n_arms, -INFINITY)


cdef void stats_clear(ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    stats.count[arm] = stats.total[arm] = 0.0
    stats.mean[arm] = -INFINITY
    if stats.spread != NULL:
        stats.spread[arm] = 0.0


cdef inline double revised_spread(
    double spread, double count, double total, double change, double old_plus_new
) noexcept nogil:
    """Replacing old by new adds (new - old)(new + old - mean before - mean after)."""
    if count <= 0:
        return spread
    return max(spread + change * (old_plus_new - (2.0 * total + change) / count), 0.0)


cdef void stats_revise(ArmStats* stats, Py_ssize_t arm, double old, double new) noexcept nogil:
    cdef double change = stats.scale * (new - old)
    stats.lowest = min(stats.lowest, new)
    stats.highest = max(stats.highest, new)
    if stats.spread != NULL:
        stats.spread[arm] = revised_spread(
            stats.spread[arm], stats.count[arm], stats.total[arm], change, old + new
        )
        stats.pooled_spread = revised_spread(
            stats.pooled_spread, stats.weight, stats.pooled_total, change, old + new
        )
        stats.pooled_total += change
    stats.total[arm] += change
    stats.mean[arm] = mean_of(stats.count[arm], stats.total[arm])
