"""Sealing a policy's changes, and handing them on to copies, files and forks. See lineage.pxd."""

cimport cython
from cpython.time cimport time_ns

from cbandit.core.engine.clock cimport ageing_so_far, reset_ageing, step_time, weight_at
from cbandit.core.engine.internals cimport labels_of, table_of
from cbandit.core.engine.lateness cimport add_recorded, mean_lag, recorded_count, recorded_spread
from cbandit.core.engine.learning cimport learn_lag, revise_reward
from cbandit.core.engine.periods cimport add_periods
from cbandit.core.engine.totals cimport learn_totals
from cbandit.core.inputs.checks cimport flag, whole
from cbandit.core.inputs.labels cimport Labels, checked_label, counts_up
from cbandit.core.state.decay cimport half_life_of, has_aged_alone, is_timed
from cbandit.core.state.lock cimport this_process
from cbandit.core.state.schema cimport SUMMED
from cbandit.core.state.spread cimport revising_adds
from cbandit.core.state.stats cimport ArmStats

import itertools
import os

from cbandit.core.history.changes import Change, Step, compacted, read_change
from cbandit.core.history.tally import Clock, Keys, Tally
from cbandit.core.history.view import read_view

cdef enum:
    REMEMBERED_REMOVALS = 20_000  # A policy remembers at least this many, and as many as its arms.

cdef object writers
cdef long long writers_process = 0


cdef inline long long now() noexcept:
    return time_ns() // 1000


cdef int name_writer(Learner policy) except -1:
    """A writer is its name and the version that it will give a change sealed by a fork. Counting up
    from a random name spares each policy a call for entropy."""
    global writers, writers_process
    if writers_process != this_process():
        writers = itertools.count(int.from_bytes(os.urandom(8)) >> 1 | 1 << 32)
        writers_process = this_process()
    policy.writer = next(writers), now()
    return 0


@cython.final
@cython.no_gc
cdef class Ledger:
    def __cinit__(self):
        self.unsent = self.kept = ()
        self.revivals, self.removals, self.held = {}, {}, []


cdef Ledger ledger_of(Learner policy):
    if policy.ledger is None:
        policy.ledger = Ledger.__new__(Ledger)
    return <Ledger>policy.ledger


cdef object keys_of(Learner policy):
    """A label that was removed and added again is another arm, and has another key."""
    cdef Ledger ledger = ledger_of(policy)
    cdef list arms = labels_of(policy).lend_names()
    if ledger.revivals:
        arms = [
            (label, ledger.revivals[label]) if label in ledger.revivals else label
            for label in labels_of(policy).as_tuple()
        ]
    keys = Keys(range(policy.stats.n_arms) if arms is None or counts_up(arms) else arms)
    if ledger.base is not None and ledger.base.keys.same(keys):
        return ledger.base.keys  # They remember their text.
    return keys


cdef object tally_of(Learner policy, object keys, int roles):
    columns, scalars = table_of(policy).read(policy.stats.n_arms, roles, False)
    if roles != SUMMED:
        return Tally(keys, columns, scalars, {})
    add_recorded(policy, columns, scalars)
    add_periods(policy, columns, scalars)
    origin = policy._origin() if policy.traits.has_context else None
    return Tally(keys, columns, scalars, table_of(policy).schema.spreads, clock_of(policy), origin)


cdef object clock_of(Learner policy):
    if not is_timed(&policy.stats):
        return None
    return Clock(step_time(policy), half_life_of(&policy.stats), mean_lag(policy))


cdef object base_of(Learner policy):
    """The statistics at the latest seal, or None. They age by the very factors that the policy has,
    whatever its clock has done, so that the difference is only what it has learned."""
    cdef double kept, kept_unsure
    base = ledger_of(policy).base
    kept, kept_unsure = ageing_so_far(policy)
    if base is None or not is_timed(&policy.stats):
        return base
    return base.scaled(kept, kept_unsure, clock_of(policy))


cdef inline double events(Learner policy) noexcept:
    return policy.stats.rounds + policy.stats.selections


cdef bint has_news(Learner policy) noexcept:
    """Whether anything has happened since the latest seal. This costs update() nothing."""
    if policy.ledger is None:
        return events(policy) != 0
    return (<Ledger>policy.ledger).edited or events(policy) != (<Ledger>policy.ledger).counted


cdef int rebase(Learner policy, object base) except -1:
    cdef Ledger ledger = ledger_of(policy)
    ledger.base, ledger.deferred, ledger.counted, ledger.edited = base, None, events(policy), False
    reset_ageing(policy)
    return 0


cdef object new_change(Learner policy, object tally, bint at_fork):
    """Both sides of a fork seal the same change, each when it next can, so its version must be
    one that was settled before."""
    writer, began = policy.writer
    version = began if at_fork else max(began, now())
    policy.writer = writer, max(version + 1, now())
    return Change((Step(writer, version, version),), tally, began)


cdef int seal_change(Learner policy, bint at_fork) except -1:
    if not has_news(policy) or has_aged_alone(&policy.stats):  # Aged evidence can never be shared.
        return 0
    cdef Ledger ledger = ledger_of(policy)
    cdef tuple unsent = ledger.unsent
    learned = held = tally_of(policy, keys_of(policy), SUMMED)
    if ledger.base is not None:
        learned = held.joined(base_of(policy), -1.0)
    if ledger.deferred is not None:
        learned = learned.joined(ledger.deferred.at(held.clock))
    change = new_change(policy, learned, at_fork)
    if unsent and (last := unsent[len(unsent) - 1]).joinable and not (last.copied or last.sent):
        # No one has seen that change, so it can grow.
        change = Change(change.steps, learned.joined(last.tally.at(held.clock)), last.began)
        unsent = unsent[:len(unsent) - 1]
    if (trimmed := change.tally.trimmed()) is not change.tally:
        change = change._replace(tally=trimmed)
    ledger.unsent = (*unsent, change)
    return rebase(policy, held)


cdef int seal(Learner policy) except -1:
    return seal_change(policy, False)


cdef bint seal_for_copy(Learner policy, bint at_fork) except -1:
    """Returns False if the policy has nothing to hand on."""
    seal_change(policy, at_fork)
    cdef Ledger ledger = policy.ledger
    if ledger is not None and has_aged_alone(&policy.stats):
        ledger.unsent, ledger.base = (), None
    elif ledger is not None and ledger.unsent:
        copied = [each if each.copied else each._replace(copied=True) for each in ledger.unsent]
        ledger.unsent = compacted(copied, ledger.base)
    return ledger is not None


cdef int inherit(Learner heir, Learner source) except -1:
    cdef Ledger old, new
    if seal_for_copy(source, False):
        old, new = ledger_of(source), ledger_of(heir)
        new.unsent, new.shared, new.epoch = old.unsent, old.shared, old.epoch
        new.view, new.place = old.view, old.place
        new.revivals, new.removals = dict(old.revivals), dict(old.removals)
        rebase(heir, base_of(source))
    return 0


cdef int part_at_fork(Learner policy, bint is_child) except -1:
    if seal_for_copy(policy, True) and is_child:
        ledger_of(policy).held = []
    return name_writer(policy) if is_child else 0


cdef int note_removals(Learner policy, object labels) except -1:
    cdef Ledger ledger = policy.ledger
    if ledger is not None:
        ledger.edited = True
        if ledger.view is not None:  # Until then, a sync sends every removal that it remembers.
            ledger.removals |= {label: ledger.revivals.get(label, 0) + 1 for label in labels}
    return forget_old_removals(policy)


cdef int forget_old_removals(Learner policy) except -1:
    """It waits until there are half as many again, so that the cost is O(1) a removal."""
    cdef Labels labels = labels_of(policy)
    cdef Py_ssize_t room = max(<Py_ssize_t>REMEMBERED_REMOVALS, labels.n)
    if labels.removed is None or len(labels.removed) <= room + room // 2:
        return 0
    cdef Ledger ledger = ledger_of(policy)
    for label in list(itertools.islice(labels.removed, len(labels.removed) - room)):
        del labels.removed[label]
        ledger.revivals.pop(label, None)
        ledger.removals.pop(label, None)
    labels.roundings = None
    return 0


cdef int note_additions(Learner policy, object labels) except -1:
    """A label that this policy or its store has removed comes back as another arm."""
    cdef dict removed = labels_of(policy).removed or {}
    if policy.ledger is None and not removed:
        return 0
    cdef Ledger ledger = ledger_of(policy)
    stored = ledger.view.removals.times_of(labels) if ledger.view else itertools.repeat(0)
    for label, times in zip(labels, stored):
        if label in removed:
            del removed[label]
            times = max(times, ledger.revivals.get(label, 0) + 1)
        if times:
            ledger.revivals[label] = times
    ledger.edited = True
    return 0


cdef int revive(Learner policy, dict revivals) except -1:
    cdef Ledger ledger = ledger_of(policy)
    ledger.revivals = revivals | ledger.revivals
    ledger.base = ledger.base and ledger.base.revived(revivals)
    ledger.unsent = tuple([change.revived(revivals) for change in ledger.unsent])
    return 0


cdef int refuse_if_shared(Learner policy, str call) except -1:
    if is_shared(policy):
        raise ValueError(
            f"{call} would change other workers' rewards, since this policy shares a store. Use "
            "add_totals() for new rewards, store.reset() to start afresh, or a new policy"
        )
    return 0


cdef bint fits_spread(Learner policy, Py_ssize_t arm, double change, double old_plus_new) noexcept:
    cdef ArmStats* stats = &policy.stats
    cdef double count = recorded_count(stats, arm), total = stats.total[arm]
    if stats.spread == NULL or count == 0:
        return stats.spread == NULL
    return recorded_spread(stats, arm) + revising_adds(count, total, change, old_plus_new) >= 0


cdef int revise_shared(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity, double time
) except -1:
    """revise_reward, counted. If the old reward is with another worker, the arm's spread here may
    be too small to take the change, which then waits for the next sync."""
    cdef ArmStats* stats = &policy.stats
    cdef double change = weight_at(policy, time) * (new - old)
    cdef Ledger ledger = policy.ledger
    if is_shared(policy) and not fits_spread(policy, arm, change, old + new):
        revision = tally_of(policy, keys_of(policy), SUMMED).zeroed()
        revision.columns[table_of(policy).name_of(&stats.total)][arm] = change
        revision.columns[table_of(policy).name_of(&stats.spread)][arm] = change * (old + new)
        if ledger.deferred is not None:
            revision = revision.joined(ledger.deferred.at(revision.clock))
        ledger.deferred = revision
        stats.lowest, stats.highest = min(stats.lowest, old, new), max(stats.highest, old, new)
        learn_lag(policy, old, time)
    else:
        revise_reward(policy, arm, old, new, propensity, time, is_shared(policy))
    if ledger is not None:
        ledger.edited = True
    return 0


cdef int set_totals(
    Learner policy, object arms, object counts, object sums, object squares, object at
) except -1:
    """Afterwards no one can say who learned what, so all that it holds is one baseline."""
    refuse_if_shared(policy, "set_totals()")
    learn_totals(policy, arms, counts, sums, squares, at, True)
    if has_aged_alone(&policy.stats):
        return 0
    cdef Ledger ledger = ledger_of(policy)
    held = tally_of(policy, keys_of(policy), SUMMED)
    if not (len(ledger.unsent) == 1 and ledger.unsent[0].baseline and held.same(base_of(policy))):
        name_writer(policy)  # A store that has this writer's later changes need not have this one.
        ledger.unsent = (new_change(policy, held, False)._replace(baseline=True),)
    return rebase(policy, held)


cdef dict lineage_record(Learner policy):
    """The statistics are the sum of the view and the changes, so one of those is left out."""
    if not seal_for_copy(policy, False):
        return None
    cdef Ledger ledger = ledger_of(policy)
    keys, view = keys_of(policy), ledger.view
    changes = [change.record(keys) for change in ledger.unsent]
    if view is not None:
        view = view._replace(totals=Tally(view.totals.keys, {}, {}, {})).record(keys)
    elif changes and not ledger.shared:
        changes[0]["tally"] = None
    return {
        "unsent": changes,
        "shared": ledger.shared,
        "view": view,
        "place": ledger.place,
        "epoch": ledger.epoch,
        "revivals": [list(item) for item in ledger.revivals.items()],
        "removals": [list(item) for item in ledger.removals.items()],
    }


cdef dict counts_by_label(list pairs):
    return {checked_label(label): whole("a count", n, 1, 1LL << 31) for label, n in pairs}


cdef int restore_lineage(Learner policy, dict record, Py_ssize_t size) except -1:
    """From a record that came in `size` bytes."""
    if record is None:
        return 0
    cdef Ledger ledger = ledger_of(policy)
    ledger.shared = flag("shared", record["shared"])
    ledger.place, ledger.epoch = record["place"], record["epoch"]
    ledger.revivals = counts_by_label(record["revivals"])
    ledger.removals = counts_by_label(record["removals"])
    keys = keys_of(policy)
    rest = held = tally_of(policy, keys, SUMMED)
    cdef list unsent = []
    for saved in reversed(record["unsent"][:64]):
        unsent.append(read_change(saved, size, keys, None if saved["tally"] else rest))
        rest = rest.joined(unsent[len(unsent) - 1].tally.widened(held, None).at(held.clock), -1.0)
    ledger.unsent = tuple(reversed(unsent))
    if record["view"] is not None:
        view = read_view(record["view"], size, keys)
        ledger.view = view._replace(totals=rest.on(view.totals.keys))
    return rebase(policy, held)
