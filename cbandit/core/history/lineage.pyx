"""Writers, their contributions and their ancestors: see lineage.pxd."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cbandit.core.engine.learning cimport revise_reward
from cbandit.core.engine.totals cimport learn_totals
from cbandit.core.history.tally cimport (
    Reader,
    make_entry,
    make_keys,
    make_reader,
    make_tally,
    put_entry,
    put_tally,
    tally_column,
    tally_scalars,
    unfilled_tally,
)
from cbandit.core.inputs.checks cimport flag, real_between, whole
from cbandit.core.inputs.labels cimport checked_label
from cbandit.core.native.intrinsics cimport claim, unclaim
from cbandit.core.state.table cimport SUMMED

import os

from cbandit.format import Pieces

cdef enum:
    FEWEST_ANCESTORS = 2
    MOST_ANCESTORS = 8
    ANCESTRY_CELLS = 1 << 22  # between those bounds, as many are kept as fit in this

cdef bytes TOTALS_WRITER = b"0" * 32  # whoever starts from set_totals() alone
cdef uint64_t process, serial
cdef int64_t serial_guard


def _name_process():
    global process, serial, serial_guard
    process, serial = int.from_bytes(os.urandom(8)), int.from_bytes(os.urandom(8))
    serial_guard = 0


_name_process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_name_process)


cdef void name_writer(Learner policy) noexcept:
    """128 random bits for each process, counted up, spare each policy a call for entropy."""
    global serial
    while not claim(&serial_guard, 1):
        pass
    serial += 1
    policy.writer.process, policy.writer.serial, policy.writer.revisions = process, serial, 0.0
    unclaim(&serial_guard)


cdef bytes writer_name(Learner policy):
    cdef const char* digits = "0123456789abcdef"
    cdef char[32] name
    cdef int i
    for i in range(16):
        name[15 - i] = digits[(policy.writer.process >> 4 * i) & 15]
        name[31 - i] = digits[(policy.writer.serial >> 4 * i) & 15]
    return name[:32]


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


cdef Keys keys_of(Learner policy):
    """A label that was removed and added again is another arm, and has another key."""
    cdef Ledger ledger = peek_ledger(policy)
    cdef dict revivals = ledger.revivals
    if revivals:
        arms = [
            (label, revivals[label]) if label in revivals else label
            for label in policy.labels.as_tuple()
        ]
    else:
        arms = policy.labels.lend_names() or policy.labels.n
    cdef Keys keys = make_keys(arms)
    if ledger.base is not None and ledger.base.keys.same(keys):
        return ledger.base.keys  # which remembers its encoding
    return keys


cdef Tally read_tally(Learner policy, Keys keys):
    cdef Tally tally = unfilled_tally(keys, policy.schema.shape(SUMMED))
    policy.schema.transfer(<void*>policy, keys.n, SUMMED, tally.cells, False)
    return tally


cdef double version_of(Learner policy) except? -1:
    """It counts the writer's rewards, selections and revisions. It follows from the state alone,
    so a forked child can tell the version that it inherited, and update() has nothing to do."""
    cdef Ledger ledger = peek_ledger(policy)
    cdef double[2] counts = [policy.stats.rounds, policy.driver.selections]
    cdef int i
    for i in range(2):  # a tally's scalars start with these
        if ledger.base is not None:
            counts[i] -= tally_scalars(ledger.base)[i]
        if ledger.own is not None:
            counts[i] += tally_scalars(ledger.own)[i]
    return counts[0] + counts[1] + policy.writer.revisions


cdef Entry contribution(Learner policy, Tally now):
    cdef Ledger ledger = peek_ledger(policy)
    cdef Tally own = now if ledger.base is None else now.joined(ledger.base, -1.0)
    if ledger.own is not None:
        own = own.joined(ledger.own, 1.0)
    return make_entry(writer_name(policy), version_of(policy), False, own)


cdef int descend(Ledger ledger, Entry parent, Tally now) except -1:
    """Start from `now`, with one more ancestor unless that is None. The oldest give way: forgotten
    if the store has them, and otherwise folded together, after which a store must have all of
    them or none."""
    cdef Py_ssize_t room = min(max(ANCESTRY_CELLS // now.size, FEWEST_ANCESTORS), MOST_ANCESTORS)
    cdef tuple ancestors = ledger.ancestors if parent is None else ledger.ancestors + (parent,)
    cdef Entry first, second
    while len(ancestors) > room:
        if ledger.delivered:
            ancestors, ledger.delivered = ancestors[1:], ledger.delivered - 1
        else:
            first, second = ancestors[:2]
            first = make_entry(first.writer, 0.0, True, second.tally.joined(first.tally, 1.0))
            ancestors = (first, *ancestors[2:])
    ledger.ancestors, ledger.base, ledger.own = ancestors, now, None
    return 0


cdef inline bint has_history(Learner policy) noexcept:
    return policy.ledger is not None or policy.stats.rounds > 0 or policy.driver.selections > 0


cdef int inherit(Learner heir, Learner source) except -1:
    cdef Ledger old = peek_ledger(source), new
    cdef Tally now
    if has_history(source):
        now, new = read_tally(source, keys_of(source)), Ledger.__new__(Ledger)
        new.ancestors, new.delivered, new.revivals = old.ancestors, old.delivered, old.revivals
        new.epoch, new.revision, new.rewritten = old.epoch, old.revision, old.rewritten
        descend(new, contribution(source, now) if version_of(source) > 0 else None, now)
        heir.ledger = new
    name_writer(heir)
    return 0


cdef void note_removal(Learner policy) noexcept:
    if policy.ledger is not None:
        (<Ledger>policy.ledger).removals = None


cdef int note_revival(Learner policy, object label) except -1:
    cdef Ledger ledger = ledger_of(policy)
    cdef dict revivals = dict(ledger.revivals or ())
    revivals[label] = revivals.get(label, 0) + 1
    ledger.revivals = revivals
    return 0


cdef int revise_shared(
    Learner policy, Py_ssize_t arm, double old, double new, double propensity
) except -1:
    """revise_reward, counted. If the old reward is with another worker, the arm's spread here may
    be too small to take the change, which then waits in the contribution for the next sync."""
    cdef double count = policy.stats.count[arm], change = new - old
    cdef Ledger ledger
    cdef Tally revision
    if policy.driver.shared and policy.stats.spread != NULL and (
        count == 0 or policy.stats.spread[arm] + change * (
            old + new - (2.0 * policy.stats.total[arm] + change) / count
        ) < 0
    ):
        ledger = ledger_of(policy)
        revision = make_tally(keys_of(policy), policy.schema.shape(SUMMED))
        tally_column(revision, 1)[arm] = change
        tally_column(revision, revision.shape.spread)[arm] = change * (old + new)
        ledger.own = revision if ledger.own is None else revision.joined(ledger.own, 1.0)
        policy.stats.lowest = min(policy.stats.lowest, old, new)
        policy.stats.highest = max(policy.stats.highest, old, new)
    else:
        revise_reward(policy, arm, old, new, propensity)
    policy.writer.revisions += 1.0
    return 0


cdef int set_totals(
    Learner policy, object arms, object counts, object sums, object squares
) except -1:
    cdef bint was_blank = policy.stats.rounds == 0, had_version = version_of(policy) > 0
    learn_totals(policy, arms, counts, sums, squares, True)
    note_overwrite(policy, was_blank)
    if had_version:  # it starts again from 0, and a copy may hold the higher one
        name_writer(policy)
    return 0


cdef int note_overwrite(Learner policy, bint was_blank) except -1:
    """After set_totals(), no one can say who contributed what: all history folds into one entry."""
    cdef Ledger ledger = ledger_of(policy)
    if policy.driver.shared:
        ledger.rewritten = True
        return 0
    cdef Tally now = read_tally(policy, keys_of(policy))
    cdef bytes root = TOTALS_WRITER
    if ledger.ancestors and not was_blank:
        root = (<Entry>ledger.ancestors[0]).writer
    elif not was_blank:
        root = writer_name(policy)
        name_writer(policy)
    policy.writer.revisions = 0.0
    ledger.ancestors, ledger.base, ledger.own = (make_entry(root, 0.0, True, now),), now, None
    return 0


cdef dict lineage_record(Learner policy):
    """The policy's own contribution is left out while it equals the statistics."""
    if not has_history(policy):
        return None
    cdef Ledger ledger = peek_ledger(policy)
    cdef Keys keys = keys_of(policy)
    cdef double version = version_of(policy)
    cdef list parts = []
    for ancestor in ledger.ancestors:
        put_entry(parts, ancestor, keys)
    cdef dict record = {
        "writer": writer_name(policy).decode(),
        "version": version,
        "ancestors": Pieces(parts) if parts else None,
        "delivered": ledger.delivered,
        "contribution": None,
        "revivals": [list(item) for item in (ledger.revivals or {}).items()],
        "epoch": None if ledger.epoch is None else ledger.epoch.decode(),
        "revision": ledger.revision,
        "rewritten": ledger.rewritten,
    }
    if ledger.base is not None and version > 0:
        parts = []
        put_tally(parts, contribution(policy, read_tally(policy, keys)).tally, keys)
        record["contribution"] = Pieces(parts)
    return record


cdef int restore_lineage(Learner policy, dict record) except -1:
    if record is None:
        return 0
    cdef Ledger ledger = ledger_of(policy)
    ledger.revivals = {
        checked_label(label): whole("revivals", times, 1, 1LL << 53)
        for label, times in record["revivals"]
    }
    cdef Tally now = read_tally(policy, keys_of(policy)), own = now
    cdef Reader reader
    if record["ancestors"] is not None:
        reader = make_reader(record["ancestors"])
        while reader.has_more() and len(ledger.ancestors) < MOST_ANCESTORS:
            ledger.ancestors += (reader.entry(now.shape, now.keys),)
    if record["contribution"] is not None:
        own = make_reader(record["contribution"]).tally(now.shape, now.keys)
    ledger.delivered = whole("delivered", record["delivered"], 0, len(ledger.ancestors))
    ledger.epoch = None if record["epoch"] is None else record["epoch"].encode()
    ledger.revision = real_between("revision", record["revision"], 0, 1e18)
    ledger.rewritten = flag("rewritten", record["rewritten"])
    cdef double version = real_between("version", record["version"], 0, 1e300)
    cdef bytes writer = int(record["writer"], 16).to_bytes(16).hex().encode()
    return descend(ledger, make_entry(writer, version, False, own) if version > 0 else None, now)
