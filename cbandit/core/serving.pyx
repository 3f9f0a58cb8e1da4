"""From Python's lists and arrays to the driver and back, releasing the GIL for long work."""

from cpython.object cimport PyObject, PyTypeObject
from libc.math cimport INFINITY

from cbandit.core.bulk cimport bulk
from cbandit.core.checks cimport data_of, float_column
from cbandit.core.driver cimport count_latest, distribution, forecast, select_among, select_batch
from cbandit.core.feedback cimport (
    check_batch,
    check_reward,
    learn_batch,
    learn_every_arm,
    learn_reward,
    next_reward_changes_all,
)
from cbandit.core.intrinsics cimport unlikely
from cbandit.core.labels cimport Positions, label_at
from cbandit.core.learner cimport EVERY_ARM, invalidate
from cbandit.core.lifecycle cimport clone, copy_state
from cbandit.core.memory cimport free_block, resize_block
from cbandit.core.numbers cimport Numbers, open_numbers
from cbandit.core.rng cimport Rng
from cbandit.core.stats cimport ArmStats
from cbandit.core.table cimport Schema

from collections.abc import Mapping

import numpy as np

from cbandit.core.choice import Choice

cdef enum:
    LONG_WORK = 4096  # rows or arms; for less, taking the GIL back could cost more than the work

cdef object choice_class = Choice
cdef object empty = np.empty, intp = np.intp


cdef object make_choice(object arm, double propensity):
    """Skips the Python-level __new__ of a named tuple."""
    arguments = ((arm, propensity),)
    return (<PyTypeObject*>tuple).tp_new(choice_class, <PyObject*>arguments, NULL)


cdef Positions available(Learner policy, object among):
    return Positions.__new__(Positions) if among is None else policy.labels.look_up_set(among)


cdef Py_ssize_t select_masked(Learner policy, object among, double* propensity) except -1:
    cdef Positions arms = policy.labels.look_up_set(among)
    return select_among(policy, arms.items, arms.n, propensity)


cdef tuple select_arrays(
    Learner policy, Py_ssize_t draws, object among, bint distinct, bint with_propensities
):
    cdef Positions arms = available(policy, among)
    cdef Py_ssize_t n_available = arms.n or policy.stats.n_arms
    if distinct and draws > n_available:
        raise ValueError(f"cannot pick {draws} distinct arms: only {n_available} are available")
    positions = empty(draws, intp)
    propensities = empty(draws) if with_propensities else None
    cdef Py_ssize_t* chosen = <Py_ssize_t*>data_of(positions)
    cdef double* chances = <double*>data_of(propensities) if with_propensities else NULL
    if draws < LONG_WORK:
        select_batch(policy, arms.items, arms.n, draws, distinct, chosen, chances)
    else:
        with nogil:
            select_batch(policy, arms.items, arms.n, draws, distinct, chosen, chances)
    if distinct:  # a list, which needs no array of all the labels
        return [label_at(policy.labels, chosen[i]) for i in range(draws)], propensities
    return policy.labels.take(positions), propensities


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


cdef int check_single_rewards(Learner policy) except -1:
    if policy.traits.evidence == EVERY_ARM:
        raise TypeError(
            f"{type(policy).__name__} learns from every arm's reward at once: call "
            "update_all(rewards), or use Exp3 if only the chosen arm's reward is seen"
        )
    return 0


cdef int update_from_arrays(
    Learner policy, object arms, object rewards, object propensities
) except -1:
    check_single_rewards(policy)
    cdef Positions rows = policy.labels.view_many("arms", arms)
    cdef Numbers reward, chance
    chance.data = NULL
    rewards = open_numbers(&reward, "rewards", rewards, rows.n)
    if propensities is not None:
        propensities = open_numbers(&chance, "propensities", propensities, rows.n)
    check_batch(policy, rows.items, &reward, &chance, rows.n)
    # A subclass's `learn` may raise on any row, and only a copy can undo the rows before it.
    cdef Learner before = clone(policy) if learning_can_fail(policy) else None
    try:
        if rows.n < LONG_WORK or policy.traits.scripted:
            learn_batch(policy, rows.items, &reward, &chance, rows.n)
        else:
            with nogil:
                learn_batch(policy, rows.items, &reward, &chance, rows.n)
    except BaseException:
        if before is not None:
            copy_state(policy, before)
        raise
    return 0


cdef int update_or_undo(Learner policy, Py_ssize_t arm, double reward, double chance) except -1:
    """A subclass's `learn` may raise after the statistics have changed. Only the rows that change
    are set aside, so the cost grows neither with the arms nor with the subclass's own state."""
    if policy.driver.latest != arm:
        count_latest(policy)
    cdef Schema schema = policy.schema
    cdef Py_ssize_t first = arm, rows = 1, latest = policy.driver.latest
    cdef bint latest_is_pending = policy.driver.latest_is_pending
    cdef Rng rng = policy.rng
    cdef double* before = NULL
    if next_reward_changes_all(policy):
        first, rows = 0, policy.stats.n_arms
    resize_block(&before, (schema.n_columns * rows + schema.n_scalars) * sizeof(double))
    schema.transfer_rows(<void*>policy, first, rows, before, False)
    try:
        return learn_reward(policy, arm, reward, chance)
    except BaseException:
        schema.transfer_rows(<void*>policy, first, rows, before, True)
        policy.driver.latest, policy.driver.latest_is_pending = latest, latest_is_pending
        policy.rng = rng
        invalidate(policy)
        raise
    finally:
        free_block(before)


cdef int update_from_row(Learner policy, object rewards) except -1:
    """One reward for every arm: in the order of the arms, or keyed by label."""
    cdef Py_ssize_t arm, n = policy.stats.n_arms
    if type(rewards) is not list and type(rewards) is not np.ndarray and (
        isinstance(rewards, Mapping)
    ):
        for label in rewards:
            policy.labels.look_up(label)
        labels = policy.labels.as_tuple()
        missing = [label for label in labels if label not in rewards]
        if missing:
            raise ValueError(f"rewards has no entry for the arm {missing[0]!r}")
        rewards = [rewards[label] for label in labels]
    rewards = float_column("rewards", rewards, n)
    cdef const double* reward = <double*>data_of(rewards)
    for arm in range(n):
        check_reward(policy, reward[arm], arm)
    return learn_every_arm(policy, reward)


cdef object best_label(Learner policy):
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm, best = 0
    cdef double mean = -INFINITY, count = 0.0
    for arm in range(stats.n_arms):
        if unlikely(stats.mean[arm] >= mean):
            if stats.mean[arm] > mean or stats.count[arm] > count:
                best, mean, count = arm, stats.mean[arm], stats.count[arm]
    return label_at(policy.labels, best) if count > 0 else None


cdef object mean_array(Learner policy):
    array = empty(policy.stats.n_arms)
    bulk().report_means(&policy.stats, <double*>data_of(array))
    return array
