"""Arm statistics: everything but the common case, which is inline in stats.pxd."""

from libc.string cimport memset

from cbandit.core.columns cimport LANES, fill, lanes_for, sum_of
from cbandit.core.table cimport CACHE, LOCAL, SUMMED

# Rescaling by a power of two is exact. With rewards up to 1e100, squares stay finite.
cdef double LARGEST_SCALE = 2.0 ** 256
cdef double SMALLEST_COUNT = 1e-100  # below this a count has underflowed: the arm is untried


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


cdef inline void set_mean(ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    stats.mean[arm] = mean_of(stats.count[arm], stats.total[arm])


cdef void stats_derive(ArmStats* stats) noexcept nogil:
    """Recompute the fields that are not saved."""
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        set_mean(stats, arm)
    stats.n_pending = sum_of(stats.pending, stats.n_arms)


cdef double spread_about(const ArmStats* stats, double centre) noexcept nogil:
    """The sum of every reward's squared deviation from `centre`."""
    cdef bint varied = stats.lowest < stats.highest  # otherwise any offset is rounding error
    cdef double[LANES] sums
    cdef double count, offset, spread
    cdef Py_ssize_t lane, start = 0
    memset(sums, 0, sizeof(sums))
    while start < stats.n_arms:
        for lane in range(lanes_for(stats.n_arms - start)):
            count, offset = stats.count[start + lane], stats.mean[start + lane] - centre
            spread = stats.spread[start + lane] + (count * offset * offset if varied else 0.0)
            sums[lane] += spread if count > 0 else 0.0
        start += LANES
    return sum_of(sums, lanes_for(stats.n_arms))


cdef void stats_pool(ArmStats* stats) noexcept nogil:
    """Recompute the sums over arms, after a change to many of them."""
    stats.weight = sum_of(stats.count, stats.n_arms)
    if stats.spread != NULL:
        stats.pooled_total = sum_of(stats.total, stats.n_arms)
        stats.pooled_spread = spread_about(stats, stats.pooled_total / stats.weight)


cdef void stats_clear(ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    stats.count[arm] = stats.total[arm] = 0.0
    stats.mean[arm] = -INFINITY
    if stats.spread != NULL:
        stats.spread[arm] = 0.0


cdef void stats_multiply(ArmStats* stats, double factor) noexcept nogil:
    """Multiply the weight of every reward so far."""
    cdef Py_ssize_t arm
    cdef double count, total, smallest = SMALLEST_COUNT
    for arm in range(stats.n_arms):
        count, total = stats.count[arm] * factor, stats.total[arm] * factor
        stats.mean[arm] = -INFINITY if count < smallest else total / count
        stats.count[arm] = 0.0 if count < smallest else count
        stats.total[arm] = 0.0 if count < smallest else total
    for arm in range(stats.n_arms if stats.spread else 0):
        stats.spread[arm] *= factor if stats.count[arm] > 0 else 0.0
    stats_pool(stats)


cdef bint stats_age(ArmStats* stats, double growth) noexcept nogil:
    """Make future rewards weigh `growth` times more. True if every arm had to be rewritten."""
    cdef Py_ssize_t arm
    cdef double factor = 1.0 / LARGEST_SCALE
    stats.scale *= growth
    if stats.scale < LARGEST_SCALE:
        return False
    if stats.scale < 1e10 * LARGEST_SCALE:
        stats.scale *= factor
    else:
        factor, stats.scale = 1.0 / stats.scale, 1.0
    stats_multiply(stats, factor)
    for arm in range(stats.n_arms):
        stats.awaited[arm] = stats.pending[arm] * stats.scale
    return True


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
    set_mean(stats, arm)
