"""From Python's lists and arrays to the engine and back, releasing the GIL for long work."""

from cpython.object cimport PyObject, PyTypeObject
from libc.math cimport INFINITY, NAN

from cbandit.core.engine.clock cimport checked_times
from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.lateness cimport recorded_count, recorded_mean
from cbandit.core.engine.learning cimport (
    check_batch,
    check_propensity,
    check_reward,
    check_single_rewards,
    learn_batch,
    learn_every_arm,
    learn_reward,
)
from cbandit.core.engine.pending cimport (
    count_latest,
    demand_propensity,
    latest_arm,
    next_reward_writes_off,
    withdraw_selections,
)
from cbandit.core.engine.selecting cimport (
    distribution,
    forecast,
    select_among,
    select_batch,
    select_by_key,
)
from cbandit.core.engine.undo cimport Snapshot, snapshot_all, snapshot_rows
from cbandit.core.history.held cimport check_room, hold, strangers_among
from cbandit.core.history.lineage cimport is_shared
from cbandit.core.inputs.arrays cimport column, data_of, float_column, is_bare
from cbandit.core.inputs.checks cimport real
from cbandit.core.inputs.labels cimport REMOVED, Positions, label_at
from cbandit.core.inputs.numbers cimport Numbers, open_numbers
from cbandit.core.inputs.positions cimport make_positions
from cbandit.core.native.intrinsics cimport unlikely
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


cdef tuple select_arrays(
    Learner policy, Py_ssize_t draws, object among, bint distinct, bint with_propensities
):
    cdef Positions arms = available(policy, among)
    cdef Py_ssize_t i, n_available = arms.n or policy.stats.n_arms
    if distinct and draws > n_available:
        raise ValueError(f"cannot pick {draws} distinct arms: only {n_available} are available")
    positions = empty(draws, intp)
    propensities = empty(draws) if with_propensities else None
    cdef Py_ssize_t* chosen = <Py_ssize_t*>data_of(positions)
    cdef double* chances = <double*>data_of(propensities) if with_propensities else NULL
    if draws:
        count_latest(policy)
    cdef Snapshot before = snapshot_rows(policy, 0, 0)
    cdef double selections = policy.stats.selections
    try:
        if draws < LONG_WORK:
            select_batch(policy, arms.items, arms.n, draws, distinct, chosen, chances)
        else:
            with nogil:
                select_batch(policy, arms.items, arms.n, draws, distinct, chosen, chances)
    except BaseException:  # The caller will never see these selections, so none is pending.
        withdraw_selections(policy, chosen, <Py_ssize_t>(policy.stats.selections - selections))
        before.restore()
        raise
    if distinct:  # a list, which needs no array of all the labels
        return [label_at(labels_of(policy), chosen[i]) for i in range(draws)], propensities
    return labels_of(policy).take(positions), propensities


cdef object probability_array(Learner policy, object among):
    cdef Positions arms = available(policy, among)
    array = empty(policy.stats.n_arms)
    cdef double* out = <double*>data_of(array)
    if policy.stats.n_arms < LONG_WORK:
        distribution(policy, arms.items, arms.n, out)
    else:
        with nogil:
            distribution(policy, arms.items, arms.n, out)
    return array


cdef object allocation_array(Learner twin, Py_ssize_t draws):
    array = empty(twin.stats.n_arms)
    cdef double* out = <double*>data_of(array)
    with nogil:
        forecast(twin, draws, out)
    return array


cdef int update_from_arrays(
    Learner policy, object arms, object rewards, object propensities, object at
) except -1:
    check_single_rewards(policy)
    arms = column("arms", arms)
    times = checked_times(policy, at, len(arms))
    try:
        rows = labels_of(policy).view_many("arms", arms)
    except UnknownArmError as error:
        check_room(policy, 1, error)
        strangers = strangers_among(policy, arms)
        check_room(policy, len(strangers), error)
        return update_or_hold(policy, arms, rewards, propensities, times, strangers)
    return update_rows(policy, rows, rewards, propensities, times)


cdef int update_or_hold(
    Learner policy, arms, rewards, propensities, times, list strangers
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
    update_rows(policy, rows, rewards, propensities, times)
    policy.stats.dropped -= len(strangers)
    chances = np.broadcast_to(NAN if propensities is None else propensities, rows.n)
    times = np.broadcast_to(NAN if times is None else times, rows.n)
    return hold(policy, [(arms[i], rewards[i], chances[i], NAN, times[i]) for i in strangers])


cdef int update_rows(Learner policy, Positions rows, rewards, propensities, times) except -1:
    if times is not None and len(times) != rows.n:
        raise RuntimeError("another thread has changed the length of arms")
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
    cdef Snapshot before = None
    if learning_can_fail(policy):  # A subclass's `learn` may raise on any row.
        before = snapshot_all(policy)
    elif takes_long(policy, rows.n):
        before = snapshot_rows(policy, 0, policy.stats.n_arms)
    try:
        if rows.n < LONG_WORK or policy.traits.scripted:
            learn_batch(policy, rows.items, &reward, &chance, time, rows.n, before)
        else:
            with nogil:
                learn_batch(policy, rows.items, &reward, &chance, time, rows.n, before)
    except BaseException:
        if before is not None:
            before.restore()
        raise
    return 0


cdef bint takes_long(Learner policy, Py_ssize_t rows) noexcept:
    """Whether a batch could last so long that Ctrl-C must be able to stop and undo it."""
    cdef bint may_scan = policy.traits.needs_propensity and not policy.traits.learn_repairs
    return <double>rows * max(policy.stats.n_arms if may_scan else 0, 128) > 1 << 26


cdef int update_or_undo(Learner policy, Py_ssize_t arm, double reward, double chance) except -1:
    """A subclass's `learn` may raise after the statistics have changed. Only the rows that change
    are set aside, so the cost grows neither with the arms nor with the subclass's own state."""
    if latest_arm(policy) != arm:
        count_latest(policy)
    cdef bint changes_all = next_reward_writes_off(policy) or next_reward_rescales(&policy.stats)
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
