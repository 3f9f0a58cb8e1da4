"""The pictures behind `Result.plot` and `Comparison.plot`. Imported only when one is drawn."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from os import PathLike
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from cbandit.simulation.guarantees import lai_robbins_constant, own_bound
from cbandit.simulation.measurements import Measurements

# Okabe and Ito's colours, which colour-blind readers can tell apart, without the faint yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", (0, (5, 1, 1, 1)), (0, (8, 2)))  # for when the colours run out
GREY = "#555555"
UPPER_BOUND: dict[str, Any] = {"linestyle": (0, (4, 2)), "linewidth": 1.0}
LOWER_BOUND: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1.3}
TITLE: dict[str, Any] = {"loc": "left", "fontsize": "medium", "fontweight": "bold"}
PANEL_INCHES = (4.3, 3.3)


class Series(NamedTuple):
    result: Measurements
    style: dict[str, Any]


def draw(
    results: Iterable[Measurements],
    names: list[str],
    caption: str,
    panels: Sequence[str],
    path: str | PathLike[str] | None,
    ax: Axes | None,
) -> Figure:
    styles = cycle({"color": colour, "linestyle": dash} for dash in DASHES for colour in COLOURS)
    series = [Series(result, next(styles)) for result in results]
    handles = [Line2D([], [], linewidth=2, **style) for _, style in series]
    if ax is None:
        figure, axes = _new_figure(len(panels), use_pyplot=path is None)
        figure.suptitle(caption, fontsize="medium", color=GREY, wrap=True)
        # An inch holds about 12 characters, and a legend entry's sample line is as wide as 8.
        per_row = int(figure.get_figwidth() * 12 / (max(map(len, names)) + 8))
        rows = math.ceil(len(names) / max(1, per_row))
        figure.set_figheight(figure.get_figheight() + 0.22 * rows)
        columns = math.ceil(len(names) / rows)
        draw_legend(figure, handles, names, loc="outside lower center", ncols=columns)
    else:
        figure, axes = cast(Figure, ax.figure), [ax]
    for panel, panel_axes in zip(panels, axes, strict=True):
        guides = PANELS[panel](panel_axes, series)
        labels = [str(guide.get_label()) for guide in guides]
        if ax is not None:
            guides, labels = handles + guides, names + labels
        if guides:
            draw_legend(panel_axes, guides, labels, loc="best", fontsize="small")
    if path is not None:
        figure.savefig(path, dpi=150)
    return figure


def _new_figure(panels: int, use_pyplot: bool) -> tuple[Figure, list[Axes]]:
    rows = 1 if panels <= 3 else max(2, math.ceil(panels / 4))
    columns = math.ceil(panels / rows)
    width, height = (6.0, 4.0) if panels == 1 else PANEL_INCHES
    layout = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08)
    options: dict[str, Any] = {"figsize": (width * columns, height * rows), "layout": layout}
    if use_pyplot:
        from matplotlib import pyplot

        figure = pyplot.figure(**options)
    else:
        figure = Figure(**options)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]


def draw_legend(owner: Figure | Axes, lines: list[Line2D], names: list[str], **style: Any) -> None:
    # Names are set afterwards: Matplotlib drops one with a leading underscore, and typesets $...$.
    legend = owner.legend(lines, ["name"] * len(lines), edgecolor="none", framealpha=0.85, **style)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False, usetex=False)


def _abbreviate(value: float, _position: int | None = None) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _curves(
    ax: Axes, series: list[Series], curve: str, title: str, label: str, log: str = ""
) -> None:
    """One line per policy, on axes that are logarithmic along those named in `log`."""
    for result, style in series:
        values = getattr(result, curve)
        if curve == "expected_reward":  # Each value holds for the rounds since the step before.
            stairs = np.r_[0, result.steps], np.r_[values[0], values]
            ax.plot(*stairs, drawstyle="steps-pre", linewidth=1.6, **style)
        else:
            ax.plot(result.steps, values, linewidth=1.6, **style)
        if curve == "regret" and result.runs > 1:
            margin = 2 * result.regret_stderr
            band = {"color": style["color"], "alpha": 0.18, "linewidth": 0}
            ax.fill_between(result.steps, values - margin, values + margin, **band)
    if "x" in log:
        ax.set_xscale("log")
    if "y" in log:
        ax.set_yscale("log")
    horizon = max(2, *(result.horizon for result, _ in series))
    # A long run's log axis starts at 10, since the first nine rounds would fill a whole decade.
    first = 10 if horizon >= 1000 else 1
    ax.set_xlim(first if "x" in log else 0, horizon)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(FuncFormatter(_abbreviate))
        axis.set_minor_formatter(NullFormatter())
    ax.set_title(title, **TITLE)
    ax.set(xlabel="Rounds", ylabel=label, axisbelow=True)
    ax.grid(color="#E6E6E6", linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)


def _start_at_zero(ax: Axes) -> None:
    if ax.dataLim.ymin >= -0.02 * ax.dataLim.ymax:
        ax.set_ylim(bottom=0)


def _regret(ax: Axes, series: list[Series]) -> list[Line2D]:
    title = "Regret, ± 2 standard errors" if series[0].result.runs > 1 else "Regret"
    _curves(ax, series, "regret", title, "Pseudo-regret")
    _start_at_zero(ax)
    return []


def _log_regret(ax: Axes, series: list[Series]) -> list[Line2D]:
    _curves(ax, series, "regret", "Regret over log rounds", "Pseudo-regret", log="x")
    result = series[0].result
    top = ax.get_ylim()[1]
    guides: list[Line2D] = []
    if constant := lai_robbins_constant(result):
        label = f"Lai-Robbins slope, {float(f'{constant:.3g}'):,g} ln t"
        guides = ax.plot(
            result.steps, constant * np.log(result.steps), color=GREY, label=label, **LOWER_BOUND
        )
        # With many close arms the line is so steep that showing all of it flattens the curves.
        if ax.get_ylim()[1] > 4 * top:
            ax.set_ylim(0, top)
            guides[0].set_label(f"{label} (off the scale)")
    _start_at_zero(ax)
    return guides


def _bounds(ax: Axes, series: list[Series]) -> list[Line2D]:
    # Bounds lie orders of magnitude above the regret, which only a log axis can show.
    final = [result.regret[-1] for result, _ in series]
    log = "xy" if min(final) > 0 else "x"
    _curves(ax, series, "regret", "Regret and proven bounds", "Pseudo-regret", log)
    guides = {}
    for result, style in series:
        if bound := own_bound(result):
            label, dashes = ("upper", UPPER_BOUND) if bound.upper else ("lower", LOWER_BOUND)
            ax.plot(result.steps, bound.regret, color=style["color"], **dashes)
            guides[label] = Line2D([], [], color=GREY, label=f"policy's {label} bound", **dashes)
    if not guides:
        ax.set_title("Regret (no proven bound applies)", **TITLE)
    if "y" in log:
        ax.set_ylim(max(ax.dataLim.minposy, min(final) / 1e3), 1.5 * ax.dataLim.ymax)
    return list(guides.values())


def _reward(ax: Axes, series: list[Series]) -> list[Line2D]:
    _curves(ax, series, "reward_per_round", "Reward per round", "Mean reward so far")
    _mark_means(ax, series, "reward_per_round")
    return []


def _expected_reward(ax: Axes, series: list[Series]) -> list[Line2D]:
    _curves(ax, series, "expected_reward", "Expected reward in each round", "Expected reward")
    _mark_means(ax, series, "expected_reward")
    return []


def _mark_means(ax: Axes, series: list[Series], curve: str) -> None:
    first = series[0].result
    means = first._worth(first.environment)
    if first.best_per_round is not None:
        levels = {"best by\ncontext": first.best_per_round[-1]}
        spread = np.ptp([*levels.values(), *(getattr(result, curve)[-1] for result, _ in series)])
    elif means is None:
        return
    elif spread := np.ptp(means):
        levels = {"best arm": means.max(), "average arm": means.mean(), "lowest arm": means.min()}
    else:
        levels = {"every arm": means.max()}
    if spread:
        # The y axis covers the means and the curves' last values, but not their noisy start.
        shown = [*levels.values(), *(getattr(result, curve)[-1] for result, _ in series)]
        ax.set_ylim(min(shown) - 0.1 * spread, max(shown) + 0.1 * spread)
    for level in levels.values():
        ax.axhline(level, color=GREY, zorder=1, **UPPER_BOUND)
    margin = ax.secondary_yaxis("right")
    margin.set_ticks(list(levels.values()), list(levels), color=GREY, size="small")
    margin.tick_params(length=0)
    margin.spines["right"].set_visible(False)


def _min_pulls(ax: Axes, series: list[Series]) -> list[Line2D]:
    title = "GLIE 1: is every arm still tried?"
    _curves(ax, series, "min_pulls", title, "Pulls of the least-pulled arm", log="x")
    if max(result.min_pulls[-1] for result, _ in series) > 10:
        ax.set_yscale("symlog", linthresh=1, linscale=0.4)  # logarithmic, with room for 0
        ax.yaxis.set_major_formatter(FuncFormatter(_abbreviate))
        ax.autoscale(axis="y")
    else:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(0, max(1.05, ax.get_ylim()[1]))
    return []


def _greedy_share(ax: Axes, series: list[Series]) -> list[Line2D]:
    title = "GLIE 2: does play become greedy?"
    if any(np.isnan(result.greedy_share[-1]) for result, _ in series):
        title = "GLIE 2, for context-free policies"
    _curves(ax, series, "greedy_share", title, "Greedy rounds so far", log="x")
    bottom = max(0.0, min(0.9, ax.get_ylim()[0]))
    ax.set_ylim(bottom, 1 + 0.03 * (1 - bottom))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return []


# Each draws its panel, and returns the guide lines that need a legend entry.
PANELS: dict[str, Callable[[Axes, list[Series]], list[Line2D]]] = {
    "regret": _regret,
    "log_regret": _log_regret,
    "bounds": _bounds,
    "reward": _reward,
    "expected_reward": _expected_reward,
    "min_pulls": _min_pulls,
    "greedy_share": _greedy_share,
}
