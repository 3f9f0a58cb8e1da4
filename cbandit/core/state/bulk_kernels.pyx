# The passes that bulk.pxd describes, written without branches so that compilers vectorise them.

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN
from libc.stdint cimport uint64_t

from cbandit.core.native.doubles cimport bits_of, sum_of
from cbandit.core.native.intrinsics cimport prefetch
from cbandit.core.state.bulk cimport (
    Bulk,
    Rows,
    Survey,
    count_is_possible,
    spread_of,
    squares_are_possible,
    sum_is_possible,
)
from cbandit.core.state.stats cimport ArmStats, joined_spread, mean_of, stats_clear

cdef enum:
    # A compiler may not reorder a sum or a minimum. So row i goes to the partial result i % LANES,
    # and the source fixes the order whatever the width of a register.
    LANES = 64
    LOOKAHEAD = 24  # rows


cdef inline Py_ssize_t lanes_for(Py_ssize_t rows) noexcept nogil:
    return min(rows, <Py_ssize_t>LANES)


cdef void derive(ArmStats* stats) noexcept nogil:
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        stats.mean[arm] = mean_of(stats.count[arm], stats.total[arm])
    stats.n_pending = sum_of(stats.pending, stats.n_arms)


cdef double spread_about(const ArmStats* stats, double centre) noexcept nogil:
    """The sum of every reward's squared deviation from `centre`."""
    cdef bint varied = stats.lowest < stats.highest  # otherwise any offset is rounding error
    cdef double[LANES] sums
    cdef double count, offset, spread
    cdef Py_ssize_t lane, start = 0
    for lane in range(lanes_for(stats.n_arms)):
        sums[lane] = 0.0
    while start < stats.n_arms:
        for lane in range(lanes_for(stats.n_arms - start)):
            count, offset = stats.count[start + lane], stats.mean[start + lane] - centre
            spread = stats.spread[start + lane] + (count * offset * offset if varied else 0.0)
            sums[lane] += spread if count > 0 else 0.0
        start += LANES
    return sum_of(sums, lanes_for(stats.n_arms))


cdef void pool(ArmStats* stats) noexcept nogil:
    stats.weight = sum_of(stats.count, stats.n_arms)
    if stats.spread != NULL:
        stats.pooled_total = sum_of(stats.total, stats.n_arms)
        stats.pooled_spread = spread_about(stats, stats.pooled_total / stats.weight)


cdef void multiply(ArmStats* stats, double factor) noexcept nogil:
    cdef double count, total, least = 1e-100  # a smaller count has underflowed: the arm is untried
    cdef uint64_t underflows = 0
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        count, total = stats.count[arm] * factor, stats.total[arm] * factor
        underflows |= bits_of(stats.count[arm] if count < least else 0.0)
        stats.count[arm], stats.total[arm], stats.mean[arm] = count, total, mean_of(count, total)
    for arm in range(stats.n_arms if stats.spread else 0):
        stats.spread[arm] *= factor
    stats.weight *= factor
    stats.pooled_total *= factor
    stats.pooled_spread *= factor
    if underflows:
        for arm in range(stats.n_arms):
            if stats.count[arm] < least:
                stats_clear(stats, arm)
        pool(stats)


cdef void report_means(const ArmStats* stats, double* out) noexcept nogil:
    """Within the reward range despite rounding, and NaN for an untried arm."""
    cdef double mean, low = stats.low, high = stats.high
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        mean = stats.mean[arm]
        out[arm] = min(max(mean, low), high) if mean > -INFINITY else NAN


cdef Py_ssize_t start_of_run(const ArmStats* stats, const Rows* rows) noexcept nogil:
    cdef Py_ssize_t row, strays = 0, first = rows.arms[0] if rows.n else -1
    if not 0 <= first <= stats.n_arms - rows.n or rows.arms[rows.n - 1] != first + rows.n - 1:
        return -1
    for row in range(rows.n):
        strays |= rows.arms[row] ^ (first + row)
    return -1 if strays else first


cdef inline Survey survey_rows(
    const ArmStats* stats, const Rows* rows, bint with_squares
) noexcept nogil:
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
            possible = count_is_possible(count) & sum_is_possible(stats, count, total)
            if with_squares:
                possible &= squares_are_possible(count, total, rows.squares[start + lane])
            counts[lane] += count if possible else NAN
        start += LANES
    for lane in range(lanes_for(rows.n)):
        found.lowest = min(found.lowest, lowest[lane])
        found.highest = max(found.highest, highest[lane])
    found.count = sum_of(counts, lanes_for(rows.n))
    return found


cdef Survey survey(const ArmStats* stats, const Rows* rows) noexcept nogil:
    return survey_rows(stats, rows, True) if rows.squares else survey_rows(stats, rows, False)


cdef inline void write_spread(
    const ArmStats* stats, Py_ssize_t arm, const Rows* rows, Py_ssize_t row, bint replace
) noexcept nogil:
    """Before the arm's sums change."""
    cdef double count = rows.count[row], total = rows.total[row]
    cdef double joined, spread = spread_of(count, total, rows.squares[row])
    spread = stats.scale * spread if spread > 1e-14 * rows.squares[row] else 0.0  # or rounding
    if not replace:
        joined = joined_spread(
            stats.count[arm], stats.mean[arm], stats.scale * count, total / count
        )
        spread = stats.spread[arm] + (spread + joined if count > 0 else 0.0)
    stats.spread[arm] = spread


cdef inline void write_sums(
    const ArmStats* stats, Py_ssize_t arm, const Rows* rows, Py_ssize_t row, bint replace
) noexcept nogil:
    cdef double count = stats.scale * rows.count[row], total = stats.scale * rows.total[row]
    if not replace:
        count, total = count + stats.count[arm], total + stats.total[arm]
    stats.count[arm], stats.total[arm], stats.mean[arm] = count, total, mean_of(count, total)


cdef inline void fetch(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    prefetch(stats.count + arm)
    prefetch(stats.total + arm)
    prefetch(stats.mean + arm)
    if stats.spread:
        prefetch(stats.spread + arm)


cdef void write(ArmStats* shared, const Rows* rows, Py_ssize_t first, bint replace) noexcept nogil:
    cdef ArmStats stats = shared[0]  # which the compiler can keep in registers
    cdef Py_ssize_t row, arm
    if first >= 0:
        for row in range(rows.n if stats.spread else 0):
            write_spread(&stats, first + row, rows, row, replace)
        for row in range(rows.n):
            write_sums(&stats, first + row, rows, row, replace)
        return
    for row in range(rows.n):
        if row + LOOKAHEAD < rows.n:
            fetch(&stats, rows.arms[row + LOOKAHEAD])
        arm = rows.arms[row]
        if <size_t>arm < <size_t>stats.n_arms:
            if stats.spread:
                write_spread(&stats, arm, rows, row, replace)
            write_sums(&stats, arm, rows, row, replace)


cdef Bulk table = Bulk(
    derive=derive,
    pool=pool,
    multiply=multiply,
    report_means=report_means,
    start_of_run=start_of_run,
    survey=survey,
    write=write,
)
capsule = PyCapsule_New(&table, "cbandit.Bulk", NULL)
