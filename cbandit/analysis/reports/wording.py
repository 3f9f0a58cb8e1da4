"""A report in words and as a table, for a terminal or a notebook."""

import math
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from html import escape

from cbandit.analysis.estimators import Estimate
from cbandit.analysis.reports.columns import Arm
from cbandit.analysis.reports.findings import Findings
from cbandit.analysis.reports.table import listed
from cbandit.simulation.results import printable

MOST_ROWS = 20
LONGEST_LABEL = 40
WIDTH = 100
IS_NUMERIC = (False, True, True, True, True, True, False)  # for each column of the table


def summary(report: Findings) -> str:
    leader, control = _name(report.leader), _name(report.control)
    others = [arm for arm in ranked(report) if arm != report.leader]
    running = set(report.in_the_running)
    rivals = [arm for arm in others if arm in running]
    confidence = f"with {level_of(report)} confidence"
    if report.winner is None:
        opening = f"No winner yet: {leader} leads"
    elif rivals:
        within = amount(report, report.tolerance) if report.tolerance < math.inf else "any distance"
        opening = f"{leader} is the best or within {within} of it, {confidence}"
    else:
        opening = f"{leader} wins, {confidence}"

    if report.leader != report.control:
        first = f"{opening}{_standing(report, report.leader, ', at', control)}."
    else:
        first = f"{opening}{_standing(report, others[0], f', and {_name(others[0])} is', 'it')}."
    if report.winner is not None or not rivals:
        return _capitalised(first)
    named = listed(rivals) if len(rivals) > 1 else _name(rivals[0])
    if len(rivals) > 1 and not isinstance(rivals[0], str):
        named = f"arms {named}"
    if len(rivals) > 1 and len(named) > 2 * LONGEST_LABEL:
        named = f"{len(rivals):,} others"
    second = f"{named} {'is' if len(rivals) == 1 else 'are'} still in the running"
    if len(report._strays) == len(rivals):
        second += ", with too little data to judge"
    elif report.expected_loss > 0:
        loss = f"{figures(report.expected_loss * 1000, 2)} per 1,000 {report._noun}s"
        if (mean := report.means[report.leader].value) > 0:
            share = 100 * report.expected_loss / mean
            loss = (
                f"{figures(share, 2) if share >= 0.01 else 'under 0.01'}% of its {measure(report)}"
            )
        shipped = leader if len(leader) <= LONGEST_LABEL else "the leader"
        second += f"; shipping {shipped} now has an expected loss of {loss}"
        if strays := len(report._strays):
            second += f", leaving out {strays:,} arm{'s' * (strays > 1)} with too little data"
    return f"{_capitalised(first)} {_capitalised(second)}."


def _name(arm: Arm) -> str:
    """A bare number would read as a figure."""
    return repr(arm) if isinstance(arm, str) else f"arm {arm}"


def _capitalised(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]


def _standing(report: Findings, arm: Arm, opening: str, control: str) -> str:
    """Such as ", at 12% above 'old' (+3% to +22%)"."""
    estimate, write = report.lift[arm], percent
    if math.isnan(estimate.value):
        estimate, write = report.difference[arm], partial(amount, report)
    if math.isnan(estimate.value) or estimate.value == 0:
        return ""
    side = "above" if estimate.value > 0 else "below"
    return f"{opening} {write(abs(estimate.value))} {side} {control} ({_range(estimate, write)})"


def level_of(report: Findings) -> str:
    return f"{100 * report.level:.10g}%"


def measure(report: Findings) -> str:
    return "rate" if report._table.clicks else "mean"


def figures(number: float, digits: int = 3) -> str:
    """With this many significant digits, and without an exponent unless it is extreme."""
    if number == 0 or not 1e-7 <= abs(number) < 1e15:
        return f"{number + 0.0:.{digits}g}"
    return f"{number:,.{max(0, digits - 1 - math.floor(math.log10(abs(number))))}f}"


def percent(share: float) -> str:
    if abs(share) >= 1:
        return f"{share:,.0%}"
    return f"{share:.1%}" if abs(share) >= 0.001 or share == 0 else f"{figures(100 * share, 2)}%"


def amount(report: Findings, difference: float) -> str:
    """A difference between two means. One between rates is in percentage points."""
    return f"{figures(100 * difference)} points" if report._table.clicks else figures(difference)


def _signed(number: float, write: Callable[[float], str]) -> str:
    return f"{'+' if number > 0 else ''}{write(number)}"


def _range(estimate: Estimate, write: Callable[[float], str]) -> str:
    low, high = (_signed(end, write) if math.isfinite(end) else "" for end in estimate[1:])
    if low and high:
        return f"{low} to {high}"
    says_nothing = not low or (write is percent and estimate.low <= -1)
    return "too early to say" if says_nothing else f"{low} or more"


def statuses(report: Findings) -> dict[Arm, str]:
    found = dict.fromkeys(report.arms, "in the running")
    found |= dict.fromkeys(report.ruled_out, "ruled out")
    return found | {report.leader: "leader" if report.winner is None else "winner"}


def ranked(report: Findings) -> list[Arm]:
    """The leader, the rest in the running, and those ruled out, each from best to worst."""
    out, sign = set(report.ruled_out), 1 if report.lower_is_better else -1

    def place(arm: Arm) -> tuple[bool, bool, float]:
        difference = report.difference[arm].value if arm != report.control else 0.0
        shortfall = math.inf if math.isnan(difference) else sign * difference
        return arm != report.leader, arm in out, shortfall

    return sorted(report.arms, key=place)


def shown(report: Findings, most: int) -> list[Arm]:
    """The best arms, and the control."""
    arms = ranked(report)[:most]
    return arms if report.control in arms else [*arms[:-1], report.control]


def short_names(labels: Iterable[Arm]) -> list[str]:
    """Long labels lose their middle, but never so much of it that two look alike."""
    names, half = [*map(printable, labels)], LONGEST_LABEL // 2
    while True:
        cut = [x if len(x) <= 2 * half else f"{x[: half - 1]}...{x[2 - half :]}" for x in names]
        if len(set(cut)) == len(set(names)):
            return cut
        half += half // 2


def changes(report: Findings) -> tuple[str, dict[Arm, Estimate]]:
    """The lifts, or the differences where the control's mean gives no scale."""
    if all(math.isnan(lift.value) for lift in report.lift.values()):
        return "difference", report.difference
    return "lift", report.lift


def _rows(report: Findings) -> list[tuple[str, ...]]:
    kind, estimates = changes(report)
    write = percent if kind == "lift" else partial(amount, report)
    total, status = sum(report.counts.values()), statuses(report)
    interval = f"{level_of(report)} interval"
    rows: list[tuple[str, ...]] = [
        ("arm", f"{report._noun}s", "traffic", measure(report), kind, interval, "status")
    ]
    arms = shown(report, MOST_ROWS)
    for arm, name in zip(arms, short_names(arms), strict=True):
        if arm == report.control:
            change = "control", ""
        elif math.isnan(estimates[arm].value):
            change = "unknown", ""
        else:
            change = _signed(estimates[arm].value, write), _range(estimates[arm], write)
        count, value = report.counts[arm], report.means[arm].value
        mean = f"{figures(100 * value)}%" if report._table.clicks else figures(value, 4)
        rows.append((name, f"{count:,}", percent(count / total), mean, *change, status[arm]))
    return rows


def _footnotes(report: Findings) -> list[str]:
    notes, table = [], report._table
    if len(report.arms) > MOST_ROWS:
        notes.append(
            f"These are {MOST_ROWS} of {len(report.arms):,} arms, of which "
            f"{len(report.ruled_out):,} are ruled out."
        )
    if _is_uneven(report):
        verb = "saved" if report.lower_is_better else "earned"
        notes.append(
            f"Against an even split, the allocation {verb} {_signed(report.gain.value, figures)} "
            f"in all ({_range(report.gain, figures)})."
        )
    if len(table.periods) > 1:
        within = "periods" if table.within == "periods" else "stretches of time"
        notes.append(f"Arms are compared within {len(table.periods):,} {within}.")
    if reversed_arms := _reversed(report):
        notes.append(
            f"For {listed(reversed_arms)}, the overall {measure(report)} and the "
            f"{changes(report)[0]} point opposite ways, because the arms got their traffic at "
            f"different times. Trust the {changes(report)[0]}, which compares like with like."
        )
    if report.lower_is_better:
        notes.append("Lower is better.")
    if report.one_look:
        return [*notes, "This holds for one look, at a size that was fixed beforehand."]
    return [*notes, "This holds however often you look."]


def _reversed(report: Findings) -> list[Arm]:
    """The arms shown whose mean and lift put them on opposite sides of the control."""
    base = report.means[report.control].value
    arms = (arm for arm in shown(report, MOST_ROWS) if arm != report.control)
    return [
        arm
        for arm in arms
        if not math.isclose(mean := report.means[arm].value, base)
        and (mean - base) * report.difference[arm].value < 0
    ]


def _is_uneven(report: Findings) -> bool:
    """Chance unevenness earns a little too, which is not worth a sentence."""
    return max(report.counts.values()) > 1.1 * min(report.counts.values())


def _width(text: str) -> int:
    """In a terminal's columns: East Asian characters take two, and accents none."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def as_text(report: Findings) -> str:
    rows = _rows(report)
    widths = [max(map(_width, cells)) for cells in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = []
        for cell, width, is_numeric in zip(row, widths, IS_NUMERIC, strict=True):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if is_numeric else cell + padding)
        lines.append("  ".join(cells).rstrip())
    fill = partial(textwrap.fill, width=WIDTH, break_on_hyphens=False, break_long_words=False)
    warnings = [fill(f"Warning: {warning}") for warning in report.warnings]
    parts = fill(summary(report)), *warnings, "\n".join(lines), fill(" ".join(_footnotes(report)))
    return "\n\n".join(parts)


def as_html(report: Findings) -> str:
    def cells(tag: str, row: tuple[str, ...]) -> str:
        sides = ("right" if is_numeric else "left" for is_numeric in IS_NUMERIC)
        return "".join(
            f'<{tag} style="text-align:{side};padding:0.2em 0.7em">{_literal(cell)}</{tag}>'
            for cell, side in zip(row, sides, strict=True)
        )

    header, *rows = _rows(report)
    warning = '<p style="border-left:4px solid #D55E00;padding-left:0.6em">Warning: {}</p>'
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{_literal(summary(report))}</strong></p>"
        + "".join(warning.format(_literal(text)) for text in report.warnings)
        + f"<table><thead><tr>{cells('th', header)}</tr></thead><tbody>"
        + "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
        + f"</tbody></table><p><small>{_literal(' '.join(_footnotes(report)))}</small></p></div>"
    )


def _literal(text: str) -> str:
    """Notebooks typeset what lies between two dollar signs, unless an element parts them."""
    return escape(text).replace("$", "<span>$</span>")
