"""Working out which of a worker's changes a store lacks."""

import logging
from typing import NamedTuple

from cbandit.core.history.changes import MOST_STEPS, Change, Place, Step
from cbandit.core.history.removals import MOST_REMOVALS
from cbandit.core.history.tally import Keys, Tally
from cbandit.core.history.view import View
from cbandit.stores.errors import MergeError
from cbandit.stores.merging import Bounds, added, refilled
from cbandit.stores.records import Mark, Parcel, Summary
from cbandit.stores.roster import HIGHEST, LOWEST

log = logging.getLogger("cbandit.stores")
WAY_ON = (
    "Nothing was counted twice, and the store is unharmed. sync(policy, rejoin=True) joins it "
    "without those rewards; if they are all new, give them to a new policy with add_totals()"
)


class Outbox(NamedTuple):
    """All that a worker might have to send, as it stood when a sync began."""

    name: str  # Of the bandit, for messages.
    parcel: Parcel  # It has the worker's view, and no changes yet.
    held: Tally  # Its statistics.
    writer: int
    kept: tuple[Change, ...]
    unsent: tuple[Change, ...]


def packed(outbox: Outbox, summary: Summary, rejoin: bool) -> Parcel:
    """The parcel for a store that holds this summary."""
    parcel, view, bounds = outbox.parcel, summary.view, summary.profile.bounds
    if parcel.view is not None and not view.includes(parcel.view):
        view = refilled(view, parcel.view, bounds)
        log.warning(
            "%s has lost what this worker saw in it, which had %.0f rewards: refilling it from "
            "%.0f to %.0f", outbox.name, parcel.view.rounds, summary.view.rounds, view.rounds,
        )  # fmt: skip
        parcel = parcel._replace(added=outbox.held.keys)
    else:
        parcel = parcel._replace(view=None, added=_with_lost_arms(parcel, summary))
    values, rules, _ = parcel.settings
    if values.columns and not parcel.added.arms:
        columns = {k: x for k, x in values.columns.items() if rules[k] in (LOWEST, HIGHEST)}
        parcel = parcel._replace(
            settings=parcel.settings._replace(values=values._replace(columns=columns))
        )
    changes, n_kept = outbox.kept + outbox.unsent, len(outbox.kept)
    received, partly = view.receipts.count_received(changes)
    lacking = []
    for i, change in enumerate(changes[received:], received):
        # A change that has forgotten some of its writers cannot tell whether the store has those.
        has_gap = len(change.steps) == MOST_STEPS and i == received and (partly or received)
        if has_gap and (partly is None or partly[0] == change.start[0]):
            rest = None
        elif partly and i == received:
            rest = _rest(outbox, i - n_kept, partly, summary) if i >= n_kept else None
        else:
            rest = None if view.receipts.may_have_forgotten(change) else change
        if rest is None and i >= n_kept:
            rest = _given_up(outbox, change, partly if i == received else None, view, rejoin)
        lacking += [rest] if rest else []
    after = partly or (changes[received - 1].end if received else None)
    mark = _mark(outbox, received - n_kept, bounds)
    return parcel._replace(after=after, changes=tuple(lacking), mark=mark)


def _with_lost_arms(parcel: Parcel, summary: Summary) -> Keys:
    """While the store remembers every removal, any other arm that it lacks has been lost."""
    view, stored = parcel.view, summary.keys
    if (
        not view
        or view.totals.keys.same(stored)
        or len(summary.view.removals.hashes) >= MOST_REMOVALS
    ):
        return parcel.added
    lost = [key for key in view.totals.keys.arms if key not in stored.rows]
    return Keys([*lost, *parcel.added.arms]) if lost else parcel.added


def _sum(changes: tuple[Change, ...], like: Tally, bounds: Bounds) -> Tally:
    total = like.zeroed()
    for change in changes:
        total = added(total, change.tally, bounds)
    return total


def _steps_after(change: Change, place: Place | None) -> tuple[Step, ...]:
    if place is None:
        return change.steps
    i = [step.writer for step in change.steps].index(place[0])
    rest = change.steps[i]._replace(first=place[1] + 1)
    return (rest,) * (rest.first <= rest.last) + change.steps[i + 1 :]


def _rest(outbox: Outbox, i: int, place: Place, summary: Summary) -> Change | None:
    """What comes after this place in an unsent change, if the store has a mark there."""
    for mark in summary.marks:
        if (mark.start, mark.end) == (outbox.unsent[0].start, place):
            line = _sum(outbox.unsent[: i + 1], outbox.held, summary.profile.bounds)
            change, rest = outbox.unsent[i], line.joined(mark.tally.widened(line, None), -1.0)
            return change._replace(steps=_steps_after(change, place), tally=rest)
    return None


def _given_up(
    outbox: Outbox, change: Change, partly: Place | None, view: View, rejoin: bool
) -> Change:
    """An empty change in place of one that the store may have, or have a part of."""
    rounds = change.tally.scalars.get("rounds", 0)
    is_joined = partly or len(change.steps) == MOST_STEPS
    reason = "since they were saved along with others" if is_joined else "since they are so old"
    message = f"{outbox.name} cannot tell whether it has all of {rounds:,.0f} rewards, {reason}"
    # A policy that has synced loses at most what came between its last sync and a save long ago.
    was_reset = outbox.parcel.since is not None and outbox.parcel.since < view.since
    if not (rejoin or was_reset) and (is_joined or outbox.parcel.since is None):
        raise MergeError(f"{message}. {WAY_ON}")
    log.warning("%s: leaving them out", message)
    steps = _steps_after(change, partly)
    return change._replace(steps=steps, tally=change.tally.zeroed(), baseline=False)


def _mark(outbox: Outbox, received: int, bounds: Bounds) -> Mark | None:
    """Inherited changes come from a file or a parent that will not hear of this sync. Its later
    copies will bring them again, in the end joined to others."""
    line = tuple(change for change in outbox.unsent if change.copied)
    if len(line) <= max(received, 0) or line[0].start[0] == outbox.writer:
        return None
    return Mark(line[0].start, line[-1].end, _sum(line, outbox.held, bounds).trimmed())
