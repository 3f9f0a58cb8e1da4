# cython: cdivision=True
# What a policy knows about each arm. Counts are doubles, so they are exact up to 2^53.
#
# Discounting is O(1): instead of shrinking every arm by g, each new reward weighs 1/g more than
# the last. `count`, `total`, `spread` and `awaited` are therefore `scale` times their true
# values; without a discount, `scale` is 1.

from libc.math cimport INFINITY

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.table cimport Schema


ctypedef struct ArmStats:
    Py_ssize_t n_arms
    double* count
    double* total  # sum of rewards, in the user's unit
    double* mean  # total / count, so equal histories tie exactly; -inf before any reward
    double* spread  # sum of squared deviations from the mean; NULL unless declared
    double* pending  # selections that await a reward
    double* awaited  # the same, weighted like `count`
    double* overdue  # those of them that were already pending at the last write-off

    double rounds  # rewards learned, never discounted
    double weight  # sum of `count`
    double n_pending  # sum of `pending`
    double waited  # rewards since the last write-off, less the selections then pending
    double scale, growth  # the weight of the newest reward, and 1/g
    double pooled_total  # over all arms together; kept only with `spread`
    double lowest, highest  # the extreme rewards seen
    double aged  # 1 once forget() has been called
    double low, high, per_unit  # the reward range, and 1 / (high - low)
    # Not beside pooled_total: gcc would keep the two in one register, each waiting for the other.
    double pooled_spread

cdef int stats_declare(ArmStats* stats, Schema schema) except -1
cdef void stats_start(ArmStats* stats, double low, double high, double discount) noexcept nogil
cdef void stats_revise(ArmStats* stats, Py_ssize_t arm, double old, double new) noexcept nogil
cdef void stats_clear(ArmStats* stats, Py_ssize_t arm) noexcept nogil


cdef inline double mean_of(double count, double total) noexcept nogil:
    return total / count if count > 0 else -INFINITY


cdef inline double joined_spread(
    double count, double mean, double new_count, double new_mean
) noexcept nogil:
    """What joining two samples adds to the sum of their own spreads (Chan, Golub and LeVeque)."""
    if count <= 0:
        return 0.0
    cdef double offset = new_mean - mean
    return offset * offset * (count / (count + new_count)) * new_count


cdef inline void stats_add_spread(ArmStats* stats, Py_ssize_t arm, double reward) noexcept nogil:
    """The second-moment part of stats_add, called before the counts change."""
    if stats.lowest < stats.highest:  # equal rewards have no spread, not even from rounding
        stats.spread[arm] += joined_spread(stats.count[arm], stats.mean[arm], stats.scale, reward)
        stats.pooled_spread += joined_spread(
            stats.weight, stats.pooled_total / stats.weight, stats.scale, reward
        )
    stats.pooled_total += stats.scale * reward


cdef inline void stats_count(
    ArmStats* stats, Py_ssize_t arm, double reward, double weight
) noexcept nogil:
    """All of stats_add for a reward between `lowest` and `highest`, if there is no `spread`."""
    cdef double count = stats.count[arm] + weight, total = stats.total[arm] + weight * reward
    stats.weight += weight
    stats.rounds += 1.0
    stats.total[arm] = total
    stats.count[arm] = count
    stats.mean[arm] = total / count


cdef inline void stats_add(ArmStats* stats, Py_ssize_t arm, double reward) noexcept nogil:
    """Record one reward. Under a discount, call stats_age first."""
    stats.lowest = min(stats.lowest, reward)
    stats.highest = max(stats.highest, reward)
    if unlikely(stats.spread != NULL):
        stats_add_spread(stats, arm, reward)
    stats_count(stats, arm, reward, stats.scale)


cdef inline void stats_add_pending(ArmStats* stats, Py_ssize_t arm, double change) noexcept nogil:
    stats.pending[arm] += change
    stats.awaited[arm] = stats.pending[arm] * stats.scale
    stats.n_pending += change


cdef inline double to_unit(const ArmStats* stats, double reward) noexcept nogil:
    """A reward or mean, mapped from the reward range to [0, 1]."""
    return min(max((reward - stats.low) * stats.per_unit, 0.0), 1.0)


cdef inline double unit_mean(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """The arm's mean on [0, 1]; 0 before any reward."""
    return to_unit(stats, stats.mean[arm])


cdef inline double doubt_limit(double pulls) noexcept nogil:
    return (pulls + 0.5) / (pulls + 1.0)


cdef inline double capped_mean(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """unit_mean, but at most (n + 1/2) / (n + 1) while the arm has pending selections.

    By the KL divergence nothing can rival a mean of 1, so one lucky first click would otherwise
    take all traffic until the next reward came.
    """
    cdef double pulls
    if unlikely(stats.awaited[arm] > 0):
        pulls = stats.count[arm] * stats.pending[arm] / stats.awaited[arm]  # as of the selection
        return min(unit_mean(stats, arm), doubt_limit(pulls))
    return unit_mean(stats, arm)


cdef inline double exposure(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """`scale` times the pulls that count towards exploration: the rewarded and the pending."""
    return stats.count[arm] + stats.awaited[arm]


cdef inline double unscaled(const ArmStats* stats, double weight) noexcept nogil:
    return weight / stats.scale if stats.growth > 1 else weight


cdef inline double pulls_exposed(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    return unscaled(stats, exposure(stats, arm))


cdef inline double elapsed(const ArmStats* stats) noexcept nogil:
    """The t of an index: rounds played, or the sum of the aged counts; plus pending selections."""
    if unlikely(stats.growth > 1 or stats.aged):
        return stats.weight / stats.scale + stats.n_pending
    return stats.rounds + stats.n_pending
