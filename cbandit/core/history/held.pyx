"""Holding rewards until a sync brings their arms."""

from libc.math cimport isnan

from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.learning cimport learn_reward_at
from cbandit.core.engine.pending cimport demand_propensity
from cbandit.core.history.lineage cimport Ledger, is_shared, ledger_of, revise_shared
from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.inputs.labels cimport Labels, checked_label

from time import monotonic

from cbandit.core.inputs.labels import UnknownArmError

MOST_HELD = 100_000
PATIENCE = 60.0  # Seconds. The worker that added an arm may not have synced yet.


cdef int check_room(Learner policy, Py_ssize_t rows, object error) except -1:
    if not is_shared(policy):
        raise error
    if len(ledger_of(policy).held) + rows > MOST_HELD:
        raise UnknownArmError(
            f"{error}. A shared policy holds at most {MOST_HELD:,} such rewards for its next sync"
        ) from None
    return 0


cdef Py_ssize_t look_up_shared(Learner policy, object label) except -2:
    if not is_shared(policy):
        return labels_of(policy).look_up(label)
    try:
        return labels_of(policy).look_up(label)
    except UnknownArmError as error:
        check_room(policy, 1, error)
        return UNKNOWN


cdef list strangers_among(Learner policy, object labels):
    cdef list rows = []
    for row, label in enumerate(labels):
        try:
            labels_of(policy).look_up(label)
        except UnknownArmError:
            rows.append(row)
    return rows


cdef int hold(Learner policy, list rows) except -1:
    if policy.traits.needs_propensity and any([isnan(row[2]) for row in rows]):
        demand_propensity(policy)
    rows = [(checked_label(row[0]), *row[1:], monotonic()) for row in rows]
    ledger_of(policy).held.extend(rows)
    return 0


cdef list settle_held(Learner policy):
    cdef Ledger ledger = ledger_of(policy)
    cdef Labels labels = labels_of(policy)
    cdef list rows = ledger.held, lost = []
    ledger.held, overdue = [], monotonic() - PATIENCE
    for row, removals in zip(rows, ledger.view.removals.times_of([row[0] for row in rows])):
        label, reward, propensity, old, time, context, since = row
        if context is not None:
            policy.see(<double*>data_of(context))
        if labels.has(label) and isnan(old):
            learn_reward_at(policy, labels.look_up(label), reward, propensity, time)
        elif labels.has(label):
            revise_shared(policy, labels.look_up(label), old, reward, propensity, time)
        elif removals or since <= overdue:
            policy.stats.dropped += 1.0
            if not removals:
                lost.append(label)
        else:
            ledger.held.append(row)
    return lost
