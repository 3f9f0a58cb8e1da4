"""The picture behind `Report.plot`. Imported only when one is drawn."""

import math
import textwrap
from datetime import date
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from cbandit.analysis.boundaries import Floats
from cbandit.analysis.reports import wording
from cbandit.analysis.reports.columns import Arm
from cbandit.analysis.reports.findings import Findings
from cbandit.simulation.plots import COLOURS, GREY, TITLE, UPPER_BOUND, draw_legend

MOST_LIFTS = 12
MOST_POINTS = 60  # More periods than this are drawn in groups.
MOST_STRETCHES = 25
FEWEST_FOR_A_POINT = 0.02  # A mean from less than this share of a period's fair count is noise.
OTHERS = "#CCCCCC"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def draw(report: Findings, path: str | PathLike[str] | None) -> Figure:
    arms = wording.shown(report, MOST_LIFTS)
    colours = dict(zip(wording.shown(report, len(COLOURS)), COLOURS, strict=False))
    has_time = len(report._table.periods) > 1
    heading = textwrap.fill(textwrap.shorten(wording.summary(report), 400), 110)
    if report.warnings:
        heading += "\n" + textwrap.fill(
            textwrap.shorten(f"Warning: {report.warnings[0]}", 300), 110
        )
    heights = [0.9 + 0.3 * len(arms), 3.2][: 1 + has_time]
    size = 10, sum(heights) + 0.3 + 0.2 * len(heading.splitlines()) + 0.5 * has_time
    if path is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout="constrained")
    else:
        figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(heading, x=0.01, ha="left", fontsize="medium", **AS_TEXT)
    # Each row has its own margins, so that long labels on the lifts do not squeeze the curves.
    rows = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    _lifts(rows[0].add_subplot(), report, arms, colours)
    if has_time:
        _over_time(*rows[1].subplots(1, 2), report=report, colours=colours)
        names, keys = wording.short_names(colours), [*colours.values()]
        if len(report.arms) > len(colours):
            names, keys = [*names, "the other arms"], [*keys, OTHERS]
        columns = min(len(names), max(1, 120 // (max(map(len, names)) + 8)))
        lines = [Line2D([], [], color=colour, linewidth=4) for colour in keys]
        draw_legend(figure, lines, names, loc="outside lower center", ncols=columns)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    if path is not None:
        figure.savefig(path, dpi=150)
    return figure


def _lifts(ax: Axes, report: Findings, arms: list[Arm], colours: dict[Arm, str]) -> None:
    kind, estimates = wording.changes(report)
    ends = [end for arm in arms for end in estimates.get(arm, ()) if math.isfinite(end)]
    left, right = min([0, *ends]), max([0, *ends])
    margin = 0.08 * (right - left) or 1.0
    left, right = left - margin, right + margin
    for place, arm in enumerate(arms):
        value, low, high = estimates.get(arm, (0.0, 0.0, 0.0))
        if math.isnan(value):
            continue
        colour = colours.get(arm, GREY)
        ax.plot([max(low, left), min(high, right)], [place, place], color=colour, linewidth=2)
        ax.plot(value, place, "o", color=colour)
        for end, edge, arrow in (low, left, "<"), (high, right, ">"):
            if math.isinf(end):
                ax.plot(edge, place, arrow, color=colour, clip_on=False)
    ax.axvline(0, color=GREY, zorder=1, **UPPER_BOUND)
    ax.set(xlim=(left, right), ylim=(len(arms) - 0.5, -0.5))
    ax.set_yticks(range(len(arms)), wording.short_names(arms), **AS_TEXT)
    status = wording.statuses(report)
    side = ax.secondary_yaxis("right")
    side.set_ticks(range(len(arms)), [status[arm] for arm in arms], color=GREY, size="small")
    side.tick_params(length=0, pad=8)
    side.spines["right"].set_visible(False)
    if kind == "lift" or report._table.clicks:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    title = f"{kind.capitalize()} against the control, with {wording.level_of(report)} intervals"
    if len(arms) < len(report.arms):
        title += f" ({len(arms)} of {len(report.arms):,} arms)"
    ax.set_title(title, **TITLE)


def _over_time(means: Axes, shares: Axes, *, report: Findings, colours: dict[Arm, str]) -> None:
    table = report._table
    most = MOST_POINTS if table.within == "periods" else MOST_STRETCHES
    starts = np.arange(0, len(table.periods), math.ceil(len(table.periods) / most))
    rows = [table.arms.index(arm) for arm in colours]

    def grouped(values: Floats) -> Floats:
        return np.add.reduceat(values, table.starts[starts], axis=-1)

    counts, sums = grouped(table.counts[rows]), grouped(table.sums[rows])
    traffic = grouped(table.counts.sum(axis=0))
    periods = [table.periods[start] for start in starts]
    is_text = any(isinstance(period, str) for period in periods)
    x: Any = np.arange(len(periods)) if is_text else periods

    is_drawn = counts >= np.maximum(1, FEWEST_FOR_A_POINT * traffic / len(table.arms))
    curves = np.divide(sums, counts, out=np.full(counts.shape, np.nan), where=is_drawn)
    for place, (curve, colour) in enumerate(zip(curves, colours.values(), strict=True)):
        means.plot(x, curve, ".-", color=colour, linewidth=1.4, markersize=4, zorder=20 - place)
    means.set_title(f"{wording.measure(report).capitalize()} over time", **TITLE)
    if table.clicks:
        means.yaxis.set_major_formatter(PercentFormatter(1))
    means.grid(color="#E6E6E6", linewidth=0.6)

    layers = np.vstack([counts, traffic - counts.sum(axis=0)]) / traffic
    shares.stackplot(x, layers, colors=[*colours.values(), OTHERS], linewidth=0, step="mid")
    shares.set(ylim=(0, 1), xmargin=0)
    shares.yaxis.set_major_formatter(PercentFormatter(1))
    shares.set_title("Share of traffic", **TITLE)

    for ax in means, shares:
        if is_text:
            ticks = x[:: math.ceil(len(x) / 4)]
            ax.set_xticks(ticks, wording.short_names(periods[tick] for tick in ticks), **AS_TEXT)
        elif isinstance(periods[0], date):
            locator = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:
            ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            if table.within == "stretches":
                ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
            ax.set_xlabel("Row" if table.within == "stretches" and x[0] == 0 else "Period")
