"""Writers, their contributions and their ancestors: see lineage.pxd."""

cimport cython

from cbandit.core.engine.internals cimport labels_of, table_of
from cbandit.core.engine.learning cimport revise_reward
from cbandit.core.engine.totals cimport learn_totals
from cbandit.core.inputs.checks cimport flag, real_between, whole
from cbandit.core.inputs.labels cimport checked_label, counts_up
from cbandit.core.state.schema cimport SUMMED
from cbandit.core.state.spread cimport revising_adds
from cbandit.core.state.stats cimport ArmStats

import itertools
import os

from cbandit.core.history.tally import FOLDED, Entry, Keys, Tally, checked_entry

cdef enum:
    FEWEST_ANCESTORS = 2
    MOST_ANCESTORS = 8
    ANCESTRY_CELLS = 1 << 22  # Between those bounds, as many are kept as fit in this.

cdef str TOTALS_WRITER = "0" * 32  # The name of whoever starts from set_totals() alone.
cdef object writers


def _seed_writers():
    """Counting up from 127 random bits spares each policy a call for entropy."""
    global writers
    writers = itertools.count(int.from_bytes(os.urandom(16)) >> 1)


_seed_writers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_seed_writers)


cdef int name_writer(Learner policy) except -1:
    policy.writer = next(writers)
    return 0


cdef str writer_name(Learner policy):
    return policy.writer.to_bytes(16).hex()


@cython.final
@cython.no_gc
cdef class Ledger:
    def __cinit__(self):
        self.ancestors = ()


cdef Ledger NO_HISTORY = Ledger.__new__(Ledger)


cdef Ledger peek_ledger(Learner policy):
    return NO_HISTORY if policy.ledger is None else <Ledger>policy.ledger


cdef Ledger ledger_of(Learner policy):
    if policy.ledger is None:
        policy.ledger = Ledger.__new__(Ledger)
    return <Ledger>policy.ledger


cdef object keys_of(Learner policy):
    """A label that was removed and added again is another arm, and has another key."""
    cdef Ledger ledger = peek_ledger(policy)
    cdef list arms = labels_of(policy).lend_names()
    if ledger.revivals:
        arms = [
            (label, ledger.revivals[label]) if label in ledger.revivals else label
            for label in labels_of(policy).as_tuple()
        ]
    cdef bint is_numbered = arms is None or counts_up(arms)
    keys = Keys(range(policy.stats.n_arms) if is_numbered else arms)
    if ledger.base is not None and ledger.base.keys.same(keys):
        return ledger.base.keys  # These have their JSON cached already.
    return keys


cdef object read_tally(Learner policy, object keys, int roles):
    columns, scalars = table_of(policy).read(policy.stats.n_arms, roles, False)
    return Tally(keys, columns, scalars, table_of(policy).schema)


cdef double version_of(Learner policy) except? -1:
    """It counts the writer's rewards, selections and revisions. It follows from the state alone,
    so a forked child can tell the version that it inherited, and update() has nothing to do."""
    return peek_ledger(policy).version_offset + (policy.stats.rounds + policy.stats.selections)


cdef int rebase(Learner policy, object base, object own, double version) except -1:
    """Record that the policy now holds `base`, of which it has learned `own` itself."""
    cdef Ledger ledger = ledger_of(policy)
    ledger.base, ledger.own = base, own
    ledger.version_offset = version - (policy.stats.rounds + policy.stats.selections)
    return 0


cdef object contribution(Learner policy, object now):
    """The entry of what the policy has learned itself, given a tally of all that it holds."""
    cdef Ledger ledger = peek_ledger(policy)
    own = now if ledger.base is None else now.joined(ledger.base, -1.0)
    if ledger.own is not None:
        own = own.joined(ledger.own)
    return Entry(writer_name(policy), version_of(policy), own)


cdef int descend(Learner policy, object parent, object now) except -1:
    """Start a new contribution from `now`, and add `parent` to the ancestors unless it is None.

    If there are then too many, the oldest is dropped if the store has it. Otherwise the two oldest
    are summed into one FOLDED entry, which a store accepts only if it has all of that or none.
    """
    cdef Ledger ledger = ledger_of(policy)
    cdef Py_ssize_t size = sum([cells.size for cells in now.columns.values()])
    cdef Py_ssize_t room = min(max(ANCESTRY_CELLS // size, FEWEST_ANCESTORS), MOST_ANCESTORS)
    cdef tuple ancestors = ledger.ancestors if parent is None else (*ledger.ancestors, parent)
    while len(ancestors) > room:
        if ledger.delivered:
            ancestors, ledger.delivered = ancestors[1:], ledger.delivered - 1
        else:
            first, second = ancestors[:2]
            folded = Entry(first.writer, FOLDED, second.tally.joined(first.tally))
            ancestors = (folded, *ancestors[2:])
    ledger.ancestors = ancestors
    return rebase(policy, now, None, 0.0)


cdef inline bint has_history(Learner policy) noexcept:
    return policy.ledger is not None or policy.stats.rounds > 0 or policy.stats.selections > 0


cdef int inherit(Learner heir, Learner source) except -1:
    cdef Ledger old = peek_ledger(source), new
    if has_history(source):
        now = read_tally(source, keys_of(source), SUMMED)
        parent = contribution(source, now) if version_of(source) > 0 else None
        heir.ledger = new = Ledger.__new__(Ledger)
        new.ancestors, new.delivered, new.revivals = old.ancestors, old.delivered, old.revivals
        new.epoch, new.revision = old.epoch, old.revision
        new.shared, new.rewritten = old.shared, old.rewritten
        descend(heir, parent, now)
    return name_writer(heir)


cdef int note_removal(Learner policy) except -1:
    if policy.ledger is not None:
        ledger_of(policy).removals = None
    return 0


cdef int note_revival(Learner policy, object label) except -1:
    cdef dict revivals = dict(ledger_of(policy).revivals or ())
    revivals[label] = revivals.get(label, 0) + 1
    ledger_of(policy).revivals = revivals
    return 0


cdef int revise_shared(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity
) except -1:
    """Revise a reward, and raise the writer's version so that the next sync sends the change.

    If another worker has the old reward, the change could make the arm's spread here negative. It
    then goes only into the contribution, and reaches the statistics at the next sync.
    """
    cdef ArmStats* stats = &policy.stats
    cdef double count = stats.count[arm], change = new - old
    cdef Ledger ledger = peek_ledger(policy)
    if ledger.shared and stats.spread != NULL and (
        count == 0
        or stats.spread[arm] + revising_adds(count, stats.total[arm], change, old + new) < 0
    ):
        revision = read_tally(policy, keys_of(policy), SUMMED).zeroed()
        revision.columns[table_of(policy).name_of(&stats.total)][arm] = change
        revision.columns[table_of(policy).name_of(&stats.spread)][arm] = change * (old + new)
        ledger.own = revision if ledger.own is None else revision.joined(ledger.own)
        stats.lowest, stats.highest = min(stats.lowest, old, new), max(stats.highest, old, new)
    else:
        revise_reward(policy, arm, old, new, propensity, ledger.shared)
    ledger = ledger_of(policy)
    ledger.version_offset += 1.0
    return 0


cdef int set_totals(
    Learner policy, object arms, object counts, object sums, object squares
) except -1:
    """Afterwards no one can say who contributed what, so all history folds into one entry."""
    cdef bint was_blank = policy.stats.rounds == 0, had_version = version_of(policy) > 0
    learn_totals(policy, arms, counts, sums, squares, True)
    cdef Ledger ledger = ledger_of(policy)
    now = read_tally(policy, keys_of(policy), SUMMED)
    if ledger.shared:
        ledger.rewritten = True
    else:
        root = ledger.ancestors[0].writer if ledger.ancestors else writer_name(policy)
        ledger.ancestors = (Entry(TOTALS_WRITER if was_blank else root, FOLDED, now),)
    if had_version:  # The version restarts at 0, so a copy under the old name would outrank it.
        name_writer(policy)
    return rebase(policy, now, None, 0.0)


cdef dict lineage_record(Learner policy):
    """The policy's own contribution is left out while it equals the statistics."""
    if not has_history(policy):
        return None
    cdef Ledger ledger = peek_ledger(policy)
    keys, own = keys_of(policy), None
    if ledger.base is not None and version_of(policy) > 0:
        own = contribution(policy, read_tally(policy, keys, SUMMED)).tally.record(keys)
    return {
        "writer": writer_name(policy),
        "version": version_of(policy),
        "contribution": own,
        "ancestors": [ancestor.record(keys) for ancestor in ledger.ancestors],
        "delivered": ledger.delivered,
        "revivals": [list(item) for item in (ledger.revivals or {}).items()],
        "epoch": ledger.epoch,
        "revision": ledger.revision,
        "shared": ledger.shared,
        "rewritten": ledger.rewritten,
    }


cdef int restore_lineage(Learner policy, dict record, Py_ssize_t size) except -1:
    """From a record that came in `size` bytes."""
    if record is None:
        return 0
    cdef Ledger ledger = ledger_of(policy)
    ledger.revivals = {
        checked_label(label): whole("revivals", times, 1, 1LL << 53)
        for label, times in record["revivals"]
    }
    now = read_tally(policy, keys_of(policy), SUMMED)
    for ancestor in record["ancestors"][:MOST_ANCESTORS]:
        ledger.ancestors += (checked_entry(ancestor, now.read(ancestor, size)),)
    ledger.delivered = whole("delivered", record["delivered"], 0, len(ledger.ancestors))
    ledger.epoch = record["epoch"]
    ledger.revision = real_between("revision", record["revision"], 0, 1e18)
    ledger.shared = flag("shared", record["shared"])
    ledger.rewritten = flag("rewritten", record["rewritten"])
    own = now if record["contribution"] is None else now.read(record["contribution"], size)
    parent = checked_entry(record, own)
    return descend(policy, parent if parent.version > 0 else None, now)
