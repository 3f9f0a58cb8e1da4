# Changing the arm statistics. The common case, one more reward, is inline.

from libc.math cimport INFINITY

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.schema cimport Schema
from cbandit.core.state.spread cimport joining_adds
from cbandit.core.state.stats cimport ArmStats


cdef int stats_declare(ArmStats* stats, Schema schema) except -1
cdef void stats_set_range(ArmStats* stats, double low, double high) noexcept nogil
cdef void stats_revise(
    ArmStats* stats, Py_ssize_t arm, double old, double new, double weight
) noexcept nogil
cdef void stats_clear(ArmStats* stats, Py_ssize_t arm) noexcept nogil
cdef void stats_find_means(ArmStats* stats) noexcept nogil
cdef void stats_pool(ArmStats* stats) noexcept nogil  # Recompute the sums over arms.

cdef double LARGEST_REWARD  # With no reward_range, `low` and `high` are this far from 0.


cdef inline double mean_of(double count, double total) noexcept nogil:
    return total / count if count > 0 else -INFINITY


cdef inline void stats_add_to_pool(ArmStats* stats, double weight, double mean) noexcept nogil:
    """Add a sample to the pooled sums of a policy with `spread`, before stats.weight includes it.
    While all rewards are equal the spread is left at 0, which rounding would otherwise spoil."""
    if stats.lowest < stats.highest:
        stats.pooled_spread += joining_adds(
            stats.weight, stats.pooled_total / stats.weight, weight, mean
        )
    stats.pooled_total += weight * mean


cdef inline void stats_add_spread(
    ArmStats* stats, Py_ssize_t arm, double weight, double mean, double spread
) noexcept nogil:
    """Of rewards with this weight, mean and spread, before the counts and sums take them in."""
    if stats.lowest < stats.highest:
        stats.spread[arm] += spread + joining_adds(stats.count[arm], stats.mean[arm], weight, mean)
        stats.pooled_spread += spread
    stats_add_to_pool(stats, weight, mean)


cdef inline void stats_add(ArmStats* stats, Py_ssize_t arm, double reward) noexcept nogil:
    """Record one reward. Under a discount, age the others first."""
    stats_add_weighted(stats, arm, reward, stats.scale)


cdef inline void stats_add_weighted(
    ArmStats* stats, Py_ssize_t arm, double reward, double weight
) noexcept nogil:
    stats.lowest = min(stats.lowest, reward)
    stats.highest = max(stats.highest, reward)
    if unlikely(stats.spread != NULL):
        stats_add_spread(stats, arm, weight, reward, 0.0)
    cdef double count = stats.count[arm] + weight, total = stats.total[arm] + weight * reward
    stats.weight += weight
    stats.rounds += 1.0
    stats.total[arm] = total
    stats.count[arm] = count
    stats.mean[arm] = total / count
