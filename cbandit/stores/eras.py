"""Keeping a store whole when a worker's clock leaps.

A store cannot tell a year of idleness from a clock that is a year ahead, and in the first case its
evidence must age to nothing. So after a leap it keeps a total for each era. Every change goes into
all of them, and each worker takes the one that fits its own clock.
"""

from datetime import timedelta
from math import inf

from cbandit.core.history.changes import Change
from cbandit.core.history.tally import Clock, Tally
from cbandit.stores.errors import MergeError
from cbandit.stores.records import Summary

MOST_OTHER_ERAS = 3


def _leap(clock: Clock) -> float:
    """Clocks that are closer than this are of one era."""
    return clock.half_life or 86_400.0


def _time(totals: Tally) -> float:
    return totals.clock.time if totals.clock else 0.0


def is_before_all(summary: Summary, clock: Clock) -> bool:
    eras = summary.view.totals, *summary.other_eras
    return all(era.clock and era.clock.time > clock.time + _leap(era.clock) for era in eras)


def facing(summary: Summary, clock: Clock | None) -> Summary:
    """With the total for this worker's era in its view. A new era starts from the latest before it,
    or else from the earliest."""
    if clock is None or (rules := summary.view.totals.clock) is None:
        return summary
    eras, leap = [summary.view.totals, *summary.other_eras], _leap(rules)
    others = [era for era in eras if abs(_time(era) - clock.time) > leap]
    if len(others) < len(eras):  # Of those that fit, the one that was written last stands.
        totals = next(era for era in eras if abs(_time(era) - clock.time) <= leap)
    else:
        earlier = [era for era in eras if _time(era) < clock.time]
        totals = max(earlier, key=_time) if earlier else min(eras, key=_time)
        totals = totals.at(rules._replace(time=clock.time))
    if totals is eras[0] and len(others) == len(summary.other_eras):
        return summary
    if len(others) > MOST_OTHER_ERAS:
        del others[_least_needed(others, clock.time)]
    return summary._replace(view=summary.view._replace(totals=totals), other_eras=tuple(others))


def _least_needed(eras: list[Tally], now: float) -> int:
    """The era that the next one follows most closely, since that leap is the least likely to have
    been wrong. The first was written last, and stays."""
    times = [now, *map(_time, eras)]
    gaps = [min((t - _time(era) for t in times if t > _time(era)), default=inf) for era in eras]
    return min(range(1, len(eras)), key=gaps.__getitem__)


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
