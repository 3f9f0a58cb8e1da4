"""From Python's lists and arrays to the engine and back, releasing the GIL for long work."""

from cpython.object cimport PyObject, PyTypeObject
from libc.math cimport INFINITY

from cbandit.core.engine.clock cimport checked_times
from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.lateness cimport recorded_count, recorded_mean
from cbandit.core.engine.learning cimport check_batch, learn_batch, learn_every_arm
from cbandit.core.engine.pending cimport (
    count_latest,
    demand_propensity,
    next_reward_writes_off,
    withdraw_selections,
)
from cbandit.core.engine.periods cimport keeps_periods, rounds_to_mark
from cbandit.core.engine.selecting cimport (
    distribution,
    forecast,
    select_among,
    select_batch,
    select_by_key,
)
from cbandit.core.engine.undo cimport Snapshot, snapshot_all, snapshot_rows
from cbandit.core.history.held cimport check_room, hold, strangers_among
from cbandit.core.history.lineage cimport is_shared, revise_shared
from cbandit.core.inputs.arrays cimport column, data_of, float_column, is_bare
from cbandit.core.inputs.checks cimport real
from cbandit.core.inputs.labels cimport REMOVED, Positions, label_at
from cbandit.core.inputs.numbers cimport Numbers, open_numbers
from cbandit.core.inputs.positions cimport make_positions
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.native.pacing cimport Pacer, pace, start_pacer
from cbandit.core.random.keys cimport hash_key
from cbandit.core.state.decay cimport next_reward_rescales
from cbandit.core.state.stats cimport ArmStats

import numpy as np

from cbandit.core.choice import Choice
from cbandit.core.inputs.labels import UnknownArmError
from cbandit.core.inputs.per_arm import in_order

cdef enum:
    LONG_WORK = 4096  # rows or arms; for less, taking the GIL back could cost more than the work

cdef object choice_class = Choice
cdef object empty = np.empty, intp = np.intp


cdef object make_choice(object arm, double propensity):
    """Skips the Python-level __new__ of a named tuple."""
    arguments = ((arm, propensity),)
    return (<PyTypeObject*>tuple).tp_new(choice_class, <PyObject*>arguments, NULL)


cdef Positions available(Learner policy, object among):
    """A shared policy skips arms that it has not heard of, which another worker may have added."""
    if among is None:
        return Positions.__new__(Positions)
    if not is_shared(policy):
        return labels_of(policy).look_up_set(among)
    among = column("among", among)
    try:
        return labels_of(policy).look_up_set(among)
    except UnknownArmError:
        strangers = set(strangers_among(policy, among))
        if len(strangers) == len(among):
            raise
    return labels_of(policy).look_up_set([x for row, x in enumerate(among) if row not in strangers])


cdef Py_ssize_t select_given(
    Learner policy, object among, object key, double* propensity
) except -1:
    cdef Positions arms = available(policy, among)
    if key is None:
        return select_among(policy, arms.items, arms.n, propensity)
    return select_by_key(policy, arms.items, arms.n, hash_key(key, policy.salt), propensity)


cdef inline const double* rows_of(object contexts) except? NULL:
    return NULL if contexts is None else <double*>data_of(contexts)


cdef inline bint is_short(Learner policy, Py_ssize_t rows) noexcept:
    """A round with a context takes as long as one without for every few dozen numbers."""
    return rows * (1 + policy.round_cost() // 64 if policy.traits.has_context else 1) < LONG_WORK


cdef tuple select_arrays(
    Learner policy, Py_ssize_t draws, object among, object contexts, bint distinct,
    bint with_propensities,
):
    cdef Positions arms = available(policy, among)
    cdef Py_ssize_t i, n_available = arms.n or policy.stats.n_arms
    if distinct and draws > n_available:
        raise ValueError(f"cannot pick {draws} distinct arms: only {n_available} are available")
    positions = empty(draws, intp)
    propensities = empty(draws) if with_propensities else None
    cdef Py_ssize_t* chosen = <Py_ssize_t*>data_of(positions)
    cdef double* chances = <double*>data_of(propensities) if with_propensities else NULL
    cdef const double* rows = rows_of(contexts)
    if draws:
        count_latest(policy)
    cdef Snapshot before = snapshot_rows(policy, 0, 0)
    cdef double selections = policy.stats.selections
    try:
        if is_short(policy, draws):
            select_batch(policy, arms.items, arms.n, draws, distinct, rows, chosen, chances)
        else:
            with nogil:
                select_batch(policy, arms.items, arms.n, draws, distinct, rows, chosen, chances)
    except BaseException:  # The caller will never see these selections, so none is pending.
        withdraw_selections(policy, chosen, <Py_ssize_t>(policy.stats.selections - selections))
        before.restore()
        raise
    if distinct:  # a list, which needs no array of all the labels
        return [label_at(labels_of(policy), chosen[i]) for i in range(draws)], propensities
    return labels_of(policy).take(positions), propensities


cdef list choose_top(Learner policy, Py_ssize_t draws, object among):
    arms, chances = select_arrays(policy, draws, among, None, True, True)
    return [make_choice(arm, chance) for arm, chance in zip(arms, chances.tolist())]


cdef object probability_array(Learner policy, object among, object contexts):
    """One distribution, or with `contexts` a row for each."""
    cdef Positions arms = available(policy, among)
    cdef Py_ssize_t n_arms = policy.stats.n_arms, n = 1 if contexts is None else len(contexts)
    array = empty(n_arms) if contexts is None else empty((n, n_arms))
    cdef double* out = <double*>data_of(array)
    cdef const double* rows = rows_of(contexts)
    if n_arms < LONG_WORK and is_short(policy, n):
        distributions(policy, arms, rows, n, out)
    else:
        with nogil:
            distributions(policy, arms, rows, n, out)
    return array


cdef int distributions(
    Learner policy, Positions arms, const double* contexts, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Pacer pacer = start_pacer(policy.round_cost())
    cdef Py_ssize_t row
    for row in range(n):
        if contexts:
            pace(&pacer)
            policy.see(contexts + row * policy.traits.n_features)
        distribution(policy, arms.items, arms.n, out + row * policy.stats.n_arms)
    return 0


cdef object allocation_array(Learner twin, Py_ssize_t draws):
    array = empty(twin.stats.n_arms)
    cdef double* out = <double*>data_of(array)
    with nogil:
        forecast(twin, draws, out)
    return array


cdef int update_from_arrays(
    Learner policy, object arms, object rewards, object propensities, object at, object contexts
) except -1:
    check_single_rewards(policy)
    arms = column("arms", arms)
    times = checked_times(policy, at, len(arms))
    if contexts is not None and len(contexts) != len(arms):
        raise ValueError(f"contexts has {len(contexts):,} rows where {len(arms):,} are needed")
    try:
        rows = labels_of(policy).view_many("arms", arms)
    except UnknownArmError as error:
        check_room(policy, 1, error)
        strangers = strangers_among(policy, arms)
        check_room(policy, len(strangers), error)
        return update_or_hold(policy, arms, rewards, propensities, times, contexts, strangers)
    return update_rows(policy, rows, rewards, propensities, times, contexts)


cdef int update_or_hold(
    Learner policy, arms, rewards, propensities, times, contexts, list strangers
) except -1:
    """The rows of the strangers pass for those of removed arms, so every row is still checked."""
    cdef Positions rows = make_positions(len(arms))
    skipped = set(strangers)
    for row, label in enumerate(arms):
        rows.items[row] = REMOVED if row in skipped else labels_of(policy).look_up(label)
    if propensities is None and policy.traits.needs_propensity:
        demand_propensity(policy)
    rewards = float_column("rewards", rewards, rows.n)
    if not (propensities is None or np.isscalar(propensities)):
        propensities = float_column("propensities", propensities, rows.n)
    update_rows(policy, rows, rewards, propensities, times, contexts)
    policy.stats.dropped -= len(strangers)
    chances = np.broadcast_to(NAN if propensities is None else propensities, rows.n)
    times = np.broadcast_to(NAN if times is None else times, rows.n)
    contexts = [None] * len(strangers) if contexts is None else contexts[strangers]
    return hold(policy, [
        (arms[i], rewards[i], chances[i], NAN, times[i], context)
        for i, context in zip(strangers, contexts)
    ])


cdef int update_rows(
    Learner policy, Positions rows, rewards, propensities, times, contexts
) except -1:
    for cells in times, contexts:
        if cells is not None and len(cells) != rows.n:
            raise RuntimeError("another thread has changed the length of arms")
    cdef const double* context = rows_of(contexts)
    cdef const double* time = NULL if times is None else <double*>data_of(times)
    cdef Numbers reward, chance
    chance.data = NULL
    rewards = open_numbers(&reward, "rewards", rewards, rows.n)
    if propensities is not None:
        if not is_bare(propensities) and np.isscalar(propensities):
            check_propensity(real("propensities", propensities), -1)
            propensities = np.full(rows.n, propensities, float)
        propensities = open_numbers(&chance, "propensities", propensities, rows.n)
    check_batch(policy, rows.items, &reward, &chance, rows.n)
    if times is not None and (order := order_in_time(policy, times)) is not None:
        rows, times, chance.data = reordered(rows, order), times[order], NULL
        rewards = open_numbers(&reward, "rewards", rewards[order], rows.n)
        time = <double*>data_of(times)
    cdef Snapshot before = None
    if learning_can_fail(policy):  # A subclass's `learn` may raise on any row.
        before = snapshot_all(policy)
    elif takes_long(policy, rows.n):
        before = snapshot_rows(policy, 0, policy.stats.n_arms)
    try:
        if is_short(policy, rows.n) or policy.traits.scripted:
            learn_batch(policy, rows.items, &reward, &chance, time, context, rows.n, before)
        else:
            with nogil:
                learn_batch(policy, rows.items, &reward, &chance, time, context, rows.n, before)
    except BaseException:
        if before is not None:
            before.restore()
        raise
    return 0


cdef object order_in_time(Learner policy, object times):
    """Periods follow the order of the rows. So a large batch that is far from the order of its
    times is put into that, and mixed within each time, if the policy needs only sums. Otherwise
    None."""
    if len(times) < max(0.1 * policy.stats.rounds, 128.0) or not keeps_periods(policy):
        return None
    if policy.traits.evidence != STATISTICS:
        return None
    if (np.maximum.accumulate(times) - times).max() <= 0.5 * np.ptp(times):
        return None
    mixed = np.random.default_rng(0).permutation(len(times))
    return mixed[np.argsort(times[mixed])]


cdef Positions reordered(Positions rows, object order):
    cdef Positions result = make_positions(rows.n)
    cdef const Py_ssize_t* places = <Py_ssize_t*>data_of(order)
    cdef Py_ssize_t row
    for row in range(rows.n):
        result.items[row] = rows.items[places[row]]
    return result


cdef bint takes_long(Learner policy, Py_ssize_t rows) noexcept:
    """Whether a batch could last so long that Ctrl-C must be able to stop and undo it."""
    cdef bint may_scan = policy.traits.needs_propensity and not policy.traits.learn_repairs
    cdef Py_ssize_t cost = policy.round_cost() if may_scan or policy.traits.has_context else 0
    return <double>rows * max(cost, 128) > 1 << 26


cdef int update_or_undo(Learner policy, Py_ssize_t arm, double reward, double chance) except -1:
    """A subclass's `learn` may raise after the statistics have changed. Only the rows that change
    are set aside, so the cost grows neither with the arms nor with the subclass's own state."""
    if latest_arm(policy) != arm:
        count_latest(policy)
    cdef bint changes_all = (
        next_reward_writes_off(policy) or next_reward_rescales(&policy.stats)
        or rounds_to_mark(policy) <= 0
    )
    cdef Snapshot before = (
        snapshot_rows(policy, 0, policy.stats.n_arms) if changes_all
        else snapshot_rows(policy, arm, 1)
    )
    try:
        return learn_reward(policy, arm, reward, chance)
    except BaseException:
        before.restore()
        raise


cdef int update_from_row(Learner policy, object rewards) except -1:
    """One reward for every arm: in the order of the arms, or keyed by label."""
    cdef Py_ssize_t arm, n = policy.stats.n_arms
    if not is_bare(rewards):
        rewards = in_order("rewards", rewards, labels_of(policy).as_tuple())
    rewards = float_column("rewards", rewards, n)
    cdef const double* reward = <double*>data_of(rewards)
    for arm in range(n):
        check_reward(policy, reward[arm], arm)
    return learn_every_arm(policy, reward)


cdef int revise_one(
    Learner policy, object arm, double old, double new, double chance, object at
) except -1:
    check_single_rewards(policy)
    cdef double time = checked_time(policy, at)
    cdef Py_ssize_t position = look_up_shared(policy, arm)
    check_reward(policy, old, -1)
    check_reward(policy, new, -1)
    if position < 0:
        return set_aside(policy, position, (arm, new, chance, old, time))
    return revise_shared(policy, position, old, new, chance, time)


cdef int set_aside(Learner policy, Py_ssize_t position, tuple row) except -1:
    """Drop a reward for an arm that has been removed, and hold one for an arm that may yet come."""
    if position == REMOVED:
        policy.stats.dropped += 1.0
        return 0
    return hold(policy, [(*row, policy._seen() if policy.traits.has_context else None)])


cdef object best_label(Learner policy, object values):
    cdef ArmStats* stats = &policy.stats
    if values is not None:
        values = float_column("values", values, stats.n_arms)
    cdef const double* value = NULL if values is None else <double*>data_of(values)
    cdef Py_ssize_t arm, best = 0
    cdef double worth, most = -INFINITY, count = 0.0
    for arm in range(stats.n_arms):
        worth = recorded_mean(stats, arm) * (value[arm] if value else 1.0)
        if unlikely(worth >= most) and (worth > most or recorded_count(stats, arm) > count):
            best, most, count = arm, worth, recorded_count(stats, arm)
    return label_at(labels_of(policy), best) if count > 0 else None
