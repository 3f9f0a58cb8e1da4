"""How any policy selects: masks, the probability floor, untried arms, top-k and batches.

Some arms can be left out in two ways. A short list of the rest is scanned by the policy. When
many draws make that too slow, the others are hidden instead, and the policy's own fast `pick`
does the work.
"""

from libc.string cimport memmove, memset

from cbandit.core.engine.contract cimport (
    Driver,
    any_visible,
    count_visible,
    draw_by_weight,
    invalidate,
    is_hidden,
    list_visible,
    scratch_weights,
    weigh_checked,
)
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.native.pacing cimport Pacer, pace, start_pacer
from cbandit.core.random.rng cimport rng_below, rng_uniform
from cbandit.core.state.stats cimport (
    ArmStats,
    capped_mean,
    doubt_limit,
    exposure,
    stats_add_pending,
    unit_mean,
)
from cbandit.core.structures.sumtree cimport (
    sumtree_build,
    sumtree_find,
    sumtree_free,
    sumtree_resize,
    sumtree_set,
    sumtree_total,
    sumtree_weights,
)


cdef inline bint is_untried(Learner policy, Py_ssize_t arm) noexcept nogil:
    """For a single trial any count will do, or a discount would take it below 1 at once."""
    cdef double pulls = exposure(&policy.stats, arm), trials = policy.traits.trial_pulls
    if trials > 1:
        return pulls < trials * policy.stats.scale and not is_hidden(policy, arm)
    return pulls <= 0 < trials and not is_hidden(policy, arm)


cdef inline void read_untried_total(Driver* driver) noexcept nogil:
    driver.n_untried = <Py_ssize_t>sumtree_total(&driver.untried)
    if driver.n_untried == 0:
        sumtree_free(&driver.untried)


cdef int count_untried(Learner policy) except -1 nogil:
    cdef Driver* driver = &policy.driver
    cdef Py_ssize_t arm, n = policy.stats.n_arms
    for arm in range(n):
        if is_untried(policy, arm):
            break
    else:
        driver.n_untried = 0
        return 0
    sumtree_resize(&driver.untried, n)
    for arm in range(n):
        sumtree_weights(&driver.untried)[arm] = is_untried(policy, arm)
    sumtree_build(&driver.untried)
    read_untried_total(driver)
    return 0


cdef void review_untried(Learner policy, Py_ssize_t arm) noexcept nogil:
    cdef Driver* driver = &policy.driver
    if driver.n_untried > 0:
        sumtree_set(&driver.untried, arm, is_untried(policy, arm))
        read_untried_total(driver)
    elif is_untried(policy, arm):
        driver.n_untried = -1


cdef void arm_changed(Learner policy, Py_ssize_t arm) noexcept nogil:
    end_lease(policy)
    review_untried(policy, arm)
    if not policy.driver.stale:
        policy.touch(arm)


cdef void arms_changed(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if n * REPAIR_COST > policy.stats.n_arms + 128:
        invalidate(policy)
        return
    for i in range(n):
        arm_changed(policy, arms[i])


cdef void count_latest(Learner policy) noexcept nogil:
    """The latest selection was not answered at once: count it as pending."""
    cdef Py_ssize_t arm = policy.driver.latest
    cdef double before = 0.0
    if arm >= 0 and not policy.driver.latest_is_pending:
        policy.driver.latest_is_pending = True
        end_lease(policy)
        if policy.traits.heeds_only_doubt:
            before = capped_mean(&policy.stats, arm)
        stats_add_pending(&policy.stats, arm, 1.0)
        if (policy.traits.heeds_pending or not policy.traits.built_in) and not (
            policy.traits.heeds_only_doubt and capped_mean(&policy.stats, arm) == before
        ):
            arm_changed(policy, arm)
        else:
            review_untried(policy, arm)


cdef int prepare(Learner policy) except -1 nogil:
    """Make the policy's caches current."""
    end_lease(policy)
    if policy.driver.stale:
        policy.refresh()
        policy.driver.stale = False
    return 0


cdef int refuse_pick(Learner policy, Py_ssize_t arm) except -1 nogil:
    with gil:
        raise IndexError(f"{type(policy).__name__} picked position {arm}, which is not on offer")


cdef Py_ssize_t untried_among(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
    cdef Py_ssize_t i, untried = 0
    count_latest(policy)
    if policy.driver.n_untried < 0:
        count_untried(policy)
    if arms == NULL or policy.driver.n_untried == 0:
        return policy.driver.n_untried
    for i in range(n):
        untried += is_untried(policy, arms[i])
    return untried


cdef Py_ssize_t nth_untried(Learner policy, const Py_ssize_t* arms, Py_ssize_t rank) noexcept nogil:
    if arms == NULL:
        return sumtree_find(&policy.driver.untried, <double>rank)
    while True:
        rank -= is_untried(policy, arms[0])
        if rank < 0:
            return arms[0]
        arms += 1


cdef inline double floored(Learner policy, Py_ssize_t n, double chance) noexcept nogil:
    return policy.driver.floor + max(1.0 - n * policy.driver.floor, 0.0) * chance


cdef double rule_chance(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t arm
) except -1 nogil:
    cdef Py_ssize_t i
    prepare(policy)
    if arms == NULL:
        return policy.chance(arm)
    cdef double* weights = scratch_weights(policy)
    cdef double total = weigh_checked(policy, arms, n, weights)
    for i in range(n):
        if arms[i] == arm:
            return weights[i] / total
    return refuse_pick(policy, arm)


cdef Py_ssize_t draw(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity, bint* by_floor
) except -1 nogil:
    cdef Py_ssize_t arm, untried = untried_among(policy, arms, n)
    cdef double chance = 0.0
    if arms == NULL:
        n = count_visible(policy)
    by_floor[0] = policy.driver.has_floor and rng_uniform(&policy.rng) < n * policy.driver.floor
    if by_floor[0]:
        arm = arms[rng_below(&policy.rng, n)] if arms else any_visible(policy)
    elif untried:
        arm = nth_untried(policy, arms, rng_below(&policy.rng, untried))
    else:
        prepare(policy)
        if arms and <void*>policy.pick_among == <void*>Learner.pick_among:
            arm = draw_by_weight(policy, arms, n, &chance)
        else:
            arm = policy.pick_among(arms, n) if arms else policy.pick()
        if <size_t>arm >= <size_t>policy.stats.n_arms or is_hidden(policy, arm):
            return refuse_pick(policy, arm)
    if propensity or policy.traits.needs_propensity:
        if untried:
            chance = is_untried(policy, arm) / <double>untried
        elif chance == 0:
            chance = rule_chance(policy, arms, n, arm)
        chance = min(floored(policy, n, chance), 1.0)
        if propensity:
            propensity[0] = chance
    policy.driver.latest_propensity = chance if policy.traits.needs_propensity else 0.0
    hold_latest(policy, arm)
    return arm


cdef Py_ssize_t select_among(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity
) except -1 nogil:
    cdef bint by_floor
    if n == policy.stats.n_arms:
        arms = NULL
    return draw(policy, arms, n, propensity, &by_floor)


cdef int start_hiding(Learner policy, const Py_ssize_t* pool, Py_ssize_t n) except -1 nogil:
    """Hide every arm outside the pool; none, if it is NULL."""
    cdef Driver* driver = &policy.driver
    cdef Py_ssize_t i
    if driver.n_flags < policy.stats.n_arms:
        resize_block(&driver.flags, policy.table.capacity)
        memset(driver.flags, False, policy.table.capacity)
        driver.n_flags = policy.table.capacity
    driver.hidden = driver.flags
    if pool:
        memset(driver.hidden, True, policy.stats.n_arms)
        for i in range(n):
            driver.hidden[pool[i]] = False
        driver.pool, driver.pool_size, driver.n_hidden = pool, n, policy.stats.n_arms - n
        invalidate(policy)
    return 0


cdef void stop_hiding(Learner policy, const Py_ssize_t* picked, Py_ssize_t n) noexcept nogil:
    cdef Driver* driver = &policy.driver
    cdef Py_ssize_t i
    if driver.pool:
        memset(driver.flags, False, policy.stats.n_arms)
        invalidate(policy)
    for i in range(n):
        driver.flags[picked[i]] = False
    driver.hidden, driver.pool, driver.n_hidden = NULL, NULL, 0
    arms_changed(policy, picked, n)


cdef int set_aside(Learner policy, Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t arm) except -1 nogil:
    """Move the arm to the end of the list."""
    cdef Py_ssize_t i
    for i in range(n):
        if arms[i] == arm:
            memmove(arms + i, arms + i + 1, (n - i - 1) * sizeof(Py_ssize_t))
            arms[n - 1] = arm
            return 0
    return refuse_pick(policy, arm)


cdef int select_batch(
    Learner policy, Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t draws, bint distinct,
    Py_ssize_t* chosen, double* propensities,
) except -1 nogil:
    cdef Py_ssize_t i, done = 0, n_arms = policy.stats.n_arms
    cdef Py_ssize_t* everyone = NULL
    cdef bint by_floor, masked = arms != NULL and n < n_arms
    if not masked:
        arms, n = NULL, n_arms
    # Hiding a mask costs two passes over all arms; scanning costs one over the list per draw.
    cdef bint hiding = (
        (masked or distinct) and policy.traits.built_in
        and <double>draws * n > 256 + 4 * n_arms * masked
    )
    cdef Pacer pacer = start_pacer(n_arms)
    try:
        if hiding:
            start_hiding(policy, arms, n)
        elif distinct and not masked:
            resize_block(&everyone, n * sizeof(Py_ssize_t))
            arms = everyone
            for i in range(n):
                arms[i] = i
        for i in range(draws):
            pace(&pacer)
            chosen[i] = draw(
                policy, NULL if hiding else arms, n - done,
                propensities + i if propensities else NULL, &by_floor,
            )
            if distinct and hiding:
                policy.driver.hidden[chosen[i]] = True
                policy.driver.n_hidden += 1
                arm_changed(policy, chosen[i])
            elif distinct:
                set_aside(policy, arms, n - done, chosen[i])
            done += distinct
    finally:
        free_block(everyone)
        if hiding:
            stop_hiding(policy, chosen, done)
    return 0


cdef int distribution(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Py_ssize_t i, untried = untried_among(policy, arms, n)
    cdef bint everyone = arms == NULL
    cdef double* weights = out if everyone else scratch_weights(policy)
    cdef double total = <double>untried
    if everyone:
        n = list_visible(policy)
        arms = policy.driver.scratch_arms
    if untried:
        for i in range(n):
            weights[i] = is_untried(policy, arms[i])
    else:
        prepare(policy)
        total = weigh_checked(policy, arms, n, weights)
    for i in range(n):
        weights[i] = floored(policy, n, weights[i] / total)
    if not everyone:
        memset(out, 0, policy.stats.n_arms * sizeof(double))
        for i in range(n):
            out[arms[i]] = weights[i]
    return 0


cdef inline bint awaits_doubt(Learner policy, Py_ssize_t arm) noexcept nogil:
    """Whether its first pending selection would lower its capped_mean."""
    cdef ArmStats* stats = &policy.stats
    return policy.traits.heeds_only_doubt and stats.pending[arm] == 0 and (
        unit_mean(stats, arm) > doubt_limit(stats.count[arm] / stats.scale)
    )


cdef int forecast(Learner policy, Py_ssize_t draws, double* out) except -1 nogil:
    """Selections are made only while they change what comes next; the rest, and the floor's
    part, are exact."""
    cdef Py_ssize_t arm, made = 0, by_rule = 0, undoubted = 0, n = policy.stats.n_arms
    cdef bint by_floor, always_shifts = policy.traits.heeds_pending > policy.traits.heeds_only_doubt
    cdef double* tally = NULL
    cdef Pacer pacer = start_pacer(n)
    resize_block(&tally, n * sizeof(double))
    memset(tally, 0, n * sizeof(double))
    try:
        count_latest(policy)
        for arm in range(n):
            undoubted += awaits_doubt(policy, arm)
        while made < draws and (always_shifts or undoubted or untried_among(policy, NULL, 0)):
            arm = draw(policy, NULL, 0, NULL, &by_floor)
            undoubted -= awaits_doubt(policy, arm)
            tally[arm] += not by_floor
            by_rule += not by_floor
            made += 1
            pace(&pacer)
        distribution(policy, NULL, 0, out)
        if by_rule:
            for arm in range(n):
                out[arm] = (
                    made * floored(policy, n, tally[arm] / by_rule) + (draws - made) * out[arm]
                ) / draws
    finally:
        free_block(tally)
    return 0
