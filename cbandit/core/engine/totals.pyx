"""Learning from aggregates: a count, a sum and perhaps a sum of squares for each arm."""

from libc.math cimport INFINITY, ceil, isnan, pow

from cbandit.core.engine.contract cimport STATISTICS, end_lease, invalidate
from cbandit.core.engine.learning cimport discount_by, settle_pending, wait_for_pending
from cbandit.core.engine.selecting cimport REPAIR_COST, arm_changed, count_latest
from cbandit.core.inputs.checks cimport column, data_of, float_column, is_bare
from cbandit.core.inputs.labels cimport REMOVED, Positions
from cbandit.core.state.bulk cimport (
    Rows,
    Survey,
    bulk,
    count_is_possible,
    spread_of,
    squares_are_possible,
    sum_is_possible,
)
from cbandit.core.state.stats cimport ArmStats, joined_spread, unscaled

from cbandit.core.inputs.per_arm import columns_in_order


cdef int refuse_rows(const ArmStats* stats, const Rows* rows) except -1:
    cdef Py_ssize_t row
    for row in range(rows.n):
        count, total = rows.count[row], rows.total[row]
        if not count_is_possible(count):
            raise ValueError(f"row {row}: a count must be between 0 and 1e15, not {count}")
        if not sum_is_possible(stats, count, total):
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


cdef Survey survey_living(const ArmStats* stats, const Rows* rows) noexcept:
    """Of the rows whose arms have not been removed."""
    cdef Survey found = Survey(0.0, INFINITY, -INFINITY)
    cdef Py_ssize_t row
    for row in range(rows.n):
        if rows.arms[row] != REMOVED and rows.count[row] > 0:
            found.count += rows.count[row]
            found.lowest = min(found.lowest, rows.total[row] / rows.count[row])
            found.highest = max(found.highest, rows.total[row] / rows.count[row])
    return found


cdef bint any_removed(const Rows* rows) noexcept:
    cdef Py_ssize_t row
    for row in range(rows.n):
        if rows.arms[row] == REMOVED:
            return True
    return False


cdef int check_distinct(const Rows* rows, size_t n_arms) except -1:
    cdef bytearray flags = bytearray(n_arms)
    cdef char* seen = flags
    cdef Py_ssize_t row
    cdef size_t arm
    for row in range(rows.n):
        arm = rows.arms[row]
        if arm < n_arms:
            if seen[arm]:
                raise ValueError(f"row {row} repeats an arm: set_totals takes one row for each")
            seen[arm] = True
    return 0


cdef void answer_selections(Learner policy, const Rows* rows, bint replace) noexcept:
    cdef Py_ssize_t row, arm
    cdef const ArmStats* stats = &policy.stats
    for row in range(rows.n if stats.n_pending > 0 or policy.driver.latest >= 0 else 0):
        arm = rows.arms[row]
        if 0 <= arm < stats.n_arms and (stats.pending[arm] > 0 or arm == policy.driver.latest):
            settle_pending(policy, arm, INFINITY if replace else ceil(rows.count[row]))


cdef void pool_row(ArmStats* stats, const Rows* one) noexcept:
    """Add a row to the sums over arms."""
    cdef double count = one.count[0], total = one.total[0]
    if stats.spread != NULL and count > 0:
        stats.pooled_spread += stats.scale * max(spread_of(count, total, one.squares[0]), 0.0)
        if stats.lowest < stats.highest:
            stats.pooled_spread += joined_spread(
                stats.weight, stats.pooled_total / stats.weight, stats.scale * count, total / count
            )
        stats.pooled_total += stats.scale * total
    stats.weight += stats.scale * count


cdef void add_in_turn(Learner policy, const Rows* rows) noexcept:
    """Repairing the caches after each row, so that the cost does not grow with the arms."""
    cdef Py_ssize_t row, arm
    cdef Rows one
    for row in range(rows.n):
        arm = rows.arms[row]
        if 0 <= arm < policy.stats.n_arms:
            one = Rows(1, &arm, rows.count + row, rows.total + row, NULL)
            one.squares = rows.squares + row if rows.squares else NULL
            bulk().write(&policy.stats, &one, arm, False)
            pool_row(&policy.stats, &one)
            answer_selections(policy, &one, False)
            arm_changed(policy, arm)


cdef void learn_rows(
    Learner policy, const Rows* rows, Py_ssize_t first, Survey found, bint replace
) noexcept:
    cdef ArmStats* stats = &policy.stats
    cdef double weight = stats.weight, arrived = found.count
    count_latest(policy)  # now, so that it ages like one that probabilities() has counted
    end_lease(policy)
    if found.count > 0:
        stats.lowest = min(stats.lowest, max(found.lowest, stats.low))
        stats.highest = max(stats.highest, min(found.highest, stats.high))
        if stats.low == -1e100 and stats.spread == NULL:
            # With no range and no squares, a mean could hide any rewards, and winner() must know.
            stats.lowest = stats.low
    if stats.growth > 1 and not replace:  # they age what came before, but not each other
        discount_by(policy, pow(stats.growth, arrived))

    if replace or rows.n * REPAIR_COST > stats.n_arms:
        bulk().write(stats, rows, first, replace)
        bulk().pool(stats)
        answer_selections(policy, rows, replace)
        invalidate(policy)
    else:
        add_in_turn(policy, rows)

    if replace:
        arrived = unscaled(stats, stats.weight - weight)
    stats.rounds = max(stats.rounds + arrived, 0.0)
    wait_for_pending(policy, max(arrived, 0.0))
    policy.absorb()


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
    listed = column("arms", arms)
    cdef Positions positions = policy.labels.view_many("arms", listed)
    cdef Py_ssize_t n = positions.n
    if not (is_bare(counts) and is_bare(sums) and (squares is None or is_bare(squares))):
        counts, sums, squares = columns_in_order(
            {"counts": counts, "sums": sums, "squares": squares}, listed, arms
        )
    counts, sums = float_column("counts", counts, n), float_column("sums", sums, n)
    cdef Rows rows = Rows(n, positions.items, NULL, NULL, NULL)
    rows.count, rows.total = <double*>data_of(counts), <double*>data_of(sums)
    if squares is not None:
        squares = float_column("squares", squares, n)
        rows.squares = <double*>data_of(squares)
    cdef Survey given = bulk().survey(stats, &rows), kept = given
    if isnan(given.count):
        refuse_rows(stats, &rows)
    cdef Py_ssize_t first = bulk().start_of_run(stats, &rows)
    if first < 0 and replace:
        check_distinct(&rows, stats.n_arms)
    if first < 0 and policy.labels.removed and any_removed(&rows):
        kept = survey_living(stats, &rows)
        policy.driver.dropped += 0.0 if replace else given.count - kept.count
    learn_rows(policy, &rows, first, kept, replace)
    return 0
