"""Keeping a robust policy's first rows, and rebuilding its sums from them."""

from libc.stdint cimport uint64_t

from cbandit.core.history.lineage cimport restate
from cbandit.core.native.doubles cimport fill
from cbandit.core.state.schema cimport LOCAL, NON_NEGATIVE
from cbandit.policies.contextual.columns cimport LARGEST, Columns, is_known, storable, width_of
from cbandit.policies.contextual.moments cimport (
    count_models,
    moments_of,
    sums_width,
    triangular,
)
from cbandit.policies.contextual.outliers cimport Spread, tame_spread


cdef inline Py_ssize_t row_width(MomentPolicy policy) noexcept nogil:
    return 2 + policy.visitor.n_features


cdef int declare_early(MomentPolicy policy, EarlyRows* early, Schema schema) except -1:
    if policy.is_robust:
        schema.scalar(&early.n, "early_count", LOCAL | NON_NEGATIVE)
        schema.scalar(&early.had_wild, "early_wild", LOCAL)
        schema.array(&early.rows, "early_rows", LOCAL, EARLY_ROWS * row_width(policy))
        schema.column(&early.of_arm, "early_of_arm", LOCAL | NON_NEGATIVE)
    return 0


cdef bint keep_early(
    MomentPolicy policy, EarlyRows* early, Py_ssize_t arm, double reward, double weight
) noexcept nogil:
    cdef Py_ssize_t feature, j = 1, n = <Py_ssize_t>early.n + 1
    cdef double* row = early.rows + (n - 1) * row_width(policy)
    cdef Columns* columns = &policy.visitor
    cdef Spread spread
    row[0], row[1] = weight, reward
    early.of_arm[arm] += <uint64_t>1 << n - 1
    early.n = n
    for feature in range(columns.n_features):
        row[2 + feature] = storable(policy.context[feature])
        if columns.levels[feature] == 0:
            spread = tame_spread(early.rows + 2 + feature, n, row_width(policy))
            columns.low[j], columns.high[j] = -LARGEST, LARGEST
            early.had_wild = early.had_wild or spread.has_wild
        j += width_of(columns, feature)
    if early.had_wild:
        rebuild(policy, early, n)
    cdef bint has_rebuilt = early.had_wild != 0
    if n == EARLY_ROWS:
        empty_early(policy, early, False)
    return has_rebuilt


cdef void rebuild(MomentPolicy policy, EarlyRows* early, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t arm, i
    cdef const double* row
    if start_afresh(policy, early, n):
        with gil:
            restate(policy)
    fill(moments_of(policy, 0), count_models(policy) * triangular(policy.size + 1), 0.0)
    fill(policy.sums, policy.stats.n_arms * sums_width(policy), 0.0)
    for arm in range(policy.stats.n_arms):
        for i in range(n if early.of_arm[arm] else 0):
            if <uint64_t>early.of_arm[arm] >> i & 1:
                row = early.rows + i * row_width(policy)
                policy.expand_row(row + 2, arm)
                policy.add_to_sums(row + 2, arm, row[1], row[0])


cdef bint start_afresh(MomentPolicy policy, EarlyRows* early, Py_ssize_t n) noexcept nogil:
    """Give each number the origin and range of its tame values. Returns whether the sums hold a
    value that is far outside that range."""
    cdef Columns* columns = &policy.visitor
    cdef Py_ssize_t feature, j = 1
    cdef Spread spread
    cdef bint holds_wild = False
    for feature in range(columns.n_features):
        if columns.levels[feature] == 0:
            spread = tame_spread(early.rows + 2 + feature, n, row_width(policy))
            if is_known(spread.median):
                holds_wild |= policy.greatest[j] - policy.least[j] > 1e3 * (spread.high - spread.low)
                columns.origin[j], columns.anchored[j] = spread.median, True
                columns.average[j] = spread.mean
                columns.low[j] = policy.least[j] = spread.low
                columns.high[j] = policy.greatest[j] = spread.high
        j += width_of(columns, feature)
    return holds_wild


cdef void fade_early(MomentPolicy policy, EarlyRows* early, double factor) noexcept nogil:
    cdef Py_ssize_t i
    if is_early(policy, early):
        for i in range(<Py_ssize_t>early.n):
            early.rows[i * row_width(policy)] *= factor


cdef void empty_early(MomentPolicy policy, EarlyRows* early, bint reopen) noexcept nogil:
    if policy.is_robust:
        fill(early.rows, EARLY_ROWS * row_width(policy), 0.0)
        fill(early.of_arm, policy.stats.n_arms, 0.0)
        early.n, early.had_wild = 0 if reopen else EARLY_ROWS, False
