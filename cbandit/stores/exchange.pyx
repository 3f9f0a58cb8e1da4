"""A policy's side of one sync: what it sends, and taking in the result.

The policy is locked only for a moment at each end. It changes only at the second, so a sync that
fails in between leaves nothing to undo.
"""

cimport cython

from cbandit.core.engine.contract cimport EVERY_ARM, STATISTICS, Learner, invalidate
from cbandit.core.engine.learning cimport wait_for_pending
from cbandit.core.engine.selecting cimport count_latest
from cbandit.core.engine.undo cimport Snapshot, snapshot_all
from cbandit.core.history.lineage cimport Ledger, contribution, keys_of, ledger_of, read_tally
from cbandit.core.history.tally cimport Entry, Keys, Tally, make_tally
from cbandit.core.inputs.labels cimport Positions, make_positions
from cbandit.core.lifecycle cimport (
    append_row,
    init_keywords,
    lock_policy,
    retire_rows,
    unlock_policy,
)
from cbandit.core.record cimport saved_name
from cbandit.core.state.bulk cimport bulk
from cbandit.core.state.stats cimport ArmStats, stats_clear
from cbandit.core.state.table cimport SETTING, SUMMED
from cbandit.stores.merging cimport (
    Merger,
    Parcel,
    Removals,
    Roster,
    encode_parcel,
    is_alive,
    label_of,
    make_removals,
)

import json

from cbandit.stores.errors import MergeError, StoreError, StoreResetError


cdef str obstacle(Learner policy, dict settings):
    """Why policies of this class and these settings cannot be merged, or None."""
    if policy.stats.growth > 1:
        return "a discount weighs rewards by their order, which workers do not share"
    if settings.get("commit") and policy.traits.built_in:
        return "with commit=True, each worker could commit to a different arm"
    if policy.traits.built_in and policy.traits.evidence == EVERY_ARM and not (
        settings["horizon"] or settings["learning_rate"]
    ):
        return "it tunes its rate by the order of the rounds; give it a horizon or learning_rate"
    for hook in "learn", "admit", "dismiss":
        if policy.traits.scripted and hasattr(policy, hook):
            return f"its {hook}() keeps state that a store cannot see"
    return None


cdef bytes checked_signature(Learner policy, Ledger ledger):
    cdef str reason = None
    cdef dict settings
    if policy.stats.aged:
        reason = "forget() has aged its rewards, and not those of the other workers"
    elif ledger.rewritten:
        reason = "set_totals() has overwritten what it took from a store; use add_totals()"
    elif ledger.signature is None or policy.traits.scripted:
        settings = init_keywords(policy)
        reason = obstacle(policy, settings)
        if reason is None:
            settings |= {f"self.{k}": v for k, v in getattr(policy, "__dict__", {}).items()}
            settings["class"] = saved_name(type(policy))
            try:
                ledger.signature = json.dumps(settings, sort_keys=True).encode()
            except TypeError as error:
                reason = f"its attributes cannot be compared with other workers' ({error})"
    if reason is not None:
        raise MergeError(f"this {type(policy).__name__} cannot be shared: {reason}")
    return ledger.signature


cdef Removals removals_of(Learner policy, Ledger ledger):
    cdef dict times
    if ledger.removals is None:
        times = dict(ledger.revivals or ())
        for label in policy.labels.removed or ():
            times[label] = times.get(label, 0) + 1
        ledger.removals = make_removals(times)
    return <Removals>ledger.removals


cdef Roster read_roster(Learner policy, Ledger ledger):
    cdef Roster roster = Roster.__new__(Roster)
    cdef Keys keys = keys_of(policy)
    roster.signature = checked_signature(policy, ledger)
    roster.settings = make_tally(keys, policy.schema.shape(SETTING))
    policy.schema.transfer(<void*>policy, keys.n, SETTING, roster.settings.cells, False)
    roster.removals = removals_of(policy, ledger)
    roster.lowest, roster.highest = policy.stats.lowest, policy.stats.highest
    return roster


cdef Py_ssize_t place_of(Learner policy, str name, int role) except -2:
    return [other for other, its in policy.schema.columns.items() if its == role].index(name)


cdef int change_arms(Learner policy, Keys mine, Roster roster) except -1:
    """Remove and add arms. The others keep their order, which may differ between workers."""
    cdef Py_ssize_t arm, n_leaving = 0
    cdef Positions leaving = make_positions(mine.n)
    for arm, key in enumerate(mine.as_tuple()):
        leaving.items[n_leaving] = arm
        n_leaving += not is_alive(key, roster.removals.times)
    if n_leaving:
        retire_rows(policy, leaving.items, n_leaving)
    for key in roster.settings.keys.as_tuple():
        if mine.row_of(key) < 0:
            append_row(policy, label_of(key))
            if not policy.traits.built_in:  # it may have fields of its own to set up
                policy.admit(policy.stats.n_arms - 1, {})
    return 0


cdef int follow_roster(Learner policy, Ledger ledger, Keys mine, Roster roster) except -1:
    cdef Snapshot before = None if policy.traits.built_in else snapshot_all(policy)
    try:
        change_arms(policy, mine, roster)
    except BaseException:  # a subclass's `admit` may raise on any arm
        if before is not None:
            before.restore()
        raise
    cdef dict revivals = {}, removed = {}
    for label, times in roster.removals.times.items():
        if not policy.labels.has(label):
            removed[label], times = None, times - 1
        if times:
            revivals[label] = times
    ledger.revivals, policy.labels.removed = revivals, removed or None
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
    bulk().derive(stats)
    bulk().pool(stats)


@cython.final
cdef class Exchange(Merger):
    """One sync of one policy. A store calls combine() with what it holds, and then finish()."""

    cdef Learner policy
    cdef tuple ancestors
    cdef Entry witness  # the latest ancestor that the store had, and must still have; or None
    cdef bytes seen_epoch
    cdef double seen_revision
    cdef bint rejoin
    cdef readonly list writers

    def __cinit__(self, policy, bint rejoin):
        if not isinstance(policy, Learner):
            raise TypeError(f"sync takes a policy such as cbandit.Thompson(3), not {policy!r}")
        self.policy, self.rejoin, self.parcel = policy, rejoin, Parcel.__new__(Parcel)
        lock_policy(self.policy)
        try:
            self.pack(self.policy, ledger_of(self.policy))
        finally:
            unlock_policy(self.policy)
        self.writers = [(<Entry>entry).writer for entry in self.parcel.entries]
        if self.witness is not None:
            self.writers.append(self.witness.writer)

    cdef int pack(self, Learner policy, Ledger ledger) except -1:
        self.parcel.roster = read_roster(policy, ledger)
        self.parcel.entries = [
            *ledger.ancestors[0 if self.rejoin else ledger.delivered:],
            contribution(policy, read_tally(policy, self.parcel.roster.settings.keys)),
        ]
        self.ancestors = ledger.ancestors
        if ledger.delivered and not self.rejoin:
            self.witness = ledger.ancestors[ledger.delivered - 1]
        self.seen_epoch, self.seen_revision = ledger.epoch, ledger.revision
        self.shape, self.floor = policy.schema.shape(SUMMED), policy.driver.floor
        self.strict, self.handicap = policy.traits.evidence == STATISTICS, -1
        if policy.traits.built_in and "handicap" in policy.schema.columns:
            self.loss = place_of(policy, "loss", SUMMED)
            self.handicap = place_of(policy, "handicap", SETTING)
        return 0

    cdef bint has_gone_back(self) except -1:
        """Other writers can raise a restored store's revision again, but not replace an entry."""
        if self.epoch != self.seen_epoch or self.revision < self.seen_revision:
            return True
        if self.witness is None:
            return False
        cdef Entry stored = self.entry_of(self.witness.writer)
        return stored is None or not (stored.folded or stored.version >= self.witness.version)

    def combine(self, bytes summary, dict entries not None, list queue not None):
        """Merge with the stored summary, queue, and the entries of its writers and of `writers`.

        Returns the new summary and the entries that changed, or None if nothing has.
        """
        try:
            self.read(summary, entries)
            if self.seen_epoch is not None and not self.rejoin and self.has_gone_back():
                raise StoreResetError(
                    "the store has been emptied, replaced or rolled back since this policy last "
                    "synced: restore it, or refill it with sync(policy, rejoin=True), which gives "
                    "up whatever no running worker has learned or inherited"
                )
            self.merge_queue(queue)
            self.merge(self.parcel)
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            self.totals = None
            if isinstance(error, MergeError):
                raise
            raise StoreError(f"what is stored is malformed: {error!r}") from error
        return (self.summary(), self.changed_entries()) if self.differs else None

    def encoded_parcel(self):
        """What this worker sends, for the queue."""
        return encode_parcel(self.parcel)

    def finish(self, bint written):
        """Give the policy the merged result. `written` is False if the parcel was only queued."""
        if self.totals is None:
            raise RuntimeError("combine() must succeed before finish()")
        lock_policy(self.policy)
        try:
            self.adopt(self.policy, ledger_of(self.policy), written)
        finally:
            unlock_policy(self.policy)

    cdef int adopt(self, Learner policy, Ledger ledger, bint written) except -1:
        """Other threads may have gone on learning, changing arms and syncing meanwhile."""
        cdef double revision = self.revision + (written and self.differs), before
        if ledger.epoch == self.epoch and ledger.revision > max(revision, self.seen_revision):
            return 0  # a later sync has overtaken this one
        if ledger.ancestors is not self.ancestors:
            return 0  # set_totals() has replaced what was sent: the next sync takes it from there
        cdef Roster mine = read_roster(policy, ledger), roster = self.unite(self.roster, mine)
        cdef Keys keys = mine.settings.keys
        cdef Entry own = contribution(policy, read_tally(policy, keys))
        cdef Entry sent = self.entry_of(own.writer)
        cdef Tally unsent = own.tally if sent is None else own.tally.joined(sent.tally, -1.0)
        if roster.settings.keys.n != keys.n or (
            roster.removals is not mine.removals and roster.removals.times != mine.removals.times
        ):
            follow_roster(policy, ledger, keys, roster)
            keys = keys_of(policy)
        ledger.removals = roster.removals
        count_latest(policy)
        cdef Tally totals = self.totals.on(keys).joined(unsent, 1.0)
        cdef Tally settings = roster.settings.on(keys)

        before = policy.stats.rounds
        policy.schema.transfer(<void*>policy, keys.n, SUMMED, totals.cells, True)
        policy.schema.transfer(<void*>policy, keys.n, SETTING, settings.cells, True)
        policy.stats.lowest, policy.stats.highest = roster.lowest, roster.highest
        policy.driver.shared = True
        settle(&policy.stats)
        wait_for_pending(policy, max(policy.stats.rounds - before, 0.0))
        policy.absorb()
        invalidate(policy)

        ledger.base, ledger.own = read_tally(policy, keys), own.tally
        ledger.epoch, ledger.revision = self.epoch if revision else None, revision
        if written or self.rejoin:
            ledger.delivered = len(ledger.ancestors) if written else 0
        return 0
