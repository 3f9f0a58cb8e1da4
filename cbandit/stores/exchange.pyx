"""A policy's side of one sync: what it sends, and taking in the result.

The policy is locked only for a moment at each end. It changes only at the second, so a sync that
fails in between leaves nothing to undo.
"""

cimport cython

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.contract cimport STATISTICS, Learner
from cbandit.core.engine.internals cimport labels_of, table_of
from cbandit.core.engine.pending cimport count_latest, wait_for_pending
from cbandit.core.engine.storage cimport append_row, retire_rows
from cbandit.core.engine.undo cimport Snapshot, snapshot_all
from cbandit.core.history.lineage cimport (
    Ledger,
    contribution,
    keys_of,
    ledger_of,
    read_tally,
    rebase,
)
from cbandit.core.inputs.positions cimport Positions, make_positions
from cbandit.core.lifecycle cimport init_keywords
from cbandit.core.locking cimport writing
from cbandit.core.record cimport saved_name
from cbandit.core.state.accumulate cimport stats_clear, stats_find_means, stats_pool
from cbandit.core.state.decay cimport has_aged, is_discounted
from cbandit.core.state.schema cimport HIGHEST, LOWEST, SETTING, SUMMED
from cbandit.core.state.stats cimport ArmStats

import json

from cbandit.core.history.tally import FOLDED
from cbandit.stores.errors import MergeError, StoreError, StoreResetError
from cbandit.stores.merging import Merger, Parcel
from cbandit.stores.roster import Removals, Roster, label_of


cdef str obstacle(Learner policy, Ledger ledger):
    """Why this policy cannot be merged with others, or None."""
    if is_discounted(&policy.stats):
        return "a discount weighs rewards by their order, which workers do not share"
    if has_aged(&policy.stats):
        return "forget() has aged its rewards, and not those of the other workers"
    if ledger.rewritten:
        return "set_totals() has overwritten what it took from a store; use add_totals()"
    for hook in "learn", "admit", "dismiss":
        if policy.traits.scripted and hasattr(policy, hook):
            return f"its {hook}() keeps state that a store cannot see"
    return policy._sharing_obstacle()


cdef str checked_signature(Learner policy, Ledger ledger):
    cdef str reason = obstacle(policy, ledger)
    if reason is None and (ledger.signature is None or policy.traits.scripted):
        settings = init_keywords(policy) | {"class": saved_name(type(policy))}
        settings |= {f"self.{k}": v for k, v in getattr(policy, "__dict__", {}).items()}
        try:
            ledger.signature = json.dumps(settings, sort_keys=True)
        except TypeError as error:
            reason = f"its attributes cannot be compared with other workers' ({error})"
    if reason is not None:
        raise MergeError(f"this {type(policy).__name__} cannot be shared: {reason}")
    return ledger.signature


cdef object read_roster(Learner policy, Ledger ledger):
    signature = checked_signature(policy, ledger)
    if ledger.removals is None:
        times = dict(ledger.revivals or ())
        for label in labels_of(policy).removed or ():
            times[label] = times.get(label, 0) + 1
        ledger.removals = Removals(times)
    settings = read_tally(policy, keys_of(policy), SETTING | LOWEST | HIGHEST)
    return Roster(signature, ledger.removals, settings)


cdef int change_arms(Learner policy, object mine, object roster) except -1:
    """Remove and add arms. The others keep their order, which may differ between workers."""
    cdef Py_ssize_t n_leaving = 0
    cdef Positions leaving = make_positions(policy.stats.n_arms)
    for arm, key in enumerate(mine.arms):
        leaving.items[n_leaving] = arm
        n_leaving += not roster.removals.spare(key)
    if n_leaving:
        retire_rows(policy, leaving.items, n_leaving)
    for key in roster.settings.keys.arms:
        if key not in mine.rows:
            append_row(policy, label_of(key))
            if not policy.traits.built_in:  # It may have fields of its own to set up.
                policy.admit(policy.stats.n_arms - 1, {})
    return 0


cdef int follow_roster(Learner policy, Ledger ledger, object mine, object roster) except -1:
    cdef Snapshot before = None if policy.traits.built_in else snapshot_all(policy)
    try:
        change_arms(policy, mine, roster)
    except BaseException:  # a subclass's `admit` may raise on any arm
        if before is not None:
            before.restore()
        raise
    cdef dict revivals = {}, removed = {}
    for label, times in roster.removals.times.items():
        if not labels_of(policy).has(label):
            removed[label], times = None, times - 1
        if times:
            revivals[label] = times
    ledger.revivals, labels_of(policy).removed = revivals, removed or None
    labels_of(policy).roundings = None  # They cover the removed labels too.
    return 0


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


@cython.final
cdef class Exchange:
    """One sync of one policy. A store calls combine() with what it holds, and then finish()."""

    cdef Learner policy
    cdef object parcel, merger
    cdef tuple ancestors
    cdef object witness  # The latest ancestor that the store had, and must still have; or None.
    cdef str seen_epoch
    cdef double seen_revision
    cdef bint rejoin, combined
    cdef readonly list writers

    def __cinit__(self, policy, bint rejoin):
        if not isinstance(policy, Learner):
            raise TypeError(f"sync takes a policy such as cbandit.Thompson(3), not {policy!r}")
        self.policy, self.rejoin = policy, rejoin
        with writing(self.policy):
            self.pack(self.policy, ledger_of(self.policy))

    cdef int pack(self, Learner policy, Ledger ledger) except -1:
        roster = read_roster(policy, ledger)
        own = contribution(policy, read_tally(policy, roster.settings.keys, SUMMED))
        delivered = 0 if self.rejoin else ledger.delivered
        self.parcel = Parcel(roster, [*ledger.ancestors[delivered:], own])
        self.writers = [entry.writer.encode() for entry in self.parcel.entries]
        if delivered:
            self.witness = ledger.ancestors[delivered - 1]
            self.writers.append(self.witness.writer.encode())
        self.ancestors = ledger.ancestors
        self.seen_epoch, self.seen_revision = ledger.epoch, ledger.revision
        strict = policy.traits.evidence == STATISTICS  # Otherwise it may learn its settings.
        self.merger = Merger(self.parcel, policy.traits.min_probability, strict, policy._level_arms)
        return 0

    cdef bint has_gone_back(self) except -1:
        """Other writers can raise a restored store's revision again, but not replace an entry."""
        if self.merger.epoch != self.seen_epoch or self.merger.revision < self.seen_revision:
            return True
        if self.witness is None:
            return False
        stored = self.merger.entry_of(self.witness.writer)
        return stored is None or FOLDED != stored.version < self.witness.version

    def combine(self, bytes summary, dict entries not None, list queue not None):
        """Merge with the stored summary, queue, and the entries of its writers and of `writers`.

        Returns the new summary and the entries that changed, or None if nothing has.
        """
        self.combined = False
        try:
            self.merger.read(summary, entries)
            if self.seen_epoch is not None and not self.rejoin and self.has_gone_back():
                raise StoreResetError(
                    "the store has been emptied, replaced or rolled back since this policy last "
                    "synced: restore it, or refill it with sync(policy, rejoin=True), which gives "
                    "up whatever no running worker has learned or inherited"
                )
            self.merger.merge_queue(queue)
            self.merger.merge(self.parcel)
        except MergeError:
            raise
        except (
            AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError
        ) as error:
            raise StoreError(f"what is stored is malformed: {error!r}") from error
        self.combined = True
        return self.merger.sealed() if self.merger.differs else None

    def encoded_parcel(self):
        """What this worker sends, for the queue."""
        return self.parcel.sealed()

    def finish(self, bint written):
        """Give the policy the merged result. `written` is False if the parcel was only queued."""
        if not self.combined:
            raise RuntimeError("combine() must succeed before finish()")
        with writing(self.policy):
            self.adopt(self.policy, ledger_of(self.policy), self.merger, written)

    cdef int adopt(self, Learner policy, Ledger ledger, object merger, bint written) except -1:
        """Other threads may have gone on learning, changing arms and syncing meanwhile."""
        cdef double revision = merger.revision + (written and merger.differs), before
        if ledger.epoch == merger.epoch and ledger.revision > max(revision, self.seen_revision):
            return 0  # A later sync has overtaken this one.
        if ledger.ancestors is not self.ancestors:
            return 0  # set_totals() has replaced what was sent. The next sync takes it from there.
        mine = read_roster(policy, ledger)
        roster, keys = merger.roster.united(mine, merger.floor, merger.strict), mine.settings.keys
        own = contribution(policy, read_tally(policy, keys, SUMMED))
        sent = merger.entry_of(own.writer)
        unsent = own.tally if sent is None else own.tally.joined(sent.tally, -1.0)
        if len(roster.settings.keys.arms) != policy.stats.n_arms or (
            roster.removals is not mine.removals and roster.removals.times != mine.removals.times
        ):
            follow_roster(policy, ledger, keys, roster)
            keys = keys_of(policy)
        ledger.removals = roster.removals
        count_latest(policy)

        before = policy.stats.rounds
        for tally in [merger.totals.on(keys).joined(unsent), roster.settings.on(keys)]:
            table_of(policy).write(policy.stats.n_arms, tally.columns, tally.scalars)
        table_of(policy).clip_negatives(policy.stats.n_arms)
        settle(&policy.stats)
        wait_for_pending(policy, max(policy.stats.rounds - before, 0.0))
        policy.absorb(policy.stats.rounds != before)
        invalidate(policy)

        rebase(policy, read_tally(policy, keys, SUMMED), own.tally, own.version)
        ledger.shared = True
        ledger.epoch, ledger.revision = merger.epoch if revision else None, revision
        if written or self.rejoin:
            ledger.delivered = len(ledger.ancestors) if written else 0
        return 0
