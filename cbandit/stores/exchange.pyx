"""A policy's side of one sync: what it sends, and taking in the result.

The policy is locked only for a moment at each end. It changes only at the second, so a sync that
fails in between leaves nothing to undo.
"""

cimport cython

from cbandit.core.engine.clock cimport ageing_so_far, step_time
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport labels_of, table_of
from cbandit.core.history.held cimport settle_held
from cbandit.core.history.lineage cimport (
    Ledger,
    base_of,
    clock_of,
    has_news,
    is_shared,
    keys_of,
    ledger_of,
    revive,
    seal,
    tally_of,
)
from cbandit.core.locking cimport writing
from cbandit.core.state.decay cimport has_aged_alone
from cbandit.core.state.schema cimport SUMMED
from cbandit.stores.adopting cimport adopt
from cbandit.stores.describing cimport parcel_of

from cbandit.core.describe import abridge
from cbandit.core.engine.lateness import UNSURE
from cbandit.core.engine.periods import CENTRED, OVERLAP
from cbandit.core.history.changes import compacted, latest
from cbandit.core.history.removals import Removals
from cbandit.core.history.tally import label_of, revivals_of
from cbandit.core.history.view import View
from cbandit.stores import version1
from cbandit.stores.eras import check_half_life
from cbandit.stores.errors import MergeError, StoreError, StoreResetError
from cbandit.stores.merging import as_seen_by, check_spreads, merged
from cbandit.stores.outbox import Outbox, log, moved, packed, revived
from cbandit.stores.reading import summary_in
from cbandit.stores.records import MALFORMED, NO_KEYS, NO_SETTINGS, Summary, version_of

# A tally has these columns only once there is something in them.
cdef tuple OPTIONAL = (UNSURE, CENTRED, OVERLAP)


def has_synced(policy):
    return isinstance(policy, Learner) and is_shared(policy)


@cython.final
cdef class Exchange:
    """One sync of one policy. A store calls read(), merge() and finish(), or else abandon()."""

    cdef Learner policy
    cdef bint rejoin, brings_news
    cdef bint is_outdated  # The stored summary is not all that the store holds, in today's format.
    cdef object outbox, view, summary, parcel, clock
    cdef tuple before, sending  # The ledger's unsent changes, and as they were left for this sync.
    cdef dict removals  # Those of its removals that are sent.
    cdef dict revivals  # Those of the store's arms that a new policy knows only by their labels.
    cdef str epoch
    cdef str origin  # The bandit that it has followed, if that is another.
    cdef readonly str name
    cdef readonly object stamp  # Of the summary that the policy has already, or None.
    cdef readonly bint is_idle  # It has nothing to send, unless the store has lost something.

    def __cinit__(self, policy, str name, bint rejoin):
        if not isinstance(policy, Learner):
            raise TypeError(f"sync takes a policy such as cbandit.Thompson(3), not {policy!r}")
        self.policy, self.name, self.rejoin = policy, name, rejoin
        cdef Ledger ledger
        with writing(self.policy):
            ledger = ledger_of(self.policy)
            if ledger.synced is not None and ledger.place == name:
                self.stamp, self.summary, self.outbox = ledger.synced
                self.is_idle = not (has_news(self.policy) or ledger.unsent or ledger.held)
            self.view, self.removals, self.clock = ledger.view, {}, clock_of(self.policy)
            if not self.is_idle or (self.clock and has_leapt(self.policy, self.outbox.held.clock)):
                self.is_idle = False
                self.pack(self.policy, ledger)

    cdef int pack(self, Learner policy, Ledger ledger) except -1:
        if ledger.place not in (None, self.name):
            if not self.rejoin:
                raise StoreResetError(
                    f"this policy follows {ledger.place}, and {self.name} is another bandit. To "
                    "move all that it holds there, pass rejoin=True"
                )
            self.origin = ledger.place
        parcel = parcel_of(policy, self.outbox and self.outbox.parcel)
        # Each new try ends in a new version, whose receipt cannot have been forgotten yet.
        ledger.edited |= any([change.sent for change in ledger.unsent])
        seal(policy)
        held = base_of(policy) or tally_of(policy, keys_of(policy), SUMMED)
        if any([change.boundary for change in ledger.unsent]):
            ledger.unsent = compacted(ledger.unsent, held)
        if self.origin is None:
            self.removals = removals_to_send(policy, ledger, held.keys)
        self.outbox = Outbox(self.name, parcel, held, policy.writer[0], ledger.kept, ledger.unsent)
        self.epoch, self.before = ledger.epoch, ledger.unsent
        self.sending = ledger.unsent = as_sent(ledger.unsent)
        return 0

    def read(self, found, fetch):
        """Take what the store holds, which is None if its stamp is the same. Returns that stamp."""
        if found is None:
            return self.stamp
        held = self.outbox.held
        stamp, data, queue = found
        if data:
            self.summary = summary_in(data, queue, fetch, held.keys, self.policy._level_arms)
        else:
            profile = self.summary.profile if self.summary else self.outbox.parcel.profile
            self.summary = Summary(profile, View(held.on(NO_KEYS).zeroed()))
        self.is_outdated = not data or len(queue) > 0 or version_of(data) == 1
        return stamp

    def merge(self, fetch):
        """Add what the store lacks. Returns whether there is anything to write."""
        outbox = self.outbox
        stored = as_seen_by(self.summary, self.clock, None if self.origin else self.view)
        if outbox.parcel.profile.recipe and not self.rejoin:
            check_half_life(self.name, stored.view.totals.clock, self.clock)
        if self.clock:
            outbox = outbox._replace(parcel=outbox.parcel._replace(clock=self.clock))
        if self.removals:
            parcel = outbox.parcel._replace(removals=Removals.of(self.removals))
            outbox = outbox._replace(parcel=parcel)
        if outbox.parcel.since is None:
            self.revivals = {
                key[0]: key[1] for key in stored.keys.arms
                if revivals_of(key) and key[0] in outbox.held.keys.rows
            }
            outbox = revived(outbox, self.revivals) if self.revivals else outbox
        elif self.origin is not None:
            outbox = moved(outbox, self.origin, stored.view)
        self.outbox = outbox
        try:
            if self.epoch is not None or (outbox.unsent and any([c.entry for c in outbox.unsent])):
                schema = table_of(self.policy).schema
                outbox = version1.resolved(
                    outbox, self.epoch, stored.view, fetch, schema, self.rejoin
                )
            parcel = packed(outbox, stored, self.rejoin)
            summary = merged(stored, parcel, self.policy._level_arms)
            self.check_fit(summary)
        except MergeError:
            raise
        except MALFORMED as error:
            raise StoreError(f"what is stored does not fit this policy: {error!r}") from error
        if self.view is None and stored.keys.arms and not stored.keys.same(outbox.held.keys):
            log_arms(self.name, outbox.held.keys, stored.keys, summary.keys)
        if summary.settings is stored.settings:
            parcel = parcel._replace(settings=NO_SETTINGS)
        self.summary, self.parcel, self.brings_news = summary, parcel, summary is not stored
        return self.is_outdated or self.brings_news

    cdef int check_fit(self, summary) except -1:
        totals, own, seen = summary.view.totals, self.outbox.held, summary.settings.values.scalars
        bounds = summary.profile.bounds
        cdef double floor = self.policy.traits.min_probability
        cdef Py_ssize_t n_arms = len(totals.keys.arms)
        if floor * n_arms > 1 + 1e-12:
            raise MergeError(
                f"between them, the workers have {n_arms} arms, too many for min_probability="
                f"{floor}: remove some"
            )
        if bounds and (seen["lowest"] < bounds[0] or seen["highest"] > bounds[1]):
            raise MergeError(
                f"a worker has reward_range={bounds}, and another has had rewards that may be "
                "outside it: give this one a store with another name"
            )
        check_spreads(summary.profile, totals, own)
        for name, cells in totals.columns.items():
            if name not in own.columns and name not in totals.spreads and name not in OPTIONAL:
                raise ValueError(f"this policy has no field {name!r}")
            if cells.shape[1:] != own.columns.get(name, cells).shape[1:]:
                raise ValueError(f"the field {name!r} has another width")
        return 0

    def sealed_summary(self):
        return self.summary.sealed()

    def sealed_parcel(self):
        """What this worker sends, for the queue."""
        return self.parcel.sealed() if self.brings_news else b""

    def abandon(self, bint may_have_written):
        """After a failure. Changes that have reached no store may go on growing."""
        if self.sending:
            with writing(self.policy):
                if ledger_of(self.policy).unsent is self.sending:
                    ledger_of(self.policy).unsent = (
                        as_resent(self.before, self.parcel) if may_have_written else self.before
                    )

    def finish(self, stamp):
        """Give the policy the merged result. `stamp` is None if the parcel was only queued.

        Returns whether it has then learned rewards that it held.
        """
        cdef Learner policy = self.policy
        cdef Ledger ledger
        with writing(policy):
            ledger = ledger_of(policy)
            # Other threads may have gone on learning, changing arms and syncing meanwhile.
            if ledger.view is not self.view or has_aged_alone(&policy.stats):
                return False
            seal(policy)
            received, partly = self.summary.view.receipts.count_received(ledger.unsent)
            later = ledger.unsent[received:]
            if partly or not all([change.joinable for change in later]):
                return False
            if self.revivals:
                revive(policy, self.revivals)
                later = ledger.unsent[received:]
            outbox = self.outbox
            if not adopt(policy, self.summary, outbox.held.keys, outbox.parcel.settings, later, 0):
                return False
            kept = ledger.kept + tuple([each for each in ledger.unsent[:received] if each.joinable])
            kept = latest(kept, ledger.base)
            ledger.kept, ledger.unsent, ledger.place, ledger.epoch = kept, later, self.name, None
            ledger.removals = dict(ledger.removals.items() - self.removals.items())
            parcel = parcel_of(policy, outbox.parcel)
            outbox = Outbox(self.name, parcel, ledger.base, policy.writer[0], kept, ())
            ledger.synced = stamp, self.summary, outbox
            if not ledger.held:
                return False
            rewards = len(ledger.held)
            if lost := settle_held(policy):
                log.warning(
                    "%s has no such arms as %s, so their %d rewards were dropped",
                    self.name, abridge(list(dict.fromkeys(lost))), len(lost),
                )
            return len(ledger.held) + len(lost) < rewards


cdef bint has_leapt(Learner policy, clock) except -1:
    """Whether it may be in another era than it was by that clock, or may have been since."""
    return clock is not None and (ageing_so_far(policy)[0] < 0.5 or step_time(policy) < clock.time)


cdef tuple as_sent(tuple changes):
    """The store may now have all of these."""
    last = changes[len(changes) - 1] if changes else None
    return tuple([
        each._replace(
            sent=each.sent or (0 if each.copied else last.end[1]),
            boundary=each.boundary or each is last,
        )
        for each in changes
    ])


cdef tuple as_resent(tuple changes, parcel):
    """The same, but knowing that the store lacked the parcel's whole changes just before. So it
    stands either at their start or at their end, and earlier tries no longer matter."""
    cdef Py_ssize_t start = len(changes)
    while start and any([each is changes[start - 1] for each in parcel.changes]):
        start -= 1
    return as_sent(tuple([
        each._replace(sent=each.sent if i < start else 0, boundary=i == start - 1)
        for i, each in enumerate(changes)
    ]))


cdef dict removals_to_send(Learner policy, Ledger ledger, keys):
    if ledger.view is None:
        removed = labels_of(policy).removed or ()
        return {label: ledger.revivals.get(label, 0) + 1 for label in removed}
    seen = ledger.view.totals.keys
    gone = () if seen.same(keys) else [key for key in seen.arms if key not in keys.rows]
    return {label_of(key): revivals_of(key) + 1 for key in gone} | ledger.removals


cdef int log_arms(str name, own, before, after) except -1:
    differences = [
        ("adds", [key for key in own.arms if key in after.rows and key not in before.rows]),
        ("gains", [key for key in after.arms if key not in own.rows]),
        ("loses the removed", [key for key in own.arms if key not in after.rows]),
    ]
    parts = [f"{verb} {abridge([*map(label_of, keys)])}" for verb, keys in differences if keys]
    if parts:
        log.warning("this worker's arms differ from those of %s: it %s", name, ", ".join(parts))
    return 0
