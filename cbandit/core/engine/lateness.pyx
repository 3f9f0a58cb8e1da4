"""Learning how late rewards are, and withholding the zeros that may yet be revised."""

from libc.math cimport exp, floor

from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.engine.internals cimport Lateness, table_of
from cbandit.core.engine.pending cimport add_pending
from cbandit.core.inputs.arrays cimport copy_to_array, data_of, new_array
from cbandit.core.state.accumulate cimport mean_of, stats_pool
from cbandit.core.state.decay cimport is_discounted
from cbandit.core.state.schema cimport LOCAL, NON_NEGATIVE
from cbandit.core.state.spread cimport joining_adds

UNSURE = "unsure_zeros"
cdef str REVISED = "lag_revisions", SECONDS = "lag_seconds", PROMPT = "prompt_rewards"
cdef double DAY = 86_400.0
cdef double GRAIN = 2.0 ** -16  # Multiples of this leave whole counts exact when they return.


cdef inline Lateness* lateness_of(Learner policy) noexcept nogil:
    return &engine_of(policy).lateness


cdef int declare_lateness(Learner policy, Schema schema) except -1:
    cdef Lateness* late = lateness_of(policy)
    schema.column(&late.unsure, UNSURE, LOCAL | NON_NEGATIVE)
    schema.column(&policy.stats.withheld, "withheld_zeros", LOCAL | NON_NEGATIVE)
    schema.scalar(&late.revised, REVISED, LOCAL | NON_NEGATIVE)
    schema.scalar(&late.seconds, SECONDS, LOCAL | NON_NEGATIVE)
    return schema.scalar(&late.prompt, PROMPT, LOCAL | NON_NEGATIVE)


cdef bint can_withhold(Learner policy) noexcept nogil:
    cdef bint has_fields = policy.stats.withheld != NULL
    return has_fields and policy.traits.evidence == STATISTICS and not is_discounted(&policy.stats)


cdef inline bint is_backfill(Learner policy, double age) noexcept nogil:
    """Whether a reward is too old to say how late they usually are. Its time may also be wrong."""
    if lateness_of(policy).revised < 10:
        return age > 30.0 * DAY
    return age > max(20.0 * mean_lag(policy), DAY)


cdef void note_revision(Learner policy, double age) noexcept nogil:
    if not is_backfill(policy, age):
        lateness_of(policy).seconds += max(age, 0.0)
        lateness_of(policy).revised += 1.0


cdef void note_zeros(Learner policy, Py_ssize_t arm, double weight, double age) noexcept nogil:
    """A zero hides only those successes that come by revision, which may be a part of all."""
    cdef Lateness* late = lateness_of(policy)
    if withholds(policy):
        weight *= late.revised / (late.revised + late.prompt)
        late.unsure[arm] += weight * exp(-age / mean_lag(policy)) if age > 0 else weight


cdef void note_prompt_reward(Learner policy, double weight, double age) noexcept nogil:
    if withholds(policy) and not is_backfill(policy, age):
        lateness_of(policy).prompt += weight


cdef void forget_zeros(Learner policy, Py_ssize_t arm) noexcept nogil:
    if withholds(policy):
        lateness_of(policy).unsure[arm] = 0.0


cdef void age_lateness(Learner policy, double kept, double kept_unsure) noexcept nogil:
    cdef Lateness* late = lateness_of(policy)
    cdef Py_ssize_t arm
    if withholds(policy):
        for arm in range(policy.stats.n_arms):
            late.unsure[arm] *= kept * kept_unsure if late.unsure[arm] > 1e-100 else 0.0
        kept = kept if late.revised * kept > 1e-100 else 0.0
        late.revised, late.seconds = late.revised * kept, late.seconds * kept
        late.prompt *= kept


cdef inline double spread_with(
    double count, double total, double spread, double zeros
) noexcept nogil:
    """A sample's spread once this many zeros have joined it, or left it if that is negative."""
    if count + zeros <= 0:
        return 0.0
    return max(spread + joining_adds(count, total / count, zeros, 0.0), 0.0)


cdef double recorded_spread(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    cdef double zeros = stats.withheld[arm] if stats.withheld else 0.0, spread = stats.spread[arm]
    return spread_with(stats.count[arm], stats.total[arm], spread, zeros) if zeros > 0 else spread


cdef object recorded_spreads(const ArmStats* stats):
    array = new_array(stats.n_arms, False)
    cdef double* spread = <double*>data_of(array)
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        spread[arm] = recorded_spread(stats, arm)
    return array


cdef inline void add_zeros(ArmStats* stats, Py_ssize_t arm, double zeros) noexcept nogil:
    """They come from the withheld ones, or go there."""
    if stats.spread != NULL:
        stats.spread[arm] = spread_with(
            stats.count[arm], stats.total[arm], stats.spread[arm], zeros
        )
        stats.pooled_spread = spread_with(
            stats.weight, stats.pooled_total, stats.pooled_spread, zeros
        )
    stats.count[arm] += zeros
    stats.mean[arm] = mean_of(stats.count[arm], stats.total[arm])
    stats.weight = max(stats.weight + zeros, 0.0)
    stats.withheld[arm] -= zeros
    add_pending(stats, arm, -zeros)


cdef void release(Learner policy, Py_ssize_t arm) noexcept nogil:
    if withholds(policy) and policy.stats.withheld[arm] > 0:
        add_zeros(&policy.stats, arm, policy.stats.withheld[arm])


cdef void withhold(Learner policy, Py_ssize_t arm) noexcept nogil:
    """Enough pulls stay to account for the arm's sum S, and for its squares Q if those are kept:
    S / x, Q / x^2 and S^2 / Q, where x is the extreme reward. For clicks, all are their number."""
    if not withholds(policy):
        return
    cdef ArmStats* stats = &policy.stats
    cdef double count = stats.count[arm], total = stats.total[arm], least = 0.0
    cdef double squares = stats.spread[arm] + total * (total / count) if stats.spread else 0.0
    cdef double extreme = max(stats.highest, -stats.lowest)
    if total != 0:
        least = total / (stats.highest if total > 0 else stats.lowest)
    if squares > 0:
        least = max(least, squares / (extreme * extreme), total * (total / squares))
    cdef double zeros = floor(min(lateness_of(policy).unsure[arm], count - least) / GRAIN) * GRAIN
    if zeros > 0 and least >= 0:
        add_zeros(stats, arm, -zeros)


cdef void release_all(Learner policy) noexcept nogil:
    cdef Py_ssize_t arm
    if withholds(policy):
        for arm in range(policy.stats.n_arms):
            release(policy, arm)


cdef void withhold_all(Learner policy) noexcept nogil:
    cdef Py_ssize_t arm
    if withholds(policy):
        for arm in range(policy.stats.n_arms):
            withhold(policy, arm)
        stats_pool(&policy.stats)


cdef int add_recorded(Learner policy, dict columns, dict scalars) except -1:
    if not withholds(policy):
        return 0
    cdef ArmStats* stats = &policy.stats
    cdef Lateness* late = lateness_of(policy)
    table = table_of(policy)
    columns[table.name_of(&stats.count)] += copy_to_array(stats.withheld, stats.n_arms)
    if stats.spread != NULL:
        columns[table.name_of(&stats.spread)] = recorded_spreads(stats)
    columns[UNSURE] = copy_to_array(late.unsure, stats.n_arms)
    scalars |= {REVISED: late.revised, SECONDS: late.seconds, PROMPT: late.prompt}
    return 0
