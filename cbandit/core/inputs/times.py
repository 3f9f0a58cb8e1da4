"""Times and durations as users have them, in seconds. A time without a zone is in UTC."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from cbandit.core.inputs.arrays import column
from cbandit.core.inputs.checks import real, real_between

type Duration = float | timedelta | np.timedelta64
type Time = float | date | np.datetime64

EPOCH, SECOND = np.datetime64(0, "s"), np.timedelta64(1, "s")
LEAST_DURATION, MOST_DURATION = 1e-3, 1e11


def as_seconds(duration: Any) -> Any:
    """Either kind of timedelta as a number. Anything else is left for the caller to check."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    return duration / SECOND if isinstance(duration, np.timedelta64) else duration


def seconds_in(name: str, duration: Any) -> float:
    duration = as_seconds(duration)
    if isinstance(duration, bool | str):
        raise TypeError(f"{name} must be a timedelta or a number of seconds, not {duration!r}")
    return real_between(f"{name}, in seconds,", duration, LEAST_DURATION, MOST_DURATION)


def unix_time(name: str, time: Any) -> float:
    """It is NaN for a time that is missing."""
    if type(time) is datetime and time.tzinfo is UTC:
        return time.timestamp()
    if isinstance(time, datetime):
        if time != time:  # It is pandas.NaT.
            return np.nan
        return (time if time.utcoffset() is not None else time.replace(tzinfo=UTC)).timestamp()
    if isinstance(time, date):
        return datetime(time.year, time.month, time.day, tzinfo=UTC).timestamp()
    if isinstance(time, np.datetime64):
        return float((time - EPOCH) / SECOND)
    if isinstance(time, bool | str | bytes | np.timedelta64) or not hasattr(time, "__float__"):
        raise TypeError(
            f"{name} must be Unix seconds, a date, a datetime or a datetime64, not {time!r}"
        )
    return real(name, time)


def unix_times(name: str, times: Any, length: int) -> Any:
    """A float array, from a column of this length or from one time for all its rows."""
    if isinstance(times, date) or np.isscalar(times):
        return np.full(length, unix_time(name, times))
    if getattr(getattr(times, "dtype", None), "tz", None):  # NumPy would get an object a row.
        times = times.array if hasattr(times, "array") else times
        times = times.tz_convert(None)
    times = column(name, times)
    if len(times) != length:
        raise ValueError(f"{name} has {len(times):,} rows where {length:,} are needed")
    kind = "O" if isinstance(times, list) else times.dtype.kind
    if kind == "M":
        return (times - EPOCH) / SECOND
    if kind in "iuf" or {int, float}.issuperset(map(type, times)):
        if kind == "f" and times.itemsize < 8:
            raise ValueError(f"{name} is {times.dtype}, which rounds times to minutes: use float64")
        return np.array(times, float)
    rows = enumerate(times)
    return np.array([np.nan if x is None else unix_time(f"row {i} of {name}", x) for i, x in rows])
