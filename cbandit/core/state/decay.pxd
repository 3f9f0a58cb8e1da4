# How evidence ages. No other module reads the fields of ArmStats that are private to this one.
#
# A discount g costs O(1) a reward: instead of shrinking every arm by g, each new reward weighs
# `growth` = 1/g times more than the last. That weight is `scale`, and only when it grows too large
# is every arm rescaled. forget() shrinks every arm at once, and sets `aged`. So
# does each step of a half-life, which engine/clock.pxd takes, but it leaves `aged` alone.

from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.schema cimport Schema
from cbandit.core.state.stats cimport ArmStats, exposure


cdef int declare_decay(ArmStats* stats, Schema schema) except -1
cdef void set_decay(ArmStats* stats, double discount, double half_life) noexcept nogil
cdef int check_decay(const ArmStats* stats) except -1

# Age all evidence as this many new rewards do. Returns True if every arm had to be rescaled.
cdef bint age_by_rewards(ArmStats* stats, double rewards) noexcept nogil
cdef bint next_reward_rescales(const ArmStats* stats) noexcept nogil
cdef void age_by_factor(ArmStats* stats, double factor) noexcept nogil
cdef void age_by_clock(ArmStats* stats, double factor) noexcept nogil
# The value to revise a reward to, given that the old one may have aged and the change has not.
cdef double aged_revision(
    const ArmStats* stats, Py_ssize_t arm, double old, double new
) noexcept nogil


cdef inline double discount_of(const ArmStats* stats) noexcept nogil:
    return stats.discount


cdef inline bint is_discounted(const ArmStats* stats) noexcept nogil:
    """Whether each reward changes the true statistics of every arm, which few caches survive."""
    return stats.growth > 1


cdef inline double half_life_of(const ArmStats* stats) noexcept nogil:
    """In seconds, or 0 for none."""
    return stats.half_life


cdef inline bint is_timed(const ArmStats* stats) noexcept nogil:
    """Whether the statistics change with the clock."""
    return stats.timed != 0


cdef inline void set_timed(ArmStats* stats) noexcept nogil:
    stats.timed = True


cdef inline bint forgets(const ArmStats* stats) noexcept nogil:
    return stats.growth > 1 or stats.half_life > 0


cdef inline double forgetting_rate(const ArmStats* stats) noexcept nogil:
    """The share of the evidence that is forgotten for each new reward."""
    return stats.forgetting if stats.half_life > 0 else 1.0 - stats.discount


cdef inline bint has_aged_alone(const ArmStats* stats) noexcept nogil:
    """Whether its evidence has aged in a way that other workers' cannot."""
    return stats.growth > 1 or stats.aged != 0


cdef inline bint has_aged(const ArmStats* stats) noexcept nogil:
    """Whether any reward may weigh less than it did."""
    return has_aged_alone(stats) or stats.half_life > 0


cdef inline double unscaled(const ArmStats* stats, double weight) noexcept nogil:
    """The true value of a count or sum."""
    return weight / stats.scale if stats.growth > 1 else weight


cdef inline double successes_of(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """The true sum of the arm's rewards, each mapped to [0, 1]."""
    cdef double count = unscaled(stats, stats.count[arm])
    cdef double successes = (unscaled(stats, stats.total[arm]) - count * stats.low) * stats.per_unit
    return min(max(successes, 0.0), count)


cdef inline double pulls_exposed(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """The n of an index. For an untried arm it is just above 0, which keeps the index finite."""
    return max(unscaled(stats, exposure(stats, arm)), 1e-200)


cdef inline double elapsed(const ArmStats* stats) noexcept nogil:
    """The t of an index: rounds played, or the sum of the aged counts; plus pending selections."""
    if unlikely(has_aged_alone(stats) or is_timed(stats)):
        return stats.weight / stats.scale + stats.n_pending
    return stats.rounds + stats.n_pending
