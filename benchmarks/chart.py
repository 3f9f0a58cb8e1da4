"""The chart of the performance page: time per select + update, for cbandit and each peer."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, NullLocator

Panel = Mapping[str, Mapping[str, float]]  # nanoseconds, by policy and then by library

INK, FAINT = "#222222", "#d9d9d9"
STYLES = {  # colour and shape both tell libraries apart
    "cbandit": ("#0072b2", "o"),
    "pymab": ("#d55e00", "s"),
    "gittins": ("#009e73", "P"),
    "rovingbandit": ("#e69f00", "^"),
    "mabby": ("#cc79a7", "v"),
    "river": ("#555555", "D"),
    "mabwiser": ("#8c6d31", "X"),
    "xbandits": ("#7b52ab", "*"),
}
NAMES = {"EpsilonGreedy": "ε-greedy", "UCB": "UCB1", "KLUCB": "KL-UCB"}
TICKS = {1e2: "100 ns", 1e4: "10 µs", 1e6: "1 ms", 1e8: "100 ms"}


def draw(panels: Mapping[int, Panel], path: Path) -> None:
    figure = Figure(figsize=(11, 3.9), layout="constrained", facecolor="white")
    axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for ax, (n_arms, panel) in zip(axes, panels.items(), strict=True):
        draw_panel(ax, panel)
        ax.set_title(f"{n_arms:,} arms", loc="left", fontsize=11, color=INK)
    axes[0].set_ylim(len(panel) - 0.5, -0.7)
    shown = {label for panel in panels.values() for times in panel.values() for label in times}
    handles = [
        Line2D([], [], color=colour, marker=marker, linestyle="", markersize=7, label=label)
        for label, (colour, marker) in STYLES.items()
        if label in shown
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    figure.suptitle(
        "Time per select + update from Python (log scale), and the lead over the fastest peer",
        x=0.005,
        ha="left",
        fontweight="bold",
        color=INK,
    )
    figure.savefig(path, dpi=150, bbox_inches="tight", pad_inches=0.15)


def draw_panel(ax: Axes, panel: Panel) -> None:
    for row, times in enumerate(panel.values()):
        ours = times["cbandit"]
        peers = {label: times[label] for label in STYLES if label in times and label != "cbandit"}
        ax.plot(ours, row, "o", color=STYLES["cbandit"][0], markersize=9, zorder=3)
        for rank, label in enumerate(sorted(peers, key=peers.__getitem__)):
            colour, marker = STYLES[label]
            lift = (0, -0.2, 0.2)[rank % 3]  # so that near ties do not hide each other
            ax.plot(peers[label], row + lift, marker, color=colour, markersize=6, zorder=3)
        if peers:
            fastest = min(peers.values())
            ax.plot([ours, fastest], [row, row], color=STYLES["cbandit"][0], alpha=0.35, lw=2)
            lead = f"{fastest / ours:,.0f}\N{MULTIPLICATION SIGN}"
            ax.text((ours * fastest) ** 0.5, row - 0.1, lead, ha="center", color=INK, fontsize=10)
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(FixedLocator(list(TICKS)))
    ax.xaxis.set_major_formatter(lambda value, _: TICKS[value])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_yticks(range(len(panel)), [NAMES.get(name, name) for name in panel])
    ax.tick_params(length=0, labelcolor=INK)
    ax.grid(axis="x", color=FAINT, linewidth=0.7)
    ax.spines[:].set_color(FAINT)
