"""Working out which of a worker's changes a store lacks."""

import logging
from hashlib import blake2b
from typing import Any, NamedTuple

from cbandit.core.history.changes import MOST_STEPS, Change, Place, Step
from cbandit.core.history.removals import MOST_REMOVALS
from cbandit.core.history.tally import Keys, Tally
from cbandit.core.history.view import View
from cbandit.stores.errors import MergeError
from cbandit.stores.merging import Bounds, added, are_apart, is_outdated, refilled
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


def revived(outbox: Outbox, revivals: dict[Any, int]) -> Outbox:
    parcel, settings = outbox.parcel, outbox.parcel.settings
    settings = settings._replace(values=settings.values.revived(revivals))
    return outbox._replace(
        parcel=parcel._replace(settings=settings, added=parcel.added.revived(revivals)),
        held=outbox.held.revived(revivals),
        unsent=tuple(change.revived(revivals) for change in outbox.unsent),
    )


def moved(outbox: Outbox, origin: str, target: View) -> Outbox:
    """For a policy that has followed another bandit, whose resets and removals stay behind.

    A receipt in that bandit's name lets the rest of its workers follow the first, as in a refill.
    """
    parcel, name = outbox.parcel, int.from_bytes(blake2b(origin.encode(), digest_size=7).digest())
    assert parcel.view is not None
    receipts = parcel.view.receipts.with_places((), [(name, 1)])
    if not (target.receipts.version(name) or are_apart(target, parcel.view)):
        raise MergeError(
            f"{outbox.name} may have some of this policy's rewards from {origin} already: give "
            "those that it lacks to a new policy with add_totals()"
        )
    view = View(parcel.view.totals, receipts, since=target.since)
    return outbox._replace(parcel=parcel._replace(view=view, since=None))


def packed(outbox: Outbox, summary: Summary, rejoin: bool) -> Parcel:
    """The parcel for a store that holds this summary."""
    parcel, view, bounds = outbox.parcel, summary.view, summary.profile.bounds
    refill, arms = None, _with_lost_arms(parcel, summary)
    if parcel.view is not None and not view.includes(parcel.view):
        refill, arms, view = parcel.view, outbox.held.keys, refilled(view, parcel.view, bounds)
        if refill.rounds:
            log.warning(
                "%s has lost what this worker saw in it, which had %.0f rewards: refilling it from "
                "%.0f to %.0f", outbox.name, refill.rounds, summary.view.rounds, view.rounds,
            )  # fmt: skip
    settings = values, rules, _ = parcel.settings
    if values.columns and not arms.arms:
        columns = {k: x for k, x in values.columns.items() if rules[k] in (LOWEST, HIGHEST)}
        settings = settings._replace(values=values._replace(columns=columns))

    changes, n_kept = outbox.kept + outbox.unsent, len(outbox.kept)
    received, partly = view.receipts.count_received(changes)
    lacking = []
    for i in range(received, len(changes)):
        reached = partly if i == received else None
        if rest := _rest(outbox, i - n_kept, reached, i == received > 0, view, summary):
            lacking.append(rest)
        elif i >= n_kept:
            lacking.append(_given_up(outbox, changes[i], reached, view, rejoin))
    after = partly or (changes[received - 1].end if received else None)
    mark = _mark(outbox, received - n_kept, bounds)
    return Parcel(
        parcel.profile,
        settings,
        arms,
        parcel.removals,
        parcel.since,
        refill,
        after,
        (*lacking,),
        mark,
        parcel.clock,
    )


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


def _rest(
    outbox: Outbox, i: int, reached: Place | None, is_next: bool, view: View, summary: Summary
) -> Change | None:
    """What the store lacks of the i-th unsent change, or None if it cannot tell. The kept ones have
    negative numbers. It has `reached` this far into it, and it `is_next` after one that it has."""
    change = (outbox.unsent if i >= 0 else outbox.kept)[i]
    # A change that has forgotten some of its writers cannot tell whether the store has those.
    if len(change.steps) == MOST_STEPS and (reached[0] == change.start[0] if reached else is_next):
        return None
    if reached is None:
        return None if view.receipts.may_have_forgotten(change) else change
    for mark in summary.marks if i >= 0 else ():
        if (mark.start, mark.end) == (outbox.unsent[0].start, reached):
            line = _sum(outbox.unsent[: i + 1], outbox.held, summary.profile.bounds)
            rest = line.joined(mark.tally.widened(line, None), -1.0)
            return change._replace(
                steps=_steps_after(change, reached), tally=rest, began=reached[1]
            )
    return None


def _given_up(
    outbox: Outbox, change: Change, partly: Place | None, view: View, rejoin: bool
) -> Change:
    """An empty change in place of one that the store may have, or have a part of."""
    rounds = change.tally.scalars.get("rounds", 0)
    is_joined = partly or len(change.steps) == MOST_STEPS
    reason = "since they were saved along with others" if is_joined else "since they are so old"
    message = f"{outbox.name} cannot tell whether it has all of {rounds:,.0f} rewards, {reason}"
    # A policy that has synced loses at most what it learned just after that, and long ago.
    is_harmless = not is_joined and outbox.parcel.since is not None
    if not (rejoin or is_harmless or is_outdated(change, outbox.parcel, view)):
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
