"""Cutting a policy's rewards into periods, and summing over them. See periods.pxd for the idea."""

from cbandit.core.engine.internals cimport Periods, labels_of
from cbandit.core.engine.lateness cimport recorded_count
from cbandit.core.engine.pairs cimport FEW_ARMS, PAIR_CELLS, add_pairs, find_seeds
from cbandit.core.inputs.arrays cimport copy_to_array, data_of
from cbandit.core.native.doubles cimport all_finite, fill
from cbandit.core.state.decay cimport has_aged
from cbandit.core.state.schema cimport DERIVED, LOCAL
from cbandit.core.state.stats cimport ArmStats

CENTRED, OVERLAP, PAIRS = "period_centred", "period_overlap", "period_pairs"
PLACED, ALL_OVERLAP = "period_rewards", "period_all_overlap"
MOST_ARMS = most_arms
cdef str MARK = "period_mark"
cdef double NEVER = 1e300

cdef enum:
    most_arms = 10_000  # More never settle, and would make every file and sync much larger.
    ROUNDS_PER_ARM = 8  # A period lasts at least this long, which pays for its pass over the arms.
    FEWEST_ROUNDS = 64

ctypedef struct Sums:  # Where a period is added.
    double* centred
    double* overlap
    double* pairs
    double* placed
    double* all_overlap


cdef inline Periods* periods_of(Learner policy) noexcept nogil:
    return &engine_of(policy).periods


cdef int declare_periods(Learner policy, Schema schema) except -1:
    """The first five merge as SUMMED fields do, but only with the open period: see add_periods."""
    cdef Periods* periods = periods_of(policy)
    schema.column(&periods.centred, CENTRED, LOCAL)
    schema.column(&periods.overlap, OVERLAP, LOCAL)
    schema.array(&periods.pairs, PAIRS, LOCAL, PAIR_CELLS)
    schema.scalar(&periods.placed, PLACED, LOCAL)
    schema.scalar(&periods.all_overlap, ALL_OVERLAP, LOCAL)
    schema.column(&periods.start_count, "period_start_count", LOCAL)
    schema.column(&periods.start_total, "period_start_total", LOCAL)
    schema.column(&periods.recent, "period_recent_pulls", LOCAL)
    schema.array(&periods.seeds, "period_seeds", DERIVED, FEW_ARMS)
    schema.scalar(&periods.revised, "period_revised", LOCAL)
    return schema.scalar(&periods.mark, MARK, LOCAL)


cdef int note_arms(Learner policy) except -1:
    cdef double* seeds = periods_of(policy).seeds
    return find_seeds(labels_of(policy), seeds) if seeds else 0


cdef inline bint can_keep(Learner policy) noexcept nogil:
    """Aged counts are no sample sizes, so there is nothing to settle with them."""
    return periods_of(policy).centred != NULL and not has_aged(&policy.stats)


cdef bint keeps_periods(Learner policy) noexcept nogil:
    return can_keep(policy) and policy.stats.n_arms <= most_arms and periods_of(policy).mark < NEVER


cdef inline double shortest(const ArmStats* stats) noexcept nogil:
    return max(ROUNDS_PER_ARM * stats.n_arms, <Py_ssize_t>FEWEST_ROUNDS)


cdef inline double usual_length(const ArmStats* stats) noexcept nogil:
    return max(<double><long long>min(0.01 * stats.rounds, 1e18), shortest(stats))


cdef inline double open_pulls(Learner policy, Py_ssize_t arm) noexcept nogil:
    return max(recorded_count(&policy.stats, arm) - periods_of(policy).start_count[arm], 0.0)


cdef inline double open_total(Learner policy, Py_ssize_t arm) noexcept nogil:
    return policy.stats.total[arm] - periods_of(policy).start_total[arm]


cdef inline double recent_weight(Learner policy, double pulls) noexcept nogil:
    """What the recent pulls still weigh once this many more have come."""
    return max(1.0 - pulls / usual_length(&policy.stats), 0.0)


cdef double add_open_period(Learner policy, Sums sums, double sign) noexcept nogil:
    """Returns its pulls. Revisions may be many in a period of few pulls or none, so they are set
    against the arms' shares of about a whole period's pulls."""
    cdef Periods* periods = periods_of(policy)
    cdef double[FEW_ARMS] pulls_by_arm, centred_by_arm
    cdef double n, centred, overlap, pulls = 0.0, total = 0.0, recent = 0.0
    cdef Py_ssize_t arm
    for arm in range(policy.stats.n_arms):
        pulls += open_pulls(policy, arm)
        total += open_total(policy, arm)
        recent += periods.recent[arm]
    cdef double kept = recent_weight(policy, pulls), exposed = pulls + kept * recent
    if exposed <= 0:
        return 0.0
    cdef double per_pull = 1.0 / pulls if pulls > 0 else 0.0
    cdef double mean = (total - periods.revised) * per_pull, late = periods.revised / exposed
    for arm in range(policy.stats.n_arms):
        n = open_pulls(policy, arm)
        overlap = sign * n * (pulls - n) * per_pull
        centred = open_total(policy, arm) - n * mean - (n + kept * periods.recent[arm]) * late
        sums.centred[arm] += sign * centred
        sums.overlap[arm] += overlap
        sums.all_overlap[0] += overlap
        if arm < FEW_ARMS:
            pulls_by_arm[arm], centred_by_arm[arm] = n, centred
    if policy.stats.n_arms <= FEW_ARMS:
        add_pairs(
            sums.pairs, periods.seeds, pulls_by_arm, centred_by_arm, policy.stats.n_arms, sign
        )
    sums.placed[0] += sign * pulls
    return pulls


cdef inline Sums own_sums(Learner policy) noexcept nogil:
    cdef Periods* periods = periods_of(policy)
    return Sums(
        periods.centred, periods.overlap, periods.pairs, &periods.placed, &periods.all_overlap
    )


cdef void start_period(Learner policy) noexcept nogil:
    cdef Periods* periods = periods_of(policy)
    cdef Py_ssize_t arm
    for arm in range(policy.stats.n_arms):
        periods.start_count[arm] = recorded_count(&policy.stats, arm)
        periods.start_total[arm] = policy.stats.total[arm]
    periods.revised, periods.mark = 0.0, policy.stats.rounds + usual_length(&policy.stats)


cdef void close_period(Learner policy) noexcept nogil:
    cdef Periods* periods = periods_of(policy)
    cdef Py_ssize_t arm
    if not keeps_periods(policy):
        periods.mark = NEVER
        return
    cdef double kept = recent_weight(policy, add_open_period(policy, own_sums(policy), 1.0))
    for arm in range(policy.stats.n_arms):
        periods.recent[arm] = kept * periods.recent[arm] + open_pulls(policy, arm)
    start_period(policy)


cdef void reach_mark(Learner policy) noexcept nogil:
    """A period of nothing but zeros goes on, since its clicks may all come later, as revisions."""
    cdef Py_ssize_t arm
    if not keeps_periods(policy):
        close_period(policy)
        return
    for arm in range(policy.stats.n_arms):
        if open_total(policy, arm) != 0:
            close_period(policy)
            return
    periods_of(policy).mark = policy.stats.rounds + shortest(&policy.stats)


cdef void forget_periods(Learner policy) noexcept nogil:
    cdef Periods* periods = periods_of(policy)
    cdef Py_ssize_t n_arms = policy.stats.n_arms
    if periods.centred == NULL:
        return
    if periods.placed != 0 or (periods.mark < NEVER and n_arms <= most_arms):
        fill(periods.pairs, PAIR_CELLS, 0.0)
        fill(periods.centred, n_arms, 0.0)
        fill(periods.overlap, n_arms, 0.0)
        fill(periods.start_count, n_arms, 0.0)
        fill(periods.start_total, n_arms, 0.0)
        fill(periods.recent, n_arms, 0.0)
    periods.placed, periods.all_overlap, periods.mark = 0.0, 0.0, NEVER
    if can_keep(policy) and n_arms <= most_arms:
        start_period(policy)


cdef int restore_periods(Learner policy, dict scalars) except -1:
    cdef dict sums = {}
    if MARK not in scalars:
        forget_periods(policy)
    add_periods(policy, sums, sums)
    for name, cells in sums.items():
        if type(cells) is not float and not all_finite(<double*>data_of(cells), len(cells)):
            raise ValueError(f"the open period takes the field {name!r} out of range")
    return 0


cdef inline bint is_worth_a_pass(Learner policy, Py_ssize_t rows) noexcept nogil:
    return rows * FEWEST_ROUNDS >= policy.stats.n_arms or rounds_to_mark(policy) <= 0


cdef void begin_group(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
    """Calls that each bring another arm are taken for parts of one table, and share a period."""
    cdef Py_ssize_t row, arm
    if not keeps_periods(policy):
        close_period(policy)
        return
    if is_worth_a_pass(policy, n):
        for row in range(n):
            arm = arms[row]
            if 0 <= arm < policy.stats.n_arms and open_pulls(policy, arm) > 0:
                close_period(policy)
                return


cdef void end_group(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t row
    if keeps_periods(policy) and is_worth_a_pass(policy, n):
        for row in range(1, n):
            if arms[row] != arms[0]:
                close_period(policy)
                return


cdef bint is_sorted_by_arm(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
    """Whether a batch is a few long runs of one arm each, so that its order is not that of time."""
    cdef Py_ssize_t row, runs = 1, most = min(policy.stats.n_arms, n // FEWEST_ROUNDS)
    if most == 0 or not keeps_periods(policy):
        return False
    for row in range(1, n):
        runs += arms[row] != arms[row - 1]
        if runs > most:
            return False
    return True


cdef int add_periods(Learner policy, dict columns, dict scalars) except -1:
    """Nothing changes, so a look or a save never cuts a period short."""
    cdef Periods* periods = periods_of(policy)
    cdef double placed = periods.placed, all_overlap = periods.all_overlap
    if not can_keep(policy) or not (placed or keeps_periods(policy)):
        return 0
    centred = copy_to_array(periods.centred, policy.stats.n_arms)
    overlap = copy_to_array(periods.overlap, policy.stats.n_arms)
    pairs = copy_to_array(periods.pairs, PAIR_CELLS)
    cdef Sums sums = Sums(
        <double*>data_of(centred), <double*>data_of(overlap), <double*>data_of(pairs), &placed,
        &all_overlap,
    )
    if keeps_periods(policy):
        add_open_period(policy, sums, 1.0)
    if placed or centred.any():
        columns[CENTRED], columns[OVERLAP] = centred, overlap
        scalars[PAIRS], scalars[PLACED], scalars[ALL_OVERLAP] = pairs, placed, all_overlap
    return 0


cdef object lift_period(Learner policy):
    """The caller has released any withheld zeros. A period of zeros ends here if it is long enough,
    since its revisions may go to another worker."""
    cdef const ArmStats* stats = &policy.stats
    cdef double pulls = 0.0
    cdef Py_ssize_t arm
    keep_periods(policy)
    if not keeps_periods(policy):
        return None
    for arm in range(stats.n_arms):
        pulls += open_pulls(policy, arm)
    if pulls >= usual_length(stats):
        close_period(policy)
    add_open_period(policy, own_sums(policy), 1.0)
    return copy_to_array(stats.count, stats.n_arms), copy_to_array(stats.total, stats.n_arms)


cdef int resume_period(Learner policy, object lifted) except -1:
    """The other workers' rewards go before the period's start, and their pulls are recent."""
    if lifted is None:
        return 0
    cdef Periods* periods = periods_of(policy)
    cdef const ArmStats* stats = &policy.stats
    cdef const double* count = <double*>data_of(lifted[0])
    cdef const double* total = <double*>data_of(lifted[1])
    cdef double arrived = 0.0
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        arrived += stats.count[arm] - count[arm]
    if arrived < 0:  # The store has been reset, and the period's rewards are gone.
        start_period(policy)
        return 0
    cdef double kept = recent_weight(policy, arrived)
    for arm in range(stats.n_arms):
        periods.start_count[arm] += stats.count[arm] - count[arm]
        periods.start_total[arm] += stats.total[arm] - total[arm]
        periods.recent[arm] = kept * periods.recent[arm] + max(stats.count[arm] - count[arm], 0.0)
    add_open_period(policy, own_sums(policy), -1.0)
    return 0
