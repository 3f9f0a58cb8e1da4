"""The rarer changes to the arm statistics, and the passes over all arms."""

from cbandit.core.native.doubles cimport sum_of
from cbandit.core.state.schema cimport DERIVED, HIGHEST, LOCAL, LOWEST, NON_NEGATIVE, SUMMED
from cbandit.core.state.spread cimport revising_adds

LARGEST_REWARD = 1e100


cdef int stats_declare(ArmStats* stats, Schema schema) except -1:
    schema.column(&stats.count, "count", SUMMED | NON_NEGATIVE)
    schema.column(&stats.total, "total", SUMMED)
    schema.column(&stats.mean, "mean", DERIVED, -INFINITY)
    schema.scalar(&stats.rounds, "rounds", SUMMED | NON_NEGATIVE)
    schema.scalar(&stats.selections, "selections", SUMMED)
    schema.scalar(&stats.dropped, "dropped", LOCAL)
    schema.scalar(&stats.weight, "weight", LOCAL | NON_NEGATIVE)
    schema.scalar(&stats.pooled_total, "pooled_total", LOCAL)
    schema.scalar(&stats.pooled_spread, "pooled_spread", LOCAL)
    schema.scalar(&stats.lowest, "lowest", LOWEST)
    return schema.scalar(&stats.highest, "highest", HIGHEST)


cdef void stats_set_range(ArmStats* stats, double low, double high) noexcept nogil:
    stats.low, stats.high = low, high
    stats.lowest, stats.highest = high, low
    stats.per_unit = 1.0 / (high - low)
    if (high - low) * stats.per_unit < 1.0:
        stats.per_unit *= 1.0 + 2.3e-16  # The top of the range must map to exactly 1.


cdef void stats_clear(ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    stats.count[arm] = stats.total[arm] = 0.0
    stats.mean[arm] = -INFINITY
    if stats.spread != NULL:
        stats.spread[arm] = 0.0


cdef inline double revised_spread(
    double spread, double count, double total, double change, double old_plus_new
) noexcept nogil:
    if count <= 0:
        return spread
    return max(spread + revising_adds(count, total, change, old_plus_new), 0.0)


cdef void stats_revise(
    ArmStats* stats, Py_ssize_t arm, double old, double new, double weight
) noexcept nogil:
    cdef double change = weight * stats.scale * (new - old)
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


cdef void stats_find_means(ArmStats* stats) noexcept nogil:
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        stats.mean[arm] = mean_of(stats.count[arm], stats.total[arm])


cdef void stats_pool(ArmStats* stats) noexcept nogil:
    stats.weight = sum_of(stats.count, stats.n_arms)
    if stats.spread == NULL:
        return
    stats.pooled_total = sum_of(stats.total, stats.n_arms)
    cdef double offset, spread = 0.0, centre = stats.pooled_total / stats.weight
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        if stats.count[arm] > 0:  # If all rewards are equal, any offset is rounding error.
            offset = stats.mean[arm] - centre if stats.lowest < stats.highest else 0.0
            spread += stats.spread[arm] + stats.count[arm] * offset * offset
    stats.pooled_spread = spread
