"""Rows that are not data, and labels that are spelt in several ways."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbandit.cli.tables.numbers import is_blank, reading
from cbandit.cli.tables.table import SUMMARY, Cells, Labels, Table, column_key, folded

MOST_NOTICES = 3  # for one column
EVERYTHING = re.compile(r"(all|total|overall|combined|both)\b.*|", re.IGNORECASE)


def empty_rows(text: Labels) -> NDArray[np.bool_]:
    return np.equal(text.codes, text.names.index("") if "" in text.names else -1)


def blank_rows(cells: Cells) -> NDArray[np.bool_]:
    if not cells.spellings:
        return np.isnan(cells.values)
    spelt = cells.rows([True] * len(cells.spellings))
    return cells.rows([*map(is_blank, cells.spellings)]) | (~spelt & np.isnan(cells.values))


def skip_summaries(table: Table, labels: Sequence[str], of_totals: bool) -> None:
    """Skip rows that are named as totals.

    Where each row is a visitor, Total or Average may be a name like any other. It is taken for one
    if it also stands in the middle of the file, in rows that lack no label.
    """
    size, named = len(table), list(table.summaries.items())
    certain = np.zeros(size, bool)
    for column in labels:
        text = table.labels[column]
        for code, name in enumerate(text.names):
            if name.endswith((" Total", " total")) and name[:-6] in text.names:
                certain |= (text.codes == code) & of_totals  # A pivot table's subtotal.
            elif SUMMARY.fullmatch(name):
                named.append((name, np.flatnonzero(text.codes == code)))
    for cells in table.times.values():
        certain |= cells.rows([bool(SUMMARY.fullmatch(c.split(" ")[-1])) for c in cells.spellings])
    if named:
        ordinary, unlabelled = np.ones(size, bool), np.zeros(size, bool)
        for name, rows in named:
            ordinary[rows] &= bool(labels) and not SUMMARY.fullmatch(name)
        for column in labels:
            unlabelled |= empty_rows(table.labels[column])
        last = size - 1 - int(np.argmax(ordinary[::-1]))
        for name, rows in named:
            is_name = ((rows > 0) & (rows <= last) & ~unlabelled[rows]).any()
            if not SUMMARY.fullmatch(name):
                certain[rows] |= unlabelled[rows] if labels else rows > last
            elif of_totals or not is_name or folded(name).startswith(("sub", "grand")):
                certain[rows] = True
            else:
                certain[rows] |= unlabelled[rows]
    table.summaries = {}
    table.skip(certain, "a row named as a total or an average")


def skip_headers(table: Table, labels: Sequence[str]) -> None:
    """Skip the header where it recurs, as in files joined end to end, and rows of units."""
    if not table.cells or not all(cells.spellings for cells in table.cells.values()):
        return
    repeats = [
        cells.rows([column_key(cell) == column_key(name) for cell in cells.spellings])
        for name, cells in table.cells.items()
    ]
    table.skip(np.logical_and.reduce(repeats), "a repeat of the header")
    if labels:
        blanks = [*map(blank_rows, table.cells.values())]
        for text in (table.labels[column] for column in labels):
            blanks.append(np.array([name in ("", "-") for name in text.names])[text.codes])
        table.skip(np.logical_and.reduce(blanks), "a row with neither a name nor a number")
    tops = [
        cells.spellings[cells.codes[0]] if cells.spellings and cells.codes[0] >= 0 else "0"
        for cells in table.cells.values()
    ]
    has_label = any(_is_arm(table.labels[column]) for column in labels)
    has_number = any(reading(cell) or re.search(r"\d|^inf", cell) for cell in tops)
    if not (has_label or has_number or all(map(is_blank, tops))) and len(table) > 1:
        table.skip(np.arange(len(table)) == 0, "a row of units")


def _is_arm(text: Labels) -> bool:
    """Whether the first row's label could be more than a unit."""
    return not re.fullmatch(r"|-|[(\[].*[)\]]", text.names[text.codes[0]])


def skip_idle(table: Table, successes: str, trials: str) -> None:
    """Skip the rows that have neither trials nor successes."""
    idle = _is_nothing(table.cells[trials]) & _is_nothing(table.cells[successes])
    table.skip(idle, f"a row with no {trials}")


def _is_nothing(cells: Cells) -> NDArray[np.bool_]:
    zeros = [bool((read := reading(cell)) and read.point == 0) for cell in cells.spellings]
    return blank_rows(cells) | cells.rows(zeros) | np.equal(cells.values, 0)


def skip_subtotals(
    table: Table, columns: Sequence[str], label: str | None, period: str | None
) -> None:
    """Skip rows that say Total or All in some column, if they add up to the rows that do not.

    The sums are compared for each arm in each period, for each arm, for each period, and in all.
    """
    for column in list(table.subtotals):
        named = table.subtotals[column]
        arms = periods = nothing = np.zeros(len(table), np.int64)
        if label:
            arms = table.labels[label].codes.astype(np.int64)
        if period:
            cells = table.times[period]
            periods = np.unique(cells.values, return_inverse=True)[1]
            if cells.spellings:
                periods = np.where(cells.codes < 0, periods, len(table) + cells.codes)
        found = np.zeros(len(table), bool)
        for keys in arms * (periods.max() + 1) + periods, arms, periods, nothing:
            groups = np.unique(keys, return_inverse=True)[1]
            left, parts = named & ~found, np.bincount(groups, ~named)
            adds_up = parts > 0
            for name in columns:
                figures = table.numbers[name]
                sums = np.bincount(groups, figures * left), np.bincount(groups, figures * ~named)
                adds_up &= np.isclose(*sums, rtol=1e-9, atol=0)
            # An arm named All that merely ties with one other arm is no total.
            if (parts[adds_up] > 1).any() or np.isin(arms[left], arms[~named]).all():
                found |= left & adds_up[groups]
        if (left := named & ~found).any() and not named.all():
            table.notices.append(
                f"{table.where(int(left.argmax()))}: {column} reads like a total, but the row is "
                "not the sum of others, so it is counted; if it is a total, delete it"
            )
        table.skip(found, f"the sum of the other rows, a subtotal over {column}")


def skip_unnamed_total(table: Table, columns: Sequence[str], label: str | None) -> None:
    """Find a first or last row that is the sum of the others, whatever its name."""
    if len(table) < 3 or not columns:
        return
    for row in (len(table) - 1, 0):
        figures = [table.numbers[name] for name in columns]
        # Such a row holds half of each column's sum, and that sum is not all from one other row.
        if not all(np.isclose(2 * f[row], np.nansum(f), rtol=1e-9, atol=0) for f in figures):
            continue
        if not any(np.count_nonzero(f[~np.isnan(f)]) > 2 for f in figures):
            continue
        text = table.labels[label] if label else None
        if text and not EVERYTHING.fullmatch(text.names[text.codes[row]]):
            if len(columns) < 2 or np.count_nonzero(text.codes == text.codes[row]) > 1:
                continue
            raise ValueError(
                f"{table.where(row)}: {' and '.join(columns)} are the totals of the other rows; "
                "name the row Total, or if it is an arm, move it to the middle of the table"
            )
        table.skip(np.arange(len(table)) == row, "the sum of the other rows")
        return


def _is_plain(name: str) -> bool:
    return name.casefold() == folded(name) and not name.isupper()


def merge_spellings(table: Table, column: str, is_arm: bool) -> None:
    """Give names that differ only in case, Unicode form or a final .0 their commonest spelling."""
    text = table.labels[column]
    together = " ".join(text.names) + " "
    if folded(together) + " " == together and not (is_arm and "." in together):
        return
    groups: dict[str, list[int]] = {}
    for code, name in enumerate(text.names):
        key = name.lower() if name.isascii() and "\0" not in name else folded(name)
        if is_arm and key.endswith(".0") and key[:-2].isdigit():
            key = key[:-2]
        groups.setdefault(key, []).append(code)
    notices = [
        f"{table.path}: {column} has both {text.names[groups[key[:-1]][0]]!r} and "
        f"{text.names[codes[0]]!r}, which are kept apart"
        for key, codes in groups.items()
        if is_arm and key.endswith(".") and key[:-1] in groups
    ]
    if len(groups) < len(text.names):
        names, rows = list(text.names), np.bincount(text.codes)
        for codes in groups.values():
            if len(codes) > 1:
                usual = max((rows[c], _is_plain(text.names[c]), -c, text.names[c]) for c in codes)[
                    -1
                ]
                others = [repr(names[code]) for code in codes if names[code] != usual]
                notices.append(
                    f"{table.path}: {column} {' and '.join(others)} taken as {usual!r}; "
                    "--match-case keeps them apart"
                )
                for code in codes:
                    names[code] = usual
        table.labels[column] = Labels.merged(names, text.codes)
    table.notices += notices[:MOST_NOTICES]
    if len(notices) > MOST_NOTICES:
        table.notices.append(
            f"{table.path}: {column} has {len(notices) - MOST_NOTICES:,} more of these"
        )
