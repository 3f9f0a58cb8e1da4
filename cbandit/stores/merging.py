"""Merging a parcel into a summary, for every store. Nothing here touches a policy or a network."""

from collections.abc import Callable
from operator import is_
from typing import Any

import numpy as np

from cbandit.core.history.changes import SMALL_CELLS, Change
from cbandit.core.history.receipts import Receipts, Register, now
from cbandit.core.history.tally import Clock, Keys, Record, Tally
from cbandit.core.history.view import View
from cbandit.stores.eras import dated, facing, half_life_of, is_before_all, with_half_life
from cbandit.stores.errors import MergeError
from cbandit.stores.records import STATISTICS, Mark, Parcel, Profile, Settings, Summary
from cbandit.stores.roster import LEARNED, with_arms, with_settings

Level = Callable[[Record, Record], None]  # A policy's _level_arms.
Bounds = tuple[float, float] | None
BASELINE = 1  # A receipt in this name says that the store has taken a baseline.
MOST_MARKS = 8


def merged(summary: Summary, parcel: Parcel, level: Level) -> Summary:
    """All of the parcel, or nothing and a MergeError. With no news, it is the same summary."""
    summary = facing(summary, parcel.clock)
    profile, view, eras = _agreed(summary.profile, parcel), summary.view, summary.other_eras
    if parcel.view is not None and not view.includes(parcel.view):
        view, eras = refilled(view, parcel.view, profile.bounds), ()
    if parcel.profile.recipe and half_life_of(parcel.clock) != half_life_of(view.totals.clock):
        view, eras = view._replace(totals=with_half_life(view.totals, parcel.clock)), ()
    removals = view.removals.joined(parcel.removals)
    keys = summary.keys
    if parcel.added.arms or removals is not summary.view.removals:
        keys = with_arms(keys, parcel.added.arms, removals)
        if not keys.arms:
            raise MergeError("between them, the workers have removed every arm: add a new one")
    settings = _unlearned(summary.settings) if view.since > summary.view.since else summary.settings
    is_stale = parcel.since is not None and parcel.since < view.since
    sent = _unlearned(parcel.settings) if is_stale else parcel.settings
    settings = with_settings(settings, sent, keys, parcel.added)
    if keys is not summary.keys and summary.keys.arms and parcel.view is None:
        settings = _levelled(summary, settings, level)
    if keys is not view.totals.keys or removals is not view.removals:
        view = view._replace(totals=view.totals.on(keys)._replace(keys=keys), removals=removals)
    if eras and (parcel.changes or keys is not summary.keys):
        views = [view._replace(totals=era.on(keys)) for era in eras]
        eras = tuple([_with_changes(each, parcel, profile.bounds).totals for each in views])
    view = _with_changes(view, parcel, profile.bounds)
    marks = _with_mark(summary.marks, parcel.mark, view.totals) if parcel.mark else summary.marks
    parts = Summary(profile, view, settings, marks, eras)
    return summary if all(map(is_, parts, summary, strict=True)) else parts


def as_seen_by(summary: Summary, clock: Clock | None, seen: View | None) -> Summary:
    """For a worker with this clock and view. If the store has lost its era, as when a worker whose
    clock is ahead has refilled it, that view is a better start than the total of a later era."""
    faced = facing(summary, clock)
    if not (clock and seen and seen.since == summary.view.since and is_before_all(summary, clock)):
        return faced
    totals = faced.view.totals
    raised = _raised_to(totals, seen.totals.at(totals.clock), summary.profile.bounds)
    raised.scalars["rounds"] = totals.scalars["rounds"]
    return faced._replace(view=faced.view._replace(totals=raised))


def _agreed(stored: Profile, parcel: Parcel) -> Profile:
    sent = parcel.profile
    if sent.evidence != stored.evidence:
        raise MergeError(
            f"the store holds {stored.evidence}, and this policy needs {sent.evidence}: give it a "
            "store with another name"
        )
    if sent.bounds and stored.bounds and sent.bounds != stored.bounds:
        raise MergeError(
            f"the store is shared by policies with reward_range={stored.bounds}, and this one has "
            f"{sent.bounds}: make them alike, or give this one a store with another name"
        )
    if sent.recipe not in (b"", stored.recipe):
        return sent._replace(bounds=sent.bounds or stored.bounds)
    return stored


def widened(tally: Tally, other: Tally, bounds: Bounds) -> Tally:
    """The tally with the other's fields too, as when Thompson and Gittins share a store."""
    if other.columns.keys() <= tally.columns.keys() and len(other.scalars) <= len(tally.scalars):
        return tally
    return tally.widened(other, bounds)


def check_spreads(profile: Profile, stored: Tally, own: Tally) -> None:
    differ = stored.spreads.keys() != own.spreads.keys()
    if differ and profile.evidence == STATISTICS and profile.bounds is None:
        raise MergeError(
            "only one of this policy and the store keeps variances, and with no reward_range they "
            "cannot be bounded: give this one a store with another name"
        )


def added(tally: Tally, other: Tally, bounds: Bounds) -> Tally:
    return widened(tally, other, bounds).joined(widened(other, tally, bounds))


def are_apart(stored: View, held: View) -> bool:
    return stored.receipts.are_apart_from(held.receipts) and not stored.receipts.version(BASELINE)


def refilled(stored: View, held: View, bounds: Bounds) -> View:
    """The store has lost some of what a worker saw in it, and may have gained more since.

    If the two have nothing in common, as after a wipe, they add up. Otherwise their overlap is not
    known, so the one with more rewards stands. What only the other had was either lost or gained in
    the moments before the first such worker came, and its writers send it again if they still run.
    """
    removals = stored.removals.joined(held.removals)
    keys = with_arms(held.totals.keys, stored.totals.keys.arms, removals)
    if are_apart(stored, held):
        parts = zip(held.receipts, stored.receipts, strict=True)
        receipts = Receipts(*(Register(a.versions | b.versions, a.horizon) for a, b in parts))
        return View(
            added(held.totals.on(keys), stored.totals, bounds), receipts, removals, held.since
        )
    winner = held if (held.since, held.rounds) >= (stored.since, stored.rounds) else stored
    totals = widened(winner.totals, stored.totals, bounds)
    if winner is stored and removals is stored.removals:
        return stored
    return winner._replace(totals=totals, removals=removals)


def is_outdated(change: Change, parcel: Parcel, view: View) -> bool:
    """Whether a worker of the bandit as it was before a reset began this change back then."""
    return parcel.since is not None and max(parcel.since, change.began) < view.since


def _with_changes(view: View, parcel: Parcel, bounds: Bounds) -> View:
    receipts, totals = view.receipts, view.totals
    received, partly = receipts.count_received(parcel.changes)
    if partly or (parcel.after and not receipts.has_or_had(*parcel.after)):
        raise MergeError("the store has changed since these changes were worked out")
    changes = parcel.changes[received:]
    for change in changes:
        if is_outdated(change, parcel, view):
            continue
        if change.baseline:
            totals = _raised_to(totals, dated(change, parcel.clock, totals), bounds)
            receipts = receipts.with_places((), [(BASELINE, 1)])
        else:
            totals = added(totals, dated(change, parcel.clock, totals), bounds)
    if parcel.after and parcel.profile.recipe:  # Workers may start from one file for years.
        receipts = receipts.renewed(parcel.after[0])
    if not changes and receipts is view.receipts:
        return view
    return view._replace(totals=totals, receipts=receipts.with_changes(changes))


def _raised_to(totals: Tally, baseline: Tally, bounds: Bounds) -> Tally:
    """Both may be totals of the same traffic, so each arm keeps the row with more rewards."""
    totals = added(totals, baseline.zeroed(), bounds)  # This gives it the later time.
    totals, baseline = totals.aligned(baseline.at(totals.clock))
    theirs = widened(baseline, totals, bounds).on(totals.keys).columns
    gain = np.maximum(theirs["count"] - totals.columns["count"], 0.0)
    columns = {name: cells.copy() for name, cells in totals.columns.items()}
    for name, cells in columns.items():
        cells[gain > 0] = theirs[name][gain > 0]
    scalars = {  # An array's first cell counts its rewards.
        name: max(x, baseline.scalars.get(name, x), key=lambda cells: np.ravel(cells)[0])
        for name, x in totals.scalars.items()
    }
    scalars["rounds"] = max(scalars["rounds"], totals.scalars["rounds"] + float(gain.sum()))
    return totals._replace(columns=columns, scalars=scalars)


def _levelled(before: Summary, settings: Settings, level: Level) -> Settings:
    """The policy's hook may change what arms that are new to the store start with."""
    names = [name for name, rule in settings.column_rules.items() if rule == LEARNED]
    keys: Keys = settings.values.keys
    rows, columns = before.keys.find(keys.arms) < 0, dict(settings.values.columns)
    if not (names and rows.any()):
        return settings

    def known(values: Tally, name: str) -> Any:
        return np.nan_to_num(values.columns.get(name, np.zeros(len(values.keys.arms))))

    stored = {name: known(before.settings.values, name) for name in names}
    arriving = {name: known(settings.values, name)[rows] for name in names}
    level(before.view.totals.columns | stored, arriving)
    for name, cells in arriving.items():
        columns[name] = known(settings.values, name)
        columns[name][rows] = cells
        columns[name][columns[name] == 0] = np.nan
    return settings._replace(values=settings.values._replace(columns=columns))


def _with_mark(marks: tuple[Mark, ...], new: Mark, totals: Tally) -> tuple[Mark, ...]:
    """A line's mark replaces its last. Those of other lines stay while they are small."""
    kept, room = [new], max(totals.size, SMALL_CELLS)
    for mark in reversed(marks[1 - MOST_MARKS :]):
        if mark.start != new.start and (room := room - mark.tally.size) >= 0:
            kept.append(mark)
    return tuple(reversed(kept))


def afresh(summary: Summary) -> Summary:
    """The same arms, with no evidence. The receipts stay, so that no old file brings any back."""
    view = summary.view
    view = view._replace(totals=view.totals.zeroed(), since=max(now(), view.since + 1))
    return summary._replace(view=view, settings=_unlearned(summary.settings), other_eras=())


def _unlearned(settings: Settings) -> Settings:
    values, rules, _ = settings
    columns = {name: cells for name, cells in values.columns.items() if rules[name] != LEARNED}
    return settings._replace(values=values._replace(columns=columns))
