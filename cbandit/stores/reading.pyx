"""From a store's bytes to its summary, and from that to a new policy."""

from cbandit.core.engine.clock cimport reset_clock
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport table_of
from cbandit.core.history.lineage cimport Ledger, clock_of, ledger_of
from cbandit.core.inputs.labels cimport checked_label
from cbandit.stores.adopting cimport adopt, blank_of
from cbandit.stores.describing cimport parcel_of

from contextlib import suppress

from cbandit.core.history.tally import label_of, revivals_of
from cbandit.format import decode
from cbandit.stores import version1
from cbandit.stores.eras import facing
from cbandit.stores.errors import MergeError, StoreError
from cbandit.stores.merging import merged
from cbandit.stores.records import MALFORMED, NO_KEYS, read_parcel, read_summary, version_of


def summary_in(bytes data, list queue, fetch, usual=NO_KEYS, level=None):
    """What a store holds: its summary, and the parcels of workers that lost a race to write.

    One that no longer fits is passed over. Its sender keeps the evidence, and either sends it again
    or hears the reason at its next sync.
    """
    cdef Learner blank
    try:
        if version_of(data) == 1:
            settings = version1.signature_of(data)
            blank = blank_of(settings.pop("class"), 1, settings, None)
            schema, level = table_of(blank).schema, blank._level_arms
            summary = version1.migrated(data, fetch, parcel_of(blank, None), schema, level)
        else:
            summary = read_summary(data, usual)
        if queue and level is None:
            level = blank_like(summary, 1)._level_arms
        for sealed in queue:
            parcel = read_parcel(sealed, summary.keys)
            with suppress(MergeError):
                summary = merged(summary, parcel, level)
        return summary
    except MALFORMED as error:
        raise StoreError(f"what is stored cannot be read: {error!r}") from error


cdef Learner blank_like(summary, arms):
    """Other workers may have added more arms than the newest one's floor allows."""
    recipe = decode(summary.profile.recipe)
    if type(floor := recipe["settings"].get("min_probability")) is float:
        recipe["settings"]["min_probability"] = min(floor, 1.0 / max(len(summary.keys.arms), 1))
    return blank_of(recipe["policy"], arms, recipe["settings"], recipe["attributes"])


def policy_of(summary, str name):
    """A new policy that has synced with a store that holds this summary."""
    try:
        policy = blank_like(summary, [checked_label(label_of(key)) for key in summary.keys.arms])
    except MALFORMED as error:
        raise StoreError(f"cannot make the stored policy: {error}") from error
    cdef Ledger ledger = ledger_of(policy)
    ledger.revivals = {label_of(key): key[1] for key in summary.keys.arms if revivals_of(key)}
    ledger.place = name
    settings = parcel_of(policy, None).settings
    own, stored = clock_of(policy), summary.view.totals.clock
    if own and stored and stored.time > own.time:  # The latest writer's clock may be wrong.
        summary = facing(summary, own)
    if own and stored:  # Like a policy from a file, it ages at its first use.
        reset_clock(policy, summary.view.totals.clock.time)
    adopt(policy, summary, summary.keys, settings, (), True)
    return policy
