"""How any policy learns: single rewards, batches, revisions, and selections never answered."""

from libc.math cimport fabs

from cbandit.core.engine.contract cimport STATISTICS, invalidate
from cbandit.core.engine.selecting cimport arm_changed, count_latest
from cbandit.core.inputs.labels cimport REMOVED
from cbandit.core.inputs.numbers cimport BLOCK, read_numbers
from cbandit.core.native.pacing cimport Pacer, signals_are_due, start_pacer
from cbandit.core.state.bulk cimport next_reward_rescales, stats_age
from cbandit.core.state.stats cimport stats_add_pending, stats_revise

cdef enum:
    LEAST_WAIT = 100  # rewards between write-offs


cdef str at_row(Py_ssize_t row):
    return f"row {row}: " if row >= 0 else ""


cdef int refuse_reward(Learner policy, double reward, Py_ssize_t row) except -1 nogil:
    with gil:
        if not fabs(reward) <= 1e100:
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


cdef int demand_propensity(Learner policy) except -1 nogil:
    with gil:
        raise ValueError(
            f"{type(policy).__name__} weighs a reward by the probability with which its arm was "
            "chosen, and cannot tell which selection this one answers: select with choose(), "
            "and pass the propensity that it returns"
        )


cdef double assumed_propensity(Learner policy, Py_ssize_t arm) except -1 nogil:
    if policy.traits.needs_propensity and (
        arm != policy.driver.latest or policy.stats.pending[arm] > policy.driver.latest_is_pending
    ):
        return demand_propensity(policy)
    return latest_propensity(policy)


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
        for row in range(size if values else 0):
            check_propensity(values[row], start + row)
        start += size
    if policy.traits.needs_propensity and propensities.data == NULL:
        for row in range(n):
            if arms[row] != REMOVED:
                kept += 1
                if kept > 1:  # only the latest selection's propensity is ever known
                    demand_propensity(policy)
                assumed_propensity(policy, arms[row])
    return 0


cdef int learn_batch(
    Learner policy, const Py_ssize_t* arms, const Numbers* rewards, const Numbers* propensities,
    Py_ssize_t n, Snapshot before,
) except -1 nogil:
    cdef double[BLOCK] reward_buffer, propensity_buffer
    cdef Py_ssize_t start = 0, size
    cdef bint in_bulk = n > policy.stats.n_arms  # one rebuild is then cheaper than n repairs
    if in_bulk:
        invalidate(policy)
    cdef Pacer pacer = start_pacer(policy.stats.n_arms if policy.traits.learns else 1)
    cdef bint looks = before is not None and not policy.traits.scripted  # Python looks by itself.
    while start < n:
        if looks and start and signals_are_due(&pacer):
            before.handle_signals()
        size = min(n - start, <Py_ssize_t>BLOCK, pacer.stride if looks else n)
        learn_block(
            policy, arms + start, read_numbers(rewards, start, size, reward_buffer),
            read_numbers(propensities, start, size, propensity_buffer), size, in_bulk,
        )
        start += size
    return 0


cdef int learn_block(
    Learner policy, const Py_ssize_t* arms, const double* rewards, const double* propensities,
    Py_ssize_t n, bint in_bulk,
) except -1 nogil:
    cdef Py_ssize_t arm, row = 0
    cdef double assumed = latest_propensity(policy)
    while row < n:
        arm = arms[row]
        if unlikely(<size_t>arm >= <size_t>policy.stats.n_arms):
            policy.driver.dropped += 1.0
        elif in_bulk and only_statistics_change(policy):
            row += add_rewards(&policy.stats, arms + row, rewards + row, n - row)
            continue
        else:
            learn_reward(policy, arm, rewards[row], propensities[row] if propensities else assumed)
        row += 1
    return 0


cdef inline bint only_statistics_change(Learner policy) noexcept nogil:
    return not (
        policy.stats.n_pending > 0 or policy.driver.latest >= 0 or policy.stats.growth > 1
        or policy.traits.learns
    )


cdef Py_ssize_t add_rewards(
    ArmStats* stats, const Py_ssize_t* arms, const double* rewards, Py_ssize_t n
) noexcept nogil:
    """Add rows up to the first removed arm, and return how many."""
    cdef ArmStats local = stats[0]  # which the compiler can keep in registers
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
    policy.driver.latest = -1
    if stats.n_pending > 0:
        for arm in range(stats.n_arms):
            stats_add_pending(stats, arm, -stats.pending[arm])
            stats.overdue[arm] = 0.0
    cdef ArmStats local = stats[0]  # which the compiler can keep in registers
    local.spread = NULL
    for arm in range(local.n_arms):
        stats_add(&local, arm, rewards[arm])
    stats.weight, stats.lowest, stats.highest = local.weight, local.lowest, local.highest
    stats.rounds += 1.0
    invalidate(policy)
    return 0


cdef int revise_reward(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity
) except -1:
    cdef ArmStats* stats = &policy.stats
    cdef double count = stats.count[arm], total = stats.total[arm] + (new - old)
    cdef double slack = 1e-9 * count * (stats.high - stats.low)
    # The old reward may have been aged since, or be with another worker; otherwise it is here.
    if not (stats.growth > 1 or stats.aged or policy.driver.shared) and (
        count == 0 or not count * stats.low - slack <= total <= count * stats.high + slack
    ):
        raise ValueError(
            f"this arm has no reward of {old} left to revise: record it with update() first, "
            "and revise it once"
        )
    if policy.traits.needs_propensity and propensity != propensity:
        demand_propensity(policy)
    if policy.traits.evidence != STATISTICS:
        policy.amend(arm, old, new, propensity)
    if stats.growth > 1 or stats.aged:  # the change is at today's weight: keep the mean in range
        if count < stats.scale:  # the old reward cannot weigh more than the whole arm
            new = old + (new - old) * (count / stats.scale)
        total = stats.total[arm] + stats.scale * (new - old)
        new += (min(max(total, count * stats.low), count * stats.high) - total) / stats.scale
    if count > 0 or policy.driver.shared:
        stats_revise(stats, arm, old, new)
    arm_changed(policy, arm)
    return 0


cdef inline double write_off_margin(const ArmStats* stats) noexcept nogil:
    return max(stats.n_arms, <Py_ssize_t>LEAST_WAIT)


cdef bint next_reward_changes_all(Learner policy) noexcept nogil:
    cdef const ArmStats* stats = &policy.stats
    return stats.waited + 1.0 >= write_off_margin(stats) or next_reward_rescales(stats)


cdef void before_reward(Learner policy, Py_ssize_t arm) noexcept nogil:
    """What a reward needs outside strict alternation, or under a discount."""
    end_lease(policy)
    if policy.stats.n_pending == 0 and policy.driver.latest == arm:
        policy.driver.latest = -1
    elif policy.stats.n_pending > 0 or policy.driver.latest >= 0:
        settle_pending(policy, arm, 1.0)
        wait_for_pending(policy, 1.0)
    if policy.stats.growth > 1:
        discount_by(policy, policy.stats.growth)


cdef void settle_pending(Learner policy, Py_ssize_t arm, double rewards) noexcept nogil:
    """Rewards for this arm answer its oldest pending selections."""
    cdef ArmStats* stats = &policy.stats
    count_latest(policy)
    if arm == policy.driver.latest:
        policy.driver.latest = -1
    stats.overdue[arm] = max(stats.overdue[arm] - rewards, 0.0)
    stats_add_pending(stats, arm, -min(stats.pending[arm], rewards))


cdef void wait_for_pending(Learner policy, double rewards) noexcept nogil:
    """Write off selections whose rewards are not coming, lest they hold an arm back for ever.

    Had rewards come in order, all selections pending at the last write-off would be answered
    once as many rewards have arrived. Those still open a margin after that are dropped. The
    margin of at least K rewards also makes the pass over the arms O(1) a reward.
    """
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm
    stats.waited = stats.waited + rewards if stats.n_pending > 0 else 0.0
    if stats.waited < write_off_margin(stats):
        return
    for arm in range(stats.n_arms):
        if stats.overdue[arm] > 0:
            stats_add_pending(stats, arm, -stats.overdue[arm])
            invalidate(policy)
        stats.overdue[arm] = stats.pending[arm]
    stats.waited = -stats.n_pending


cdef void discount_by(Learner policy, double growth) noexcept nogil:
    if stats_age(&policy.stats, growth):
        invalidate(policy)
    elif policy.traits.trial_pulls > 1:  # any arm's count may have sunk below it
        policy.driver.n_untried = -1
