"""The discount, forget() and the half-life. See decay.pxd for the idea."""

from libc.math cimport pow
from libc.stdint cimport uint64_t

from cbandit.core.native.doubles cimport bits_of
from cbandit.core.state.accumulate cimport mean_of, stats_clear, stats_pool
from cbandit.core.state.schema cimport DERIVED, LOCAL, NON_NEGATIVE

# Rescaling by a power of two is exact. With rewards up to 1e100, squares stay finite.
cdef double LARGEST_SCALE = 2.0 ** 256
cdef double LEAST_COUNT = 1e-100  # A smaller count has underflowed, and the arm is untried again.


cdef int declare_decay(ArmStats* stats, Schema schema) except -1:
    schema.scalar(&stats.scale, "scale", LOCAL, 1.0)
    schema.scalar(&stats.timed, "is_timed", DERIVED)
    schema.scalar(&stats.forgetting, "forgetting_rate", LOCAL | NON_NEGATIVE)
    return schema.scalar(&stats.aged, "aged", LOCAL)


cdef void set_decay(ArmStats* stats, double discount, double half_life) noexcept nogil:
    stats.discount, stats.growth, stats.half_life = discount, 1.0 / discount, half_life


cdef int check_decay(const ArmStats* stats) except -1:
    if not 1 <= stats.scale <= 1e100:
        raise ValueError("the scale of the counts is impossible")
    return 0


cdef void multiply(ArmStats* stats, double factor) noexcept nogil:
    cdef double count, total, least = LEAST_COUNT
    cdef uint64_t underflowed = 0
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        count, total = stats.count[arm] * factor, stats.total[arm] * factor
        underflowed |= bits_of(stats.count[arm] if count < least else 0.0)
        stats.count[arm], stats.total[arm], stats.mean[arm] = count, total, mean_of(count, total)
    if stats.spread != NULL:
        for arm in range(stats.n_arms):
            stats.spread[arm] *= factor
    stats.weight *= factor
    stats.pooled_total *= factor
    stats.pooled_spread *= factor
    if underflowed:
        for arm in range(stats.n_arms):
            if stats.count[arm] < least:
                stats_clear(stats, arm)
        stats_pool(stats)


cdef void age_by_factor(ArmStats* stats, double factor) noexcept nogil:
    multiply(stats, factor)
    stats.aged = True


cdef void age_by_clock(ArmStats* stats, double factor) noexcept nogil:
    """In a steady state, one of the `weight` rewards that it remembers goes as each comes."""
    multiply(stats, factor)
    cdef double forgotten = 1.0 - stats.weight / stats.rounds if stats.rounds > 0 else 0.0
    stats.forgetting = max(forgotten, 0.0) / max(stats.weight, 1.0)


cdef bint next_reward_rescales(const ArmStats* stats) noexcept nogil:
    return stats.scale * stats.growth >= LARGEST_SCALE


cdef bint age_by_rewards(ArmStats* stats, double rewards) noexcept nogil:
    cdef Py_ssize_t arm
    cdef double factor = 1.0 / LARGEST_SCALE
    stats.scale *= stats.growth if rewards == 1 else pow(stats.growth, rewards)
    if stats.scale < LARGEST_SCALE:
        return False
    if stats.scale < 1e10 * LARGEST_SCALE:
        stats.scale *= factor
    else:
        factor, stats.scale = 1.0 / stats.scale, 1.0
    multiply(stats, factor)
    for arm in range(stats.n_arms):
        stats.awaited[arm] = stats.pending[arm] * stats.scale
    return True


cdef double aged_revision(
    const ArmStats* stats, Py_ssize_t arm, double old, double new
) noexcept nogil:
    """The old reward may have aged to any weight up to 1. So the change new - old is multiplied by
    min(1, the arm's true count), and then clipped to keep the arm's mean in the reward range."""
    cdef double total, count = stats.count[arm]
    if not has_aged(stats):
        return new
    if count < stats.scale:
        new = old + (new - old) * (count / stats.scale)
    total = stats.total[arm] + stats.scale * (new - old)
    return new + (min(max(total, count * stats.low), count * stats.high) - total) / stats.scale
