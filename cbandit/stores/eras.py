"""Keeping a store whole when a worker's clock leaps.

A store cannot tell a year of idleness from a clock that is a year ahead, and in the first case its
evidence must age to nothing. So after a leap it keeps two totals, one for each era. Every change
goes into both, and each worker takes the one that fits its own clock.
"""

from datetime import timedelta

from cbandit.core.history.changes import Change
from cbandit.core.history.tally import Clock, Tally
from cbandit.stores.errors import MergeError
from cbandit.stores.records import Summary


def _leap(clock: Clock) -> float:
    """Clocks that are closer than this are of one era."""
    return clock.half_life or 86_400.0


def facing(summary: Summary, clock: Clock | None) -> Summary:
    """With the total for this worker's era in its view. A new era replaces the one less recently
    written, and starts from the latest that is not in its future."""
    recent = summary.view.totals
    if clock is None or recent.clock is None:
        return summary
    leap = _leap(recent.clock)
    eras = sorted([(t.clock, t is recent) for t in (recent, summary.other_era) if t and t.clock])
    fitting = [era for era in eras if era[0].time <= clock.time + leap]
    start, is_recent = fitting[-1] if fitting else eras[0]
    totals = recent if is_recent or summary.other_era is None else summary.other_era
    if abs(clock.time - start.time) > leap:
        totals = totals.at(start._replace(time=clock.time))
    if totals is recent:
        return summary
    return summary._replace(view=summary.view._replace(totals=totals), other_era=recent)


def dated(change: Change, clock: Clock | None, totals: Tally) -> Tally:
    """The change of a worker with this clock, for this total. In another era it counts as new."""
    if clock is None or totals.clock is None:
        return change.tally
    tally = change.tally.at(clock)
    is_apart = abs(clock.time - totals.clock.time) > _leap(totals.clock)
    return tally._replace(clock=totals.clock) if is_apart else tally


def half_life_of(clock: Clock | None) -> float:
    return clock.half_life if clock else 0.0


def check_half_life(name: str, stored: Clock | None, own: Clock | None) -> None:
    """A half-life of 3 that was meant as days would erase a store in a minute."""
    if half_life_of(stored) != half_life_of(own):
        theirs, ours = (
            f"a half-life of {timedelta(seconds=seconds)}" if seconds else "no half-life"
            for seconds in map(half_life_of, (stored, own))
        )
        raise MergeError(
            f"{name} has {theirs}, and this policy has {ours}. To change the store's, pass "
            "rejoin=True"
        )


def with_half_life(totals: Tally, clock: Clock | None) -> Tally:
    """From its latest write on, the evidence ages as in the worker with this clock."""
    if totals.clock is None:
        return totals._replace(clock=clock)
    return totals._replace(clock=totals.clock._replace(half_life=half_life_of(clock)))
