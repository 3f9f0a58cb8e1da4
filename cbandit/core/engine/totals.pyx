"""Learning from aggregates: a count, a sum and perhaps a sum of squares for each arm."""

from libc.math cimport INFINITY, ceil, fabs

from cbandit.core.engine.caches cimport REPAIR_COST, arm_changed, end_lease, invalidate
from cbandit.core.engine.clock cimport checked_times, step_time, weight_at
from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.lateness cimport (
    forget_zeros,
    note_zeros,
    release_all,
    withhold_all,
    withholds,
)
from cbandit.core.engine.learning cimport discount_by
from cbandit.core.engine.pending cimport (
    answer_pending,
    awaits_rewards,
    count_latest,
    latest_arm,
    wait_for_pending,
)
from cbandit.core.engine.periods cimport (
    begin_group,
    end_group,
    forget_periods,
    keeps_periods,
    rounds_to_mark,
)
from cbandit.core.inputs.arrays cimport column, data_of, float_column, is_bare
from cbandit.core.inputs.labels cimport REMOVED, Positions
from cbandit.core.state.accumulate cimport (
    LARGEST_REWARD,
    mean_of,
    stats_add_to_pool,
    stats_clear,
    stats_pool,
)
from cbandit.core.state.decay cimport half_life_of, is_discounted, is_timed, unscaled
from cbandit.core.state.spread cimport joining_adds, spread_of
from cbandit.core.state.stats cimport ArmStats

import numpy as np

from cbandit.core.inputs.per_arm import columns_in_order


ctypedef struct Rows:
    Py_ssize_t n
    const Py_ssize_t* arms  # They may be in the caller's array, so check each as it is read.
    const double* count
    const double* total
    const double* squares  # Or NULL.
    const double* times  # Likewise.

ctypedef struct Survey:  # Of the rows whose arms have not been removed.
    double count
    double lowest, highest  # Of their means.
    double dropped  # The count of the other rows.


cdef Survey check_rows(const ArmStats* stats, const Rows* rows) except *:
    """A relative error of 1e-6 is allowed, since databases often sum in single precision."""
    cdef Survey found = Survey(0.0, INFINITY, -INFINITY, 0.0)
    cdef double count, total, squares, slack = 1e-6 * max(fabs(stats.low), fabs(stats.high))
    cdef Py_ssize_t row
    for row in range(rows.n):
        count, total = rows.count[row], rows.total[row]
        if not (count == 0 or 1e-15 <= count <= 1e15):
            raise ValueError(f"row {row}: a count must be between 0 and 1e15, not {count}")
        if not count * (stats.low - slack) <= total <= count * (stats.high + slack):
            raise ValueError(
                f"row {row}: {count:g} rewards between {stats.low:g} and {stats.high:g} cannot sum "
                f"to {total}; check the order of counts and sums, and reward_range"
            )
        if rows.squares:
            squares = rows.squares[row]
            if spread_of(count, total, squares) < -1e-6 * squares or not squares <= count * 1e200:
                raise ValueError(
                    f"row {row}: {count:g} rewards that sum to {total} cannot have squares that "
                    f"sum to {squares}"
                )
        if rows.arms[row] == REMOVED:
            found.dropped += count
        elif count > 0:
            found.count += count
            found.lowest = min(found.lowest, total / count)
            found.highest = max(found.highest, total / count)
    return found


cdef int check_distinct(const Rows* rows, size_t n_arms) except -1:
    cdef bytearray flags = bytearray(n_arms)
    cdef char* seen = flags
    cdef Py_ssize_t row
    cdef size_t arm
    for row in range(rows.n):
        arm = rows.arms[row]
        if arm < n_arms:
            if seen[arm]:
                raise ValueError(f"row {row} repeats an arm: without at=, each may have one row")
            seen[arm] = True
    return 0


cdef object arms_of(const Rows* rows):
    return np.array([rows.arms[row] for row in range(rows.n)], np.intp)


cdef int check_distinct_times(const Rows* rows, object times) except -1:
    arms = arms_of(rows)
    order = np.lexsort((times, arms))
    repeats = (np.diff(arms[order]) == 0) & (np.diff(times[order]) == 0)
    if len(repeated := order[1:][repeats & (arms[order[1:]] != REMOVED)]):
        raise ValueError(f"row {repeated.min()} repeats an arm and its time: each may have one row")
    return 0


cdef list sort_by_time(Rows* rows, object times, object counts, object sums, object squares):
    """Points the rows at sorted copies, which the caller must keep."""
    order = np.argsort(times, kind="stable")
    kept = [cells[order] for cells in (arms_of(rows), times, counts, sums)]
    rows.arms, rows.times = <Py_ssize_t*>data_of(kept[0]), <double*>data_of(kept[1])
    rows.count, rows.total = <double*>data_of(kept[2]), <double*>data_of(kept[3])
    if squares is not None:
        kept.append(squares[order])
        rows.squares = <double*>data_of(kept[4])
    return kept


cdef inline double write_row(
    const ArmStats* stats, Py_ssize_t arm, const Rows* rows, Py_ssize_t row, double weight,
    bint replace,
) noexcept:
    """Add the row to the arm's columns, or put it in their place. Returns the row's own spread."""
    cdef double count = weight * rows.count[row], total = weight * rows.total[row]
    cdef double spread = 0.0, squares
    if stats.spread != NULL:
        if rows.squares:
            squares = weight * rows.squares[row]
        else:  # They vary as much as they can: each is at one end of the range, like a click.
            squares = (stats.low + stats.high) * total - stats.low * stats.high * count
        spread = spread_of(count, total, squares)
        spread = spread if count > 0 and spread > 1e-14 * squares else 0.0  # Less is rounding.
        stats.spread[arm] = spread if replace else stats.spread[arm] + spread
        if count > 0 and not replace:
            stats.spread[arm] += joining_adds(
                stats.count[arm], stats.mean[arm], count, total / count
            )
    if not replace:
        count, total = count + stats.count[arm], total + stats.total[arm]
    stats.count[arm], stats.total[arm], stats.mean[arm] = count, total, mean_of(count, total)
    return spread


cdef void answer_rows(Learner policy, const Rows* rows, bint replace) noexcept:
    cdef Py_ssize_t row, arm
    for row in range(rows.n):
        arm = rows.arms[row]
        if 0 <= arm < policy.stats.n_arms and (
            policy.stats.pending[arm] > 0 or arm == latest_arm(policy)
        ):
            answer_pending(policy, arm, INFINITY if replace else ceil(rows.count[row]))


cdef void write_in_bulk(Learner policy, Rows rows, bint replace) noexcept:
    cdef ArmStats stats = policy.stats  # The compiler can keep a copy in registers.
    cdef Py_ssize_t row, arm
    for row in range(rows.n):
        arm = rows.arms[row]
        if 0 <= arm < stats.n_arms:
            write_row(&stats, arm, &rows, row, stats.scale, replace)
    stats_pool(&policy.stats)
    invalidate(policy)


cdef void clear_rows(Learner policy, const Rows* rows) noexcept:
    cdef Py_ssize_t row, arm
    for row in range(rows.n):
        if 0 <= (arm := rows.arms[row]) < policy.stats.n_arms:
            stats_clear(&policy.stats, arm)
            forget_zeros(policy, arm)


cdef void add_timed_rows(
    Learner policy, const Rows* rows, Py_ssize_t first, Py_ssize_t end
) noexcept:
    """Each row weighs by its time, and an arm may have many. Only rows of zeros that have times
    may yet be revised: one with successes has had time to get them."""
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t row, arm
    cdef double weight, age
    for row in range(first, end):
        if 0 <= (arm := rows.arms[row]) < stats.n_arms:
            weight = weight_at(policy, rows.times[row]) if rows.times else 1.0
            write_row(stats, arm, rows, row, weight * stats.scale, False)
            if rows.times and rows.total[row] == 0:
                age = step_time(policy) - rows.times[row]
                note_zeros(policy, arm, weight * rows.count[row], age)


cdef void write_in_time(Learner policy, const Rows* rows, bint replace) noexcept:
    if replace:
        clear_rows(policy, rows)
    add_timed_rows(policy, rows, 0, rows.n)
    stats_pool(&policy.stats)
    invalidate(policy)


cdef void write_in_order(Learner policy, const Rows* rows) noexcept:
    """More rows than arms, with no times, may be a table of days. So a period that is long enough
    ends where an arm repeats."""
    cdef ArmStats* stats = &policy.stats
    cdef double rounds = stats.rounds  # Periods go by it, so meanwhile it follows the rows.
    cdef Py_ssize_t row
    for row in range(rows.n):
        if rounds_to_mark(policy) <= 0:
            begin_group(policy, rows.arms + row, 1)
        add_timed_rows(policy, rows, row, row + 1)
        stats.rounds += rows.count[row]
    stats.rounds = rounds
    stats_pool(stats)
    invalidate(policy)


cdef void write_by_period(Learner policy, const Rows* rows, bint replace) noexcept:
    """The rows are in order of time, and do not age. Those of each time are a group."""
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm, row, first = 0
    cdef bint others_stay = False
    cdef double rounds = stats.rounds  # Periods go by it, so meanwhile it follows the rows.
    if replace:
        stats.rounds = 0.0
        clear_rows(policy, rows)
        forget_periods(policy)
        for arm in range(stats.n_arms):
            others_stay |= stats.count[arm] > 0
    for row in range(1, rows.n + 1):
        stats.rounds += rows.count[row - 1]
        if row == rows.n or rows.times[row] != rows.times[first]:
            begin_group(policy, rows.arms + first, row - first)
            add_timed_rows(policy, rows, first, row)
            end_group(policy, rows.arms + first, row - first)
            first = row
    if others_stay:  # There is no telling which periods their rewards belong to.
        forget_periods(policy)
    stats.rounds = rounds
    stats_pool(stats)
    invalidate(policy)


cdef void add_in_turn(Learner policy, const Rows* rows) noexcept:
    """It repairs the sums and caches as it goes, so the cost does not grow with the arms."""
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t row, arm
    cdef double count
    for row in range(rows.n):
        arm, count = rows.arms[row], rows.count[row]
        if 0 <= arm < stats.n_arms:
            stats.pooled_spread += write_row(stats, arm, rows, row, stats.scale, False)
            if stats.spread != NULL and count > 0:
                stats_add_to_pool(stats, stats.scale * count, rows.total[row] / count)
            stats.weight += stats.scale * count
            arm_changed(policy, arm)


cdef void learn_rows(Learner policy, const Rows* rows, Survey found, bint replace) noexcept:
    cdef ArmStats* stats = &policy.stats
    release_all(policy)
    cdef double weight = stats.weight, arrived = found.count
    count_latest(policy)  # Before any ageing, so that an earlier read makes no difference.
    end_lease(policy)
    if found.count > 0:
        stats.lowest = min(stats.lowest, max(found.lowest, stats.low))
        stats.highest = max(stats.highest, min(found.highest, stats.high))
        if stats.low == -LARGEST_REWARD and stats.spread == NULL:
            # With no range and no squares, a mean could hide any rewards, and winner() must know.
            stats.lowest = stats.low
    if not replace:  # New rows age what came before, but not each other.
        stats.dropped += found.dropped
        if is_discounted(stats):
            discount_by(policy, arrived)
    if awaits_rewards(policy):
        answer_rows(policy, rows, replace)
    cdef bint by_period = rows.times != NULL and keeps_periods(policy)
    if not (replace or by_period):
        begin_group(policy, rows.arms, rows.n)
    if by_period:
        write_by_period(policy, rows, replace)
    elif not replace and rows.n > stats.n_arms and keeps_periods(policy):
        write_in_order(policy, rows)
    elif withholds(policy) or (rows.times and (replace or is_timed(stats))):
        write_in_time(policy, rows, replace)
    elif replace or rows.n * REPAIR_COST > stats.n_arms:
        write_in_bulk(policy, rows[0], replace)
    else:
        add_in_turn(policy, rows)
    if replace:
        arrived = unscaled(stats, stats.weight - weight)
    # Rows that have aged add less weight than they had rewards.
    stats.rounds = max(stats.rounds + arrived, found.count if half_life_of(stats) else 0.0)
    if replace and not by_period:
        forget_periods(policy)
    elif not by_period:
        end_group(policy, rows.arms, rows.n)
    withhold_all(policy)
    wait_for_pending(policy, max(arrived, 0.0))
    policy.absorb(replace)


cdef int learn_totals(
    Learner policy, object arms, object counts, object sums, object squares, object at,
    bint replace,
) except -1:
    """Check every row, then add them to the statistics or put them in their place."""
    cdef ArmStats* stats = &policy.stats
    if policy.traits.evidence != STATISTICS:
        raise TypeError(
            f"{type(policy).__name__} cannot learn from totals, because it needs each reward on "
            "its own; pass the rows to it one by one, or use a policy such as Thompson"
        )
    if squares is None and stats.spread != NULL and stats.high == LARGEST_REWARD:
        raise TypeError(
            f"{type(policy).__name__} estimates variances: pass squares, each arm's sum of "
            "squared rewards"
        )
    listed = column("arms", arms)
    cdef Positions positions = labels_of(policy).view_many("arms", listed)
    cdef Py_ssize_t n = positions.n
    if at is not None and hasattr(at, "__len__") and not isinstance(at, str):  # It is a column.
        counts, sums, squares, at = columns_in_order(
            {"counts": counts, "sums": sums, "squares": squares, "at": at}, listed, arms
        )
    elif not (is_bare(counts) and is_bare(sums) and (squares is None or is_bare(squares))):
        counts, sums, squares = columns_in_order(
            {"counts": counts, "sums": sums, "squares": squares}, listed, arms
        )
    counts, sums = float_column("counts", counts, n), float_column("sums", sums, n)
    cdef Rows rows = Rows(n, positions.items, NULL, NULL, NULL, NULL)
    rows.count, rows.total = <double*>data_of(counts), <double*>data_of(sums)
    if squares is not None:
        squares = float_column("squares", squares, n)
        rows.squares = <double*>data_of(squares)
    cdef Survey found = check_rows(stats, &rows)
    if (times := checked_times(policy, at, n)) is not None:
        rows.times = <double*>data_of(times)
        if replace:
            check_distinct_times(&rows, times)
    elif replace:
        check_distinct(&rows, stats.n_arms)
    if times is not None and n > 1 and keeps_periods(policy) and np.diff(times).min() < 0:
        kept = sort_by_time(&rows, times, counts, sums, squares)  # no-cython-lint
    learn_rows(policy, &rows, found, replace)
    return 0
