"""Learning from aggregates: a count, a sum and perhaps a sum of squares for each arm."""

from libc.math cimport INFINITY, ceil, fabs, pow

from cbandit.core.checks cimport data_of, float_column
from cbandit.core.driver cimport count_latest
from cbandit.core.feedback cimport discount_by, settle_pending, wait_for_pending
from cbandit.core.labels cimport REMOVED, Positions
from cbandit.core.learner cimport STATISTICS, invalidate
from cbandit.core.stats cimport ArmStats, stats_add_totals, stats_clear, stats_pool, unscaled

cdef double LARGEST_COUNT = 1e15
cdef double SLACK = 1e-6  # relative: databases often sum in single precision


cdef inline double spread_of(double count, double total, double squares) noexcept:
    return squares - total * (total / count) if count > 0 else squares


cdef inline int check_row(
    ArmStats* stats, Py_ssize_t row, double count, double total, const double* squares
) except -1:
    if not (count == 0 or 1e-15 <= count <= LARGEST_COUNT):
        raise ValueError(f"row {row}: a count must be between 0 and 1e15, not {count}")
    cdef double slack = SLACK * count * max(fabs(stats.low), fabs(stats.high))
    if not count * stats.low - slack <= total <= count * stats.high + slack:
        raise ValueError(
            f"row {row}: {count:g} rewards between {stats.low:g} and {stats.high:g} cannot sum "
            f"to {total}; check the order of counts and sums, and reward_range"
        )
    if squares and not (
        spread_of(count, total, squares[row]) >= -SLACK * squares[row]
        and squares[row] <= count * 1e200
    ):
        raise ValueError(
            f"row {row}: {count:g} rewards that sum to {total} cannot have squares that sum to "
            f"{squares[row]}"
        )
    return 0


cdef int check_distinct(Positions arms, Py_ssize_t n_arms) except -1:
    cdef bytearray flags = bytearray(n_arms)
    cdef char* seen = flags
    cdef Py_ssize_t row
    for row in range(arms.n):
        if arms.items[row] != REMOVED:
            if seen[arms.items[row]]:
                raise ValueError(f"row {row} repeats an arm: set_totals takes one row for each")
            seen[arms.items[row]] = True
    return 0


cdef int learn_totals(
    Learner policy, object arms, object counts, object sums, object squares, bint replace
) except -1:
    """Check every row, then add them to the statistics or put them in their place."""
    cdef ArmStats* stats = &policy.stats
    if policy.traits.evidence != STATISTICS:
        raise TypeError(
            f"{type(policy).__name__} cannot learn from totals, because it needs each reward on "
            "its own; pass the rows to it one by one, or use a policy such as Thompson"
        )
    if squares is None and stats.spread != NULL:
        raise TypeError(
            f"{type(policy).__name__} estimates variances: pass squares, each arm's sum of "
            "squared rewards"
        )
    cdef Positions positions = policy.labels.look_up_many("arms", arms)
    cdef Py_ssize_t row, arm, n = positions.n
    counts, sums = float_column("counts", counts, n), float_column("sums", sums, n)
    squares = None if squares is None else float_column("squares", squares, n)
    cdef const double* count = <double*>data_of(counts)
    cdef const double* total = <double*>data_of(sums)
    cdef const double* square = NULL if squares is None else <double*>data_of(squares)
    cdef double spread, before = 0.0, arrived = 0.0
    for row in range(n):
        check_row(stats, row, count[row], total[row], square)
        if positions.items[row] != REMOVED:
            arrived += count[row]
    if replace:
        check_distinct(positions, stats.n_arms)
        arrived = 0.0
    count_latest(policy)  # now, so that it ages like one that probabilities() has counted
    if stats.growth > 1:  # they arrive together, ageing what came before but not each other
        discount_by(policy, pow(stats.growth, arrived))

    for row in range(n):
        arm = positions.items[row]
        if arm == REMOVED:
            policy.driver.dropped += 0.0 if replace else count[row]
            continue
        if replace:
            before = stats.count[arm]
            stats_clear(stats, arm)
        spread = max(spread_of(count[row], total[row], square[row]), 0.0) if square else 0.0
        stats_add_totals(stats, arm, count[row], total[row], spread)
        if replace:
            arrived += unscaled(stats, stats.count[arm] - before)
        if stats.n_pending > 0 or arm == policy.driver.latest:
            settle_pending(policy, arm, INFINITY if replace else ceil(count[row]))
    stats.rounds = max(stats.rounds + arrived, 0.0)
    wait_for_pending(policy, max(arrived, 0.0))
    stats_pool(stats)
    policy.absorb()
    invalidate(policy)
    return 0
