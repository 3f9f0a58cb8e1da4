"""Learning from aggregates: a count, a sum and perhaps a sum of squares for each arm."""

from libc.math cimport INFINITY, NAN, ceil, fabs, isnan, pow

from cbandit.core.checks cimport data_of, float_column
from cbandit.core.columns cimport LANES, lanes_for, sum_of
from cbandit.core.driver cimport count_latest
from cbandit.core.feedback cimport discount_by, settle_pending, wait_for_pending
from cbandit.core.labels cimport Positions
from cbandit.core.learner cimport STATISTICS, invalidate
from cbandit.core.stats cimport ArmStats, joined_spread, mean_of, stats_pool, unscaled


ctypedef struct Rows:
    Py_ssize_t n
    const Py_ssize_t* arms  # perhaps in the caller's array: check each as it is read
    const double* count
    const double* total
    const double* squares  # or NULL


ctypedef struct Survey:
    double count  # the sum; NaN if any row is impossible
    double lowest, highest  # of the rows' means


# A relative 1e-6 is allowed below, since databases often sum in single precision.

cdef inline bint count_is_possible(double count) noexcept:
    return (count == 0) | ((1e-15 <= count) & (count <= 1e15))


cdef inline bint total_is_possible(const ArmStats* stats, double count, double total) noexcept:
    cdef double slack = 1e-6 * max(fabs(stats.low), fabs(stats.high))
    return (count * (stats.low - slack) <= total) & (total <= count * (stats.high + slack))


cdef inline double spread_of(double count, double total, double squares) noexcept:
    return squares - total * (total / count) if count > 0 else squares


cdef inline bint squares_are_possible(double count, double total, double squares) noexcept:
    return (spread_of(count, total, squares) >= -1e-6 * squares) & (squares <= count * 1e200)


cdef int refuse_rows(const ArmStats* stats, const Rows* rows) except -1:
    cdef Py_ssize_t row
    for row in range(rows.n):
        count, total = rows.count[row], rows.total[row]
        if not count_is_possible(count):
            raise ValueError(f"row {row}: a count must be between 0 and 1e15, not {count}")
        if not total_is_possible(stats, count, total):
            raise ValueError(
                f"row {row}: {count:g} rewards between {stats.low:g} and {stats.high:g} cannot sum "
                f"to {total}; check the order of counts and sums, and reward_range"
            )
        if rows.squares and not squares_are_possible(count, total, rows.squares[row]):
            raise ValueError(
                f"row {row}: {count:g} rewards that sum to {total} cannot have squares that sum to "
                f"{rows.squares[row]}"
            )
    raise RuntimeError("another thread changed the totals while they were being read")


cdef inline Survey survey(const ArmStats* stats, const Rows* rows, bint with_squares) noexcept:
    """Without branches, so that compilers vectorise it."""
    cdef double[LANES] counts, lowest, highest
    cdef double count, total, mean
    cdef bint possible
    cdef Py_ssize_t lane, start = 0
    cdef Survey found = Survey(0.0, INFINITY, -INFINITY)
    for lane in range(lanes_for(rows.n)):
        counts[lane], lowest[lane], highest[lane] = 0.0, INFINITY, -INFINITY
    while start < rows.n:
        for lane in range(lanes_for(rows.n - start)):
            count, total = rows.count[start + lane], rows.total[start + lane]
            mean = total / count  # NaN for an empty row, which the comparisons pass over
            lowest[lane] = mean if mean < lowest[lane] else lowest[lane]
            highest[lane] = mean if mean > highest[lane] else highest[lane]
            possible = count_is_possible(count) & total_is_possible(stats, count, total)
            if with_squares:
                possible &= squares_are_possible(count, total, rows.squares[start + lane])
            counts[lane] += count if possible else NAN
        start += LANES
    for lane in range(lanes_for(rows.n)):
        found.lowest = min(found.lowest, lowest[lane])
        found.highest = max(found.highest, highest[lane])
    found.count = sum_of(counts, lanes_for(rows.n))
    return found


cdef Survey survey_living(const ArmStats* stats, const Rows* rows) noexcept:
    """Of the rows whose arms have not been removed."""
    cdef Survey found = Survey(0.0, INFINITY, -INFINITY)
    cdef Py_ssize_t row
    for row in range(rows.n):
        if rows.arms[row] >= 0 and rows.count[row] > 0:
            found.count += rows.count[row]
            found.lowest = min(found.lowest, rows.total[row] / rows.count[row])
            found.highest = max(found.highest, rows.total[row] / rows.count[row])
    return found


cdef bint any_removed(const Rows* rows) noexcept:
    cdef Py_ssize_t row, bits = 0
    for row in range(rows.n):
        bits |= rows.arms[row]
    return bits < 0


cdef int check_distinct(const Rows* rows, size_t n_arms) except -1:
    cdef Py_ssize_t row, falls = 0
    cdef size_t arm
    for row in range(1, rows.n):
        falls |= rows.arms[row] - rows.arms[row - 1] - 1
    if falls >= 0:  # they rise throughout
        return 0
    cdef bytearray flags = bytearray(n_arms)
    cdef char* seen = flags
    for row in range(rows.n):
        arm = rows.arms[row]
        if arm < n_arms:
            if seen[arm]:
                raise ValueError(f"row {row} repeats an arm: set_totals takes one row for each")
            seen[arm] = True
    return 0


cdef inline double write_rows(ArmStats stats, Rows rows, bint replace) noexcept:
    """Returns the weight gained. The structs are copies, which can stay in registers."""
    cdef double count, total, spread, gained = 0.0
    cdef Py_ssize_t row
    cdef size_t arm
    for row in range(rows.n):
        arm = rows.arms[row]
        if arm >= <size_t>stats.n_arms:
            continue
        count, total = stats.scale * rows.count[row], stats.scale * rows.total[row]
        if stats.spread != NULL:
            spread = spread_of(rows.count[row], rows.total[row], rows.squares[row])
            spread = stats.scale * max(spread, 0.0)
            if not replace and count > 0:
                spread += joined_spread(
                    stats.count[arm], stats.mean[arm], count, rows.total[row] / rows.count[row]
                )
            stats.spread[arm] = spread if replace else spread + stats.spread[arm]
        if not replace:
            count, total = count + stats.count[arm], total + stats.total[arm]
        gained += count - stats.count[arm]
        stats.count[arm], stats.total[arm], stats.mean[arm] = count, total, mean_of(count, total)
    return gained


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
    cdef Positions positions = policy.labels.view_many("arms", arms)
    cdef Py_ssize_t n = positions.n
    counts, sums = float_column("counts", counts, n), float_column("sums", sums, n)
    cdef Rows rows = Rows(n, positions.items, NULL, NULL, NULL)
    rows.count, rows.total = <double*>data_of(counts), <double*>data_of(sums)
    if squares is not None:
        squares = float_column("squares", squares, n)
        rows.squares = <double*>data_of(squares)
    cdef Survey found = survey(stats, &rows, True) if rows.squares else survey(stats, &rows, False)
    cdef double arrived, offered = found.count
    if isnan(offered):
        refuse_rows(stats, &rows)
    if replace:
        check_distinct(&rows, stats.n_arms)
    if policy.labels.removed and any_removed(&rows):
        found = survey_living(stats, &rows)

    count_latest(policy)  # now, so that it ages like one that probabilities() has counted
    if found.count > 0:
        stats.lowest = min(stats.lowest, max(found.lowest, stats.low))
        stats.highest = max(stats.highest, min(found.highest, stats.high))
    if replace:
        arrived = unscaled(stats, write_rows(stats[0], rows, True))
    else:
        arrived = found.count
        policy.driver.dropped += offered - arrived
        if stats.growth > 1:  # they arrive together, ageing what came before but not each other
            discount_by(policy, pow(stats.growth, arrived))
        write_rows(stats[0], rows, False)
    if stats.n_pending > 0 or policy.driver.latest >= 0:
        answer_selections(policy, &rows, replace)
    stats.rounds = max(stats.rounds + arrived, 0.0)
    wait_for_pending(policy, max(arrived, 0.0))
    stats_pool(stats)
    policy.absorb()
    invalidate(policy)
    return 0


cdef void answer_selections(Learner policy, const Rows* rows, bint replace) noexcept:
    cdef Py_ssize_t row, arm
    for row in range(rows.n):
        arm = rows.arms[row]
        if 0 <= arm < policy.stats.n_arms and (
            policy.stats.pending[arm] > 0 or arm == policy.driver.latest
        ):
            settle_pending(policy, arm, INFINITY if replace else ceil(rows.count[row]))
