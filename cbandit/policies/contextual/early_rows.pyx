"""Keeping a robust policy's first rows, and rebuilding its sums from them."""

from libc.float cimport DBL_MAX
from libc.stdint cimport uint64_t

from cbandit.core.native.doubles cimport fill
from cbandit.core.state.schema cimport LOCAL, NON_NEGATIVE
from cbandit.policies.contextual.columns cimport Columns, is_known, storable, width_of
from cbandit.policies.contextual.moments cimport (
    count_models,
    moments_of,
    sums_width,
    triangular,
)
from cbandit.policies.contextual.outliers cimport Spread, tame_spread
from cbandit.policies.contextual.ranges cimport note_seen


cdef inline Py_ssize_t row_width(MomentPolicy policy) noexcept nogil:
    return 2 + 2 * policy.visitor.n_features


cdef int declare_early(MomentPolicy policy, EarlyRows* early, Schema schema) except -1:
    if policy.is_robust:
        schema.scalar(&early.n, "early_count", LOCAL | NON_NEGATIVE)
        schema.scalar(&early.had_doubt, "early_doubt", LOCAL)
        schema.array(&early.rows, "early_rows", LOCAL, EARLY_ROWS * row_width(policy))
        schema.column(&early.of_arm, "early_of_arm", LOCAL | NON_NEGATIVE)
    return 0


cdef bint keep_early(
    MomentPolicy policy, EarlyRows* early, Py_ssize_t arm, double reward, double weight, bint fresh
) noexcept nogil:
    """A revision repeats a context, which must not bear itself out."""
    cdef Py_ssize_t feature, n = <Py_ssize_t>early.n + 1, width = policy.visitor.n_features
    cdef double* row = early.rows + (n - 1) * row_width(policy)
    row[0], row[1] = weight, reward
    for feature in range(width):
        row[2 + feature] = storable(policy.context[feature])
        row[2 + width + feature] = row[2 + feature] if fresh else DBL_MAX
    early.of_arm[arm] += <uint64_t>1 << n - 1
    early.n = n
    cdef bint has_doubt = judge(policy, early, n)
    cdef bint rebuilds = has_doubt or early.had_doubt or n == 3
    early.had_doubt = has_doubt
    if rebuilds:
        rebuild(policy, early, n)
    if n == EARLY_ROWS:
        empty_early(policy, early, False)
    return rebuilds


cdef bint judge(MomentPolicy policy, EarlyRows* early, Py_ssize_t n) noexcept nogil:
    """Give each number the range of the values that are beyond doubt, and say if any is not. Fewer
    than three values cannot be judged, and nor can one alone that differs from a constant."""
    cdef Columns* columns = &policy.visitor
    cdef const double* values = early.rows + 2 + columns.n_features
    cdef Py_ssize_t feature, j = 1
    cdef Spread spread
    cdef double latest
    cdef bint has_doubt = False
    for feature in range(columns.n_features):
        latest = values[(n - 1) * row_width(policy) + feature]
        if columns.levels[feature] == 0 and is_known(latest):
            note_seen(&policy.ranges, j, latest)
        if columns.levels[feature] == 0:
            spread = tame_spread(values + feature, n, row_width(policy))
            has_doubt |= spread.has_wild or spread.deviating == 1 or 0 < spread.known < 3
            if spread.deviating == 1:
                spread.low = spread.high = spread.mean = spread.median
            if spread.known < 3:
                columns.low[j] = columns.high[j] = columns.average[j] = columns.origin[j]
            else:
                if not columns.anchored[j] or spread.has_wild and not (
                    spread.low <= columns.origin[j] <= spread.high
                ):
                    columns.origin[j], columns.anchored[j] = spread.median, True
                columns.average[j] = spread.mean
                columns.low[j] = policy.ranges.least[j] = spread.low
                columns.high[j] = policy.ranges.greatest[j] = spread.high
        j += width_of(columns, feature)
    return has_doubt


cdef void rebuild(MomentPolicy policy, EarlyRows* early, Py_ssize_t n) noexcept nogil:
    """Rewards are never clipped, but a wild one as the origin would round the others away."""
    cdef Py_ssize_t arm, i
    cdef const double* row
    policy.reward_origin = tame_spread(early.rows + 1, n, row_width(policy)).median
    policy.reward_anchored = True
    fill(moments_of(policy, 0), count_models(policy) * triangular(policy.size + 1), 0.0)
    fill(policy.sums, policy.stats.n_arms * sums_width(policy), 0.0)
    for arm in range(policy.stats.n_arms):
        for i in range(n if early.of_arm[arm] else 0):
            if <uint64_t>early.of_arm[arm] >> i & 1:
                row = early.rows + i * row_width(policy)
                policy.expand_row(row + 2, arm)
                policy.add_to_sums(arm, row[1], row[0])


cdef void fade_early(MomentPolicy policy, EarlyRows* early, double factor) noexcept nogil:
    cdef Py_ssize_t i
    if is_early(policy, early):
        for i in range(<Py_ssize_t>early.n):
            early.rows[i * row_width(policy)] *= factor


cdef void empty_early(MomentPolicy policy, EarlyRows* early, bint reopen) noexcept nogil:
    if policy.is_robust:
        fill(early.rows, EARLY_ROWS * row_width(policy), 0.0)
        fill(early.of_arm, policy.stats.n_arms, 0.0)
        early.n, early.had_doubt = 0 if reopen else EARLY_ROWS, False
