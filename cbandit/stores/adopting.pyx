"""Giving a policy the arms, settings and evidence that a store holds."""

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.clock cimport hasten_step, start_clock, step_time
from cbandit.core.engine.internals cimport labels_of, table_of
from cbandit.core.engine.lateness cimport can_withhold, release_all, withhold_all
from cbandit.core.engine.pending cimport count_latest, wait_for_pending
from cbandit.core.engine.periods cimport lift_period, resume_period
from cbandit.core.engine.storage cimport append_row, retire_rows
from cbandit.core.engine.undo cimport Snapshot, snapshot_all
from cbandit.core.history.lineage cimport (
    Ledger,
    forget_old_removals,
    keys_of,
    ledger_of,
    rebase,
    tally_of,
)
from cbandit.core.inputs.positions cimport Positions, make_positions
from cbandit.core.lifecycle cimport admit_plainly, make_blank
from cbandit.core.record cimport class_named
from cbandit.core.state.accumulate cimport stats_clear, stats_find_means, stats_pool
from cbandit.core.state.decay cimport is_timed
from cbandit.core.state.schema cimport HIGHEST, LOWEST, SETTING, SUMMED
from cbandit.core.state.stats cimport ArmStats

from contextlib import suppress

import numpy as np

from cbandit.core.history.removals import Removals
from cbandit.core.history.tally import is_same, label_of, revivals_of
from cbandit.stores import roster
from cbandit.stores.merging import added, widened


cdef Learner blank_of(str name, object arms, dict settings, dict attributes):
    """Format version 1 kept the attributes among the settings, as self.name."""
    keywords = {key: value for key, value in settings.items() if not key.startswith("self.")}
    cdef Learner policy = make_blank(class_named(name), arms, keywords)
    for key in settings.keys() - keywords.keys():
        setattr(policy, key.removeprefix("self."), settings[key])
    if attributes:
        policy.__dict__.update(attributes)
    return policy


cdef object arms_to_have(object stored, object sent, object now):
    """The store's keys, with the changes that the policy has made since it sent its own."""
    if now.same(sent):
        return stored
    gone = {label_of(key): revivals_of(key) + 1 for key in sent.arms if key not in now.rows}
    new = [key for key in now.arms if key not in sent.rows]
    return roster.with_arms(stored, new, Removals.of(gone))


cdef Py_ssize_t change_arms(Learner policy, object now, object wanted) except -1:
    """The arms that stay keep their order, which may differ between workers. Returns how many."""
    cdef Ledger ledger = ledger_of(policy)
    cdef Py_ssize_t n_leaving = 0
    cdef Positions leaving = make_positions(policy.stats.n_arms)
    for arm, key in enumerate(now.arms):
        leaving.items[n_leaving] = arm
        n_leaving += key not in wanted.rows
    arriving = [key for key in wanted.arms if key not in now.rows]
    cdef Py_ssize_t staying = policy.stats.n_arms - n_leaving
    cdef Snapshot before = None if policy.traits.built_in else snapshot_all(policy)
    try:
        if n_leaving:
            retire_rows(policy, leaving.items, n_leaving)
        for key in arriving:
            append_row(policy, label_of(key))
            if not policy.traits.built_in:
                policy.admit(policy.stats.n_arms - 1, {})
            elif staying:
                with suppress(TypeError):  # It needs a setting, which the store has.
                    admit_plainly(policy, staying)
    except BaseException:  # A subclass's `admit` may raise on any arm.
        if before is not None:
            before.restore()
        raise
    for key in arriving:
        (labels_of(policy).removed or {}).pop(label_of(key), None)
        ledger.revivals.pop(label_of(key), None)
        if revivals_of(key):
            ledger.revivals[label_of(key)] = revivals_of(key)
    forget_old_removals(policy)
    return staying


cdef int take_settings(Learner policy, object stored, object rules, keys, Py_ssize_t old) except -1:
    """The first `old` arms keep the settings that are each worker's own."""
    values, schema = stored.values, table_of(policy).schema
    columns, scalars = tally_of(policy, keys, SETTING | LOWEST | HIGHEST)[1:3]
    theirs = values.on(keys, np.nan).columns if values.columns else {}
    for name, cells in columns.items():
        rule = rules.column_rules[name]
        if rule == roster.LEARNED:  # An arm that the store has, but not its value, has the default.
            cells[values.keys.find(keys.arms) >= 0] = schema.columns[name].default
        if name in theirs and (rule != roster.OWN or old < len(cells)):
            start = old if rule == roster.OWN else 0
            merge = roster.MERGE[roster.FIRST if rule == roster.OWN else rule]
            cells[start:] = merge(theirs[name][start:], cells[start:])
    for name, value in values.scalars.items():
        rule = rules.scalar_rules.get(name)
        if rule == roster.OWN:
            scalars[name] = scalars[name] if old else value
        elif rule and not is_same(value, scalars[name]):
            scalars[name] = roster.merged_scalar(rule, value, scalars[name])
    return table_of(policy).write(policy.stats.n_arms, columns, scalars)


cdef void settle(ArmStats* stats) noexcept:
    """A revision may have come ahead of its reward. The store keeps it until that arrives."""
    cdef Py_ssize_t arm
    # Equal rewards have no spread but from rounding. Totals with equal means may have a real one.
    cdef double rounding = 1e-14 * stats.lowest**2 if stats.lowest == stats.highest else 0.0
    for arm in range(stats.n_arms):
        if stats.count[arm] < 1e-15:
            stats_clear(stats, arm)
        elif stats.spread != NULL and stats.spread[arm] < rounding * stats.count[arm]:
            stats.spread[arm] = 0.0
    stats_find_means(stats)
    stats_pool(stats)


cdef bint adopt(
    Learner policy, object summary, object keys, object settings, tuple later, bint wholly
) except -1:
    cdef Ledger ledger = ledger_of(policy)
    cdef Py_ssize_t old = 0 if wholly else policy.stats.n_arms
    cdef double before = policy.stats.rounds
    now = keys_of(policy)
    wanted = arms_to_have(summary.keys, keys, now)
    if not wanted.arms:
        return False
    if not wanted.same(now) and wanted.rows.keys() != now.rows.keys():
        old = change_arms(policy, now, wanted)
        now = keys_of(policy)
    count_latest(policy)
    bounds, totals = summary.profile.bounds, summary.view.totals.on(now)
    totals = widened(totals, ledger.base or tally_of(policy, now, SUMMED), bounds)
    if totals.clock and totals.clock.lag and can_withhold(policy):
        start_clock(policy)
    if totals.clock and is_timed(&policy.stats):
        totals = totals.at(totals.clock._replace(time=step_time(policy)))
    for change in later:
        totals = added(totals, change.tally.at(totals.clock), bounds)
    release_all(policy)
    lifted = lift_period(policy)
    table_of(policy).write(policy.stats.n_arms, totals.columns, totals.scalars)
    take_settings(policy, summary.settings, settings, now, old)
    table_of(policy).clip_negatives(policy.stats.n_arms)
    settle(&policy.stats)
    resume_period(policy, lifted)
    if policy.traits.has_context:
        policy._take_origin(totals.origin)
    withhold_all(policy)
    hasten_step(policy)
    wait_for_pending(policy, max(policy.stats.rounds - before, 0.0))
    policy.absorb(policy.stats.rounds != before)
    invalidate(policy)
    rebase(policy, tally_of(policy, now, SUMMED))
    ledger.shared, ledger.view = True, summary.view
    return True
