"""How any policy selects: masks, the probability floor, untried arms, top-k and batches.

Some arms can be left out in two ways. A short list of the rest is scanned by the policy. When
many draws make that too slow, the others are hidden instead, and the policy's own fast `pick`
does the work.
"""

from libc.string cimport memmove, memset

from cbandit.core.engine.floors cimport draw_by_floor, floor_total, floored
from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.mask cimport (
    count_visible,
    hide_arm,
    is_hidden,
    list_visible,
    scratch_weights,
    start_hiding,
    stop_hiding,
)
from cbandit.core.engine.pending cimport count_latest
from cbandit.core.engine.untried cimport count_untried, is_untried, nth_untried
from cbandit.core.engine.weighing cimport chance_by_weight, draw_by_weight, weigh_checked
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.native.pacing cimport Pacer, pace, start_pacer
from cbandit.core.random.keys cimport rendezvous
from cbandit.core.random.rng cimport rng_below, rng_uniform


cdef inline Py_ssize_t untried_among(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n
) except -1 nogil:
    """A pending selection counts as a trial, so the latest is counted first."""
    count_latest(policy)
    return count_untried(policy, arms, n) if engine_of(policy).n_untried else 0


cdef inline Py_ssize_t hold_choice(Learner policy, Py_ssize_t arm, double chance) noexcept nogil:
    note_propensity(policy, chance if policy.traits.needs_propensity else 0.0)
    hold_latest(policy, arm)
    return arm


cdef inline bint only_weighs(Learner policy, bint masked) noexcept nogil:
    """Whether it has no shortcut, so that one call of `weigh` gives the arm and its chance."""
    if <void*>policy.pick_among != <void*>Learner.pick_among:
        return False
    return masked or <void*>policy.pick == <void*>Learner.pick


cdef Py_ssize_t draw(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity, bint* by_floor
) except -1 nogil:
    cdef Py_ssize_t arm, untried = untried_among(policy, arms, n)
    if arms == NULL:
        n = count_visible(policy)
    cdef double chance = 0.0, floors = floor_total(policy, arms, n)
    by_floor[0] = floors > 0 and rng_uniform(&policy.rng) < floors
    if by_floor[0]:
        arm = draw_by_floor(policy, arms, n, floors)
    elif untried:
        arm = nth_untried(policy, arms, rng_below(&policy.rng, untried))
    else:
        prepare(policy)
        if only_weighs(policy, arms != NULL):
            arm = draw_by_weight(policy, arms if arms else list_visible(policy), n, &chance)
        else:
            arm = policy.pick_among(arms, n) if arms else policy.pick()
        if <size_t>arm >= <size_t>policy.stats.n_arms or is_hidden(policy, arm):
            return refuse_pick(policy, arm)
    if propensity or policy.traits.needs_propensity:
        if untried:
            chance = is_untried(policy, arm) / <double>untried
        elif chance == 0:
            prepare(policy)
            chance = chance_by_weight(policy, arms, n, arm) if arms else policy.chance(arm)
        chance = min(floored(policy, arm, floors, chance), 1.0)
        if propensity:
            propensity[0] = chance
    return hold_choice(policy, arm, chance)


cdef Py_ssize_t select_among(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* propensity
) except -1 nogil:
    cdef bint by_floor
    if n == policy.stats.n_arms:
        arms = NULL
    return draw(policy, arms, n, propensity, &by_floor)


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
    const double* contexts, Py_ssize_t* chosen, double* propensities,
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
    cdef Pacer pacer = start_pacer(policy.round_cost())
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
            if contexts:
                policy.see(contexts + i * policy.traits.n_features)
            chosen[i] = draw(
                policy, NULL if hiding else arms, n - done,
                propensities + i if propensities else NULL, &by_floor,
            )
            if distinct and hiding:
                hide_arm(policy, chosen[i])
            elif distinct:
                set_aside(policy, arms, n - done, chosen[i])
            done += distinct
    finally:
        free_block(everyone)
        if hiding:
            stop_hiding(policy, chosen, done)
    return 0


cdef const Py_ssize_t* list_chances(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except NULL nogil:
    """Return the list of available arms, and write the probability of each."""
    cdef Py_ssize_t i, untried = untried_among(policy, arms, n)
    cdef double total = <double>untried, floors = floor_total(policy, arms, n)
    if not untried:
        prepare(policy)
    if arms == NULL:
        arms = list_visible(policy)
    if untried:
        for i in range(n):
            out[i] = is_untried(policy, arms[i])
    else:
        total = weigh_checked(policy, arms, n, out)
    for i in range(n):
        out[i] = floored(policy, arms[i], floors, out[i] / total)
    return arms


cdef int distribution(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Py_ssize_t i
    if arms == NULL:
        list_chances(policy, NULL, policy.stats.n_arms, out)
        return 0
    cdef double* chances = scratch_weights(policy)
    list_chances(policy, arms, n, chances)
    memset(out, 0, policy.stats.n_arms * sizeof(double))
    for i in range(n):
        out[arms[i]] = chances[i]
    return 0


cdef Py_ssize_t select_by_key(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, uint64_t key, double* propensity
) except -1:
    cdef double* chances = scratch_weights(policy)
    if arms == NULL:
        n = policy.stats.n_arms
    arms = list_chances(policy, arms, n, chances)
    cdef Py_ssize_t rank = rendezvous(key, labels_of(policy), arms, chances, n)
    cdef double chance = min(chances[rank], 1.0)
    if propensity:
        propensity[0] = chance
    return hold_choice(policy, arms[rank], chance)


cdef inline bint shifts_the_next(Learner policy, Py_ssize_t arm) noexcept nogil:
    return policy.traits.heeds_pending and policy.selection_matters(arm)


cdef int forecast(Learner policy, Py_ssize_t draws, double* out) except -1 nogil:
    """Selections are made only while they change what comes next; the rest, and the floor's
    part, are exact."""
    cdef Py_ssize_t arm, made = 0, by_rule = 0, shifting = 0, n = policy.stats.n_arms
    cdef bint by_floor
    cdef double share, floors = floor_total(policy, NULL, n)
    cdef double* tally = NULL
    cdef Pacer pacer = start_pacer(n)
    resize_block(&tally, n * sizeof(double))
    memset(tally, 0, n * sizeof(double))
    try:
        count_latest(policy)
        for arm in range(n):
            shifting += shifts_the_next(policy, arm)
        while made < draws and (shifting or untried_among(policy, NULL, 0)):
            arm = draw(policy, NULL, 0, NULL, &by_floor)
            shifting -= shifts_the_next(policy, arm)
            count_latest(policy)
            shifting += shifts_the_next(policy, arm)
            tally[arm] += not by_floor
            by_rule += not by_floor
            made += 1
            pace(&pacer)
        distribution(policy, NULL, 0, out)
        if by_rule:
            for arm in range(n):
                share = floored(policy, arm, floors, tally[arm] / by_rule)
                out[arm] = (made * share + (draws - made) * out[arm]) / draws
    finally:
        free_block(tally)
    return 0
