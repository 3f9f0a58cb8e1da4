"""How any policy learns: single rewards, batches, whole rows and revisions."""

from libc.math cimport NAN, ceil, fabs, isnan

from cbandit.core.engine.caches cimport arm_changed, invalidate
from cbandit.core.engine.clock cimport hasten_step, read_clock, start_clock, step_time, weight_at
from cbandit.core.engine.contract cimport EVERY_ARM, STATISTICS
from cbandit.core.engine.lateness cimport (
    can_withhold,
    note_prompt_reward,
    note_revision,
    note_zeros,
    recorded_count,
    release,
    withhold,
)
from cbandit.core.engine.pending cimport (
    answer_all_pending,
    assumed_propensity,
    awaits_rewards,
    demand_propensity,
    latest_propensity,
)
from cbandit.core.engine.periods cimport (
    begin_group,
    end_group,
    is_sorted_by_arm,
    move_mark,
    note_change,
    rounds_to_mark,
)
from cbandit.core.inputs.labels cimport REMOVED
from cbandit.core.inputs.numbers cimport BLOCK, read_numbers
from cbandit.core.native.pacing cimport Pacer, signals_are_due, start_pacer
from cbandit.core.state.accumulate cimport LARGEST_REWARD, stats_add_weighted, stats_revise
from cbandit.core.state.decay cimport (
    age_by_rewards,
    aged_revision,
    has_aged,
    has_aged_alone,
    is_timed,
)
from cbandit.core.state.stats cimport ArmStats


cdef str at_row(Py_ssize_t row):
    return f"row {row}: " if row >= 0 else ""


cdef int refuse_reward(Learner policy, double reward, Py_ssize_t row) except -1 nogil:
    with gil:
        if not fabs(reward) <= LARGEST_REWARD:
            raise ValueError(
                f"{at_row(row)}a reward must be finite, and at most 1e100 in size, not {reward}; "
                "leave out rewards that are missing"
            )
        raise ValueError(
            f"{at_row(row)}the reward {reward} is outside reward_range=({policy.stats.low}, "
            f"{policy.stats.high}); give {type(policy).__name__} a range that covers every "
            "reward, or use a policy that takes any, such as GaussianThompson"
        )


cdef int refuse_propensity(double propensity, Py_ssize_t row) except -1 nogil:
    with gil:
        raise ValueError(
            f"{at_row(row)}a propensity must be above 0 and at most 1, not {propensity}; "
            "pass the one that choose() returned"
        )


cdef int check_single_rewards(Learner policy) except -1:
    if policy.traits.evidence == EVERY_ARM:
        raise TypeError(
            f"{type(policy).__name__} learns from every arm's reward at once: call "
            "update_all(rewards), or use Exp3 if only the chosen arm's reward is seen"
        )
    return 0


cdef int check_batch(
    Learner policy, const Py_ssize_t* arms, const Numbers* rewards, const Numbers* propensities,
    Py_ssize_t n,
) except -1 nogil:
    cdef double[BLOCK] buffer
    cdef const double* values
    cdef Py_ssize_t size, row, start = 0, kept = 0
    cdef double low = policy.stats.low, high = policy.stats.high
    while start < n:
        size = min(n - start, <Py_ssize_t>BLOCK)
        values = read_numbers(rewards, start, size, buffer)
        for row in range(size):
            if unlikely(not low <= values[row] <= high):
                refuse_reward(policy, values[row], start + row)
        values = read_numbers(propensities, start, size, buffer)
        if values:
            for row in range(size):
                check_propensity(values[row], start + row)
        start += size
    if policy.traits.needs_propensity and propensities.data == NULL:
        for row in range(n):
            if arms[row] != REMOVED:
                kept += 1
                if kept > 1:  # Only the latest selection's propensity is ever known.
                    demand_propensity(policy)
                assumed_propensity(policy, arms[row])
    return 0


cdef int learn_batch(
    Learner policy, const Py_ssize_t* arms, const Numbers* rewards, const Numbers* propensities,
    const double* times, const double* contexts, Py_ssize_t n, Snapshot before,
) except -1 nogil:
    cdef double[BLOCK] reward_buffer, propensity_buffer
    cdef Py_ssize_t start = 0, size
    cdef bint in_bulk = n > policy.stats.n_arms  # One rebuild is then cheaper than n repairs.
    if in_bulk:
        invalidate(policy)
    cdef Pacer pacer = start_pacer(policy.round_cost() if policy.traits.learns else 1)
    # While Python hooks run, the interpreter handles signals itself.
    cdef bint polls = before is not None and not policy.traits.scripted
    cdef bint is_group = is_sorted_by_arm(policy, arms, n)
    cdef double delay = ceil(policy.stats.rounds) + n  # With this, no row reaches the mark.
    if is_group:
        begin_group(policy, arms, n)
        move_mark(policy, delay)
    while start < n:
        if polls and start and signals_are_due(&pacer):
            before.handle_signals()
        size = min(n - start, <Py_ssize_t>BLOCK, pacer.stride if polls else n)
        learn_block(
            policy, arms + start, read_numbers(rewards, start, size, reward_buffer),
            read_numbers(propensities, start, size, propensity_buffer),
            times + start if times and is_timed(&policy.stats) else NULL,
            contexts + start * policy.traits.n_features if contexts else NULL, size, in_bulk,
        )
        start += size
    if is_group:
        move_mark(policy, -delay)
        end_group(policy, arms, n)
    return 0


cdef int learn_block(
    Learner policy, const Py_ssize_t* arms, const double* rewards, const double* propensities,
    const double* times, const double* contexts, Py_ssize_t n, bint in_bulk,
) except -1 nogil:
    cdef Py_ssize_t arm, plain, row = 0
    cdef double assumed = latest_propensity(policy)
    while row < n:
        arm = arms[row]
        if contexts:
            policy.see(contexts + row * policy.traits.n_features)
        if unlikely(<size_t>arm >= <size_t>policy.stats.n_arms):
            policy.stats.dropped += 1.0
        elif times:
            learn_reward_at(policy, arm, rewards[row], NAN, times[row])
        elif in_bulk and (plain := plain_rows(policy, n - row)):
            row += add_rewards(&policy.stats, arms + row, rewards + row, plain)
            continue
        else:
            learn_reward(policy, arm, rewards[row], propensities[row] if propensities else assumed)
        row += 1
    return 0


cdef inline Py_ssize_t plain_rows(Learner policy, Py_ssize_t n) noexcept nogil:
    """How many of the next n rows would change nothing but the statistics."""
    if policy.traits.evidence != STATISTICS or awaits_rewards(policy) or withholds(policy):
        return 0
    if is_discounted(&policy.stats):
        return 0
    return <Py_ssize_t>min(policy.unheeded_rewards(), max(ceil(rounds_to_mark(policy)), 0.0), n)


cdef Py_ssize_t add_rewards(
    ArmStats* stats, const Py_ssize_t* arms, const double* rewards, Py_ssize_t n
) noexcept nogil:
    """Add rows up to the first removed arm, and return how many."""
    cdef ArmStats local = stats[0]  # The compiler can keep a copy in registers.
    cdef Py_ssize_t arm, row = 0
    while row < n:
        arm = arms[row]
        if <size_t>arm >= <size_t>local.n_arms:
            break
        stats_add(&local, arm, rewards[row])
        row += 1
    stats[0] = local
    return row


cdef int learn_every_arm(Learner policy, const double* rewards) except -1 nogil:
    """One round of full information, which answers every selection so far."""
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm
    policy.learn_all(rewards)
    keep_periods(policy)
    answer_all_pending(policy)
    cdef ArmStats local = stats[0]  # The compiler can keep a copy in registers.
    local.spread = NULL
    for arm in range(local.n_arms):
        stats_add(&local, arm, rewards[arm])
    stats.weight, stats.lowest, stats.highest = local.weight, local.lowest, local.highest
    stats.rounds += 1.0
    invalidate(policy)
    return 0


cdef int learn_reward_at(
    Learner policy, Py_ssize_t arm, double reward, double propensity, double time
) except -1 nogil:
    cdef double weight = weight_at(policy, time)
    if weight == 1 and not withholds(policy):
        return learn_reward(policy, arm, reward, propensity)
    keep_periods(policy)
    answer_one(policy, arm)
    learn_timed(policy, arm, reward, weight, step_time(policy) - time)
    return 0


cdef void learn_timed(
    Learner policy, Py_ssize_t arm, double reward, double weight, double age
) noexcept nogil:
    """For a policy that needs only sums, once the selection has been answered."""
    end_lease(policy)
    release(policy, arm)
    if weight > 0:
        stats_add_weighted(&policy.stats, arm, reward, weight)
        policy.add_row(arm, reward, weight, True)
    else:
        policy.stats.rounds += 1.0
    if reward == 0:
        note_zeros(policy, arm, weight, age)
    else:
        note_prompt_reward(policy, weight, age)
    withhold(policy, arm)
    policy.absorb(False)
    arm_changed(policy, arm)


cdef int refuse_revision(double old) except -1 nogil:
    with gil:
        raise ValueError(
            f"this arm has no reward of {old} left to revise: record it with update() first, "
            "and revise it once"
        )


cdef int revise_reward(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity, double time,
    bint shared,
) except -1 nogil:
    """If the policy is `shared`, the old reward may be with another worker."""
    cdef ArmStats* stats = &policy.stats
    cdef double count = recorded_count(stats, arm), total = stats.total[arm] + (new - old)
    cdef double slack = 1e-9 * count * (stats.high - stats.low), weight = weight_at(policy, time)
    cdef bint fits = count > 0 and count * stats.low - slack <= total <= count * stats.high + slack
    if not (fits or shared or has_aged(stats)):
        refuse_revision(old)
    if policy.traits.needs_propensity and isnan(propensity):
        demand_propensity(policy)
    if policy.traits.evidence != STATISTICS:
        with gil:
            policy.amend(arm, old, new, propensity)
    end_lease(policy)
    release(policy, arm)
    if count > 0 and not shared and (isnan(time) or has_aged_alone(stats)):
        new = aged_revision(stats, arm, old, new)
    if count > 0 or shared:
        stats_revise(stats, arm, old, new, weight)
        note_change(policy, new - old)
        if policy.traits.has_context and weight > 0:
            policy.add_row(arm, new, weight, False)
            policy.add_row(arm, old, -weight, False)
    withhold(policy, arm)
    learn_lag(policy, old, time)
    arm_changed(policy, arm)
    return 0


cdef void learn_lag(Learner policy, double old, double time) noexcept nogil:
    if old == 0 and not isnan(time) and can_withhold(policy):
        start_clock(policy)
        note_revision(policy, read_clock(policy) - time)
        hasten_step(policy)


cdef void discount_by(Learner policy, double rewards) noexcept nogil:
    if age_by_rewards(&policy.stats, rewards):
        invalidate(policy)
    elif policy.traits.trial_pulls > 1:  # Any arm's count may have sunk below it.
        engine_of(policy).n_untried = -1
