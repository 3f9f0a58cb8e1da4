"""A column of periods: dates and times in the usual spellings, numbers, or names."""

import re
from datetime import datetime
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbandit.cli.tables.rows import blank_rows
from cbandit.cli.tables.table import Cells, Dialect, Table, folded

HOUR, DAY = 3600, 86_400
UNITS = [("minute", "m", 60), ("hour", "h", HOUR), ("day", "D", DAY)]
BLOCK = 1 << 14
EPOCH = datetime(1970, 1, 1)
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
# The starts of the months' names in English, German, French, Spanish, Italian, Portuguese, Dutch.
MONTHS = [
    "jan|jän|ene|gen", "feb|f[eé]v", "m[aä]r|mrz|mrt", "a[pvb]r", "ma[yig]|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[cktu]t", "nov", "d[eé][cz]|dic",
]  # fmt: skip
CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?"
    r"(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?$"
)
DATE_AND_TIME = re.compile(r"(\S+) (\d\d?:.*)")
FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th|er)\b|\b(of|de)\b")
SPREADSHEET_DAYS, SPREADSHEET_1970 = (36_526, 73_051), 25_569  # the years 2000 to 2099
UNIX_SECONDS = (946_684_800, 4_102_444_800)


def read_periods(table: Table, column: str, dialect: Dialect, fewest: int) -> NDArray[Any]:
    """Dates or times as datetime64, or else numbers, or else names."""
    cells = table.times[column]
    spelt = cells.rows([True] * len(cells.spellings))
    table.refuse_empty(column, blank_rows(cells))
    if cells.spellings and spelt.all():
        try:
            numbers = np.array(cells.spellings, float)
        except ValueError:
            pass
        else:
            if (seconds := _numbered_times(numbers)) is None:
                whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
                return (numbers.astype(np.int64) if whole else numbers)[cells.codes]
            return _grouped(table, column, seconds[cells.codes], fewest)
    readings = {
        order: _all_seconds(cells.spellings, order)
        for order in ([dialect.dates] if dialect.dates else [DAY_FIRST, MONTH_FIRST])
    }
    if spelt.all() and all(np.isnan(seconds).all() for seconds in readings.values()):
        by_row: NDArray[np.object_] = np.array(cells.spellings, object)[cells.codes]
        return by_row
    return _grouped(table, column, cells.filled(_choose(table, column, cells, readings)), fewest)


def _numbered_times(numbers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Seconds, if the numbers are all spreadsheet days, Unix times or dates such as 20260301."""
    low, high = numbers.min(), numbers.max()
    if SPREADSHEET_DAYS[0] <= low and high < SPREADSHEET_DAYS[1]:
        return np.round((numbers - SPREADSHEET_1970) * DAY)
    for per_second in 1, 1e3, 1e6, 1e9:
        if UNIX_SECONDS[0] <= low / per_second and high / per_second < UNIX_SECONDS[1]:
            return np.floor(numbers / per_second)
    if low >= 19_000_101 and high < 21_000_101:
        dates = [f"{n // 10_000:.0f}-{n // 100 % 100:.0f}-{n % 100:.0f}" for n in numbers.tolist()]
        seconds = np.array([_seconds(date, DAY_FIRST) for date in dates])
        return None if np.isnan(seconds).any() else seconds
    return None


def _all_seconds(cells: list[str], order: str) -> list[float]:
    """Timestamps seldom recur but their dates and times of day do, so each is read only once."""
    read = cache(partial(_seconds, order=order))
    return [
        read(parts[1]) + read(f"1970-01-01 {parts[2]}")
        if (parts := DATE_AND_TIME.fullmatch(cell))
        else read(cell)
        for cell in cells
    ]


def _seconds(cell: str, order: str) -> float:
    """Since 1970, or NaN if the cell is no date when its day and month are in this order."""
    text, seconds = folded(cell), 0
    if clock := CLOCK.search(text):
        hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups("0")
        if int(hour) > 24 or int(minute) > 59:
            return np.nan
        hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "p")
        zone = (HOUR * int(zone_hours) + 60 * int(zone_minutes)) * (-1 if sign == "-" else 1)
        text, seconds = text[: clock.start()], HOUR * hours + 60 * int(minute) + int(second) - zone
    parts = re.findall(r"\d+|[^\W\d年月日년월일]+", FILLER.sub(" ", text))
    numbers = [part for part in parts if part.isdecimal()]
    if len(parts) != 3 or len(numbers) < 2:
        return np.nan
    if len(numbers) == 2:
        (word,) = set(parts) - set(numbers)
        month = str(next((i for i, start in enumerate(MONTHS, 1) if re.match(start, word)), 0))
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    else:
        day, month, year = numbers
        if order == MONTH_FIRST:
            day, month = month, day
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return np.nan
    try:
        date = datetime(int(year) + 2000 * (len(year) == 2), int(month), int(day))
    except ValueError:
        return np.nan
    return (date - EPOCH).total_seconds() + seconds


def _choose(
    table: Table, column: str, cells: Cells, readings: dict[str, list[float]]
) -> list[float]:
    """The reading, day first or month first, that the whole column supports."""
    valid = {order: times for order, times in readings.items() if not np.isnan(times).any()}
    if not valid:
        order = min(readings, key=lambda order: int(np.isnan(readings[order]).sum()))
        cell = cells.spellings[int(np.isnan(readings[order]).argmax())]
        raise ValueError(
            f"{table.where(cells.first_row(cell))}: {column} is {cell[:40]!r}, which is not a date "
            "as the other rows write them"
        )
    if len(valid) == 1 or valid[DAY_FIRST] == valid[MONTH_FIRST]:
        return next(iter(valid.values()))
    cell = next(c for c, a, b in zip(cells.spellings, *valid.values(), strict=True) if a != b)
    if re.match(r"\d+\.", cell):  # No country puts the month first and points between.
        return valid[DAY_FIRST]
    # The order matters only if it changes which period follows which. Otherwise, or if the periods
    # run day after day in just one order, the reading with the shorter span is taken.
    plain = np.unique(cells.values[cells.codes < 0])
    times = {order: np.concatenate([seconds, plain]) for order, seconds in valid.items()}
    spans = {order: np.ptp(seconds // DAY) for order, seconds in times.items()}
    order = min(spans, key=spans.__getitem__)
    is_daily = [spans[o] < np.unique(seconds // DAY).size for o, seconds in times.items()]
    same_order = np.array_equal(times[DAY_FIRST].argsort(), times[MONTH_FIRST].argsort())
    if sum(is_daily) != 1 and not same_order:
        raise ValueError(
            f"{table.where(cells.first_row(cell))}: {column} is {cell!r}, and no date says whether "
            "the day or the month is first; give --dates day-first or --dates month-first"
        )
    table.notices.append(
        f"{table.path}: {column} {cell!r} is read {order}; if that is wrong, give --dates"
    )
    return valid[order]


def _grouped(table: Table, column: str, seconds: NDArray[np.float64], fewest: int) -> NDArray[Any]:
    """Times of day go into minutes, hours or days: the shortest that average `fewest` rows."""
    # The times are converted in place, a block at a time, so that no second copy is made.
    whole, are_dates = seconds.view(np.int64), True
    for start in range(0, whole.size, BLOCK):
        block = seconds[start : start + BLOCK].astype(np.int64)
        are_dates = are_dates and np.array_equal(block // DAY * DAY, block)
        whole[start : start + BLOCK] = block
    if are_dates:
        whole //= DAY
        return whole.view("datetime64[D]")
    if not fewest:
        return whole.view("datetime64[s]")
    longest = max(1, whole.size // fewest)  # in periods
    name, code, length = next((u for u in UNITS[:-1] if _fits(whole, u[2], longest)), UNITS[-1])
    table.notices.append(f"{table.path}: the times in {column} are grouped by {name}")
    whole //= length
    return whole.view(f"datetime64[{code}]")


def _fits(seconds: NDArray[np.int64], length: int, most: int) -> bool:
    """Whether at most `most` periods of this length have rows. A stray time adds only one."""
    occupied: set[int] = set()
    for start in range(0, seconds.size, BLOCK):
        block = seconds[start : start + BLOCK] // length
        occupied.update(np.unique(block[np.diff(block, prepend=block[0] - 1) != 0]).tolist())
        if len(occupied) > most:
            return False
    return True
