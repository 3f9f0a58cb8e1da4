# cython: cdivision=True
# What a policy knows about each arm. Counts are doubles, so they are exact up to 2^53.
#
# `count`, `total`, `spread` and `awaited` are `scale` times their true values. Without a discount,
# `scale` is 1; decay.pxd explains the rest.

ctypedef struct ArmStats:
    Py_ssize_t n_arms
    double* count
    double* total  # The sum of the rewards, in the user's unit.
    double* mean  # It is total / count, so equal histories tie exactly; -inf before any reward.
    double* spread  # The sum of squared deviations from the mean; NULL unless it is declared.
    double* pending  # Selections that await a reward.
    double* awaited  # The same, weighted like `count`.
    double* overdue  # Those of them that were already pending at the last write-off.

    double rounds  # Rewards learned, never discounted.
    double weight  # The sum of `count`.
    double n_pending  # The sum of `pending`.
    double selections, dropped  # Selections made, and rewards that came for removed arms.
    double scale  # The weight of the newest reward.
    double pooled_total  # Over all arms together. It is kept only with `spread`.
    double lowest, highest  # The extreme rewards seen.
    double low, high, per_unit  # The reward range, and 1 / (high - low).
    # The spread of all rewards together. Next to pooled_total, gcc would update the two as one
    # vector, and each sum would have to wait for the other.
    double pooled_spread
    double discount, growth, aged, half_life, timed, forgetting  # These are private to decay.
    double* withheld  # Zeros that are in `pending` instead of `count` for now. It may be NULL.


cdef inline double to_unit(const ArmStats* stats, double reward) noexcept nogil:
    """A reward or mean, mapped from the reward range to [0, 1]."""
    return min(max((reward - stats.low) * stats.per_unit, 0.0), 1.0)


cdef inline double unit_mean(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """The arm's mean on [0, 1]; 0 before any reward."""
    return to_unit(stats, stats.mean[arm])


cdef inline double exposure(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """`scale` times the pulls that count towards exploration: the rewarded and the pending."""
    return stats.count[arm] + stats.awaited[arm]
