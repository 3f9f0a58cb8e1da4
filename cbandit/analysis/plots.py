"""The picture behind `cbandit evaluate --plot`. Imported only when one is drawn."""

from collections.abc import Mapping
from itertools import cycle
from os import PathLike

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cbandit.analysis.estimators import Estimate
from cbandit.analysis.evaluation import Evaluation
from cbandit.analysis.personalising import Personalising
from cbandit.analysis.replaying import Replay
from cbandit.simulation.plots import COLOURS, GREY, TITLE, UPPER_BOUND, draw_legend
from cbandit.simulation.results import printable


def draw(
    evaluation: Evaluation | None,
    replays: Mapping[str, Replay],
    logged_mean: float,
    path: str | PathLike[str],
    personalising: Personalising | None = None,
) -> Figure:
    """Save panels of estimates and one of learning curves, each beside the log's own mean."""
    estimates = {}
    if evaluation is not None:
        title = f"The target, with {100 * evaluation.level:.10g}% intervals"
        estimates[title] = evaluation.estimates()
    if personalising is not None:
        title = f"Personalising, with {100 * personalising.level:.10g}% intervals"
        estimates[title] = personalising.estimates()
    panels = len(estimates) + bool(replays)
    figure = Figure(figsize=(5.5 * panels, 3.8), layout="constrained")
    axes = [figure.add_subplot(1, panels, i + 1) for i in range(panels)]
    for ax, (title, shown) in zip(axes, estimates.items(), strict=False):
        _estimates(ax, title, shown, logged_mean)
    if replays:
        _learning_curves(axes[-1], replays, logged_mean)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150)
    return figure


def _estimates(ax: Axes, title: str, estimates: dict[str, Estimate], logged_mean: float) -> None:
    for place, (value, low, high) in enumerate(estimates.values()):
        ax.plot([place, place], [low, high], "_-", color=COLOURS[0], markersize=12)
        ax.plot(place, value, "o", color=COLOURS[0])
    ax.set_xticks(range(len(estimates)), list(estimates))
    ax.set(xlim=(-0.5, len(estimates) - 0.5), ylabel="Mean reward")
    ax.set_title(title, **TITLE)
    logged = ax.axhline(logged_mean, color=GREY, **UPPER_BOUND)
    draw_legend(ax, [logged], ["as logged"], loc="best", fontsize="small")


def _learning_curves(ax: Axes, replays: Mapping[str, Replay], logged_mean: float) -> None:
    lines = []
    for run, colour in zip(replays.values(), cycle(COLOURS)):
        # The first few rounds swing across the whole range, and would flatten the rest.
        shown = run.steps >= run.rows_used / 50
        lines += ax.plot(run.steps[shown], run.reward_per_round[shown], color=colour)
    lines.append(ax.axhline(logged_mean, color=GREY, **UPPER_BOUND))
    ax.set(xlabel="Rows used", ylabel="Mean reward so far")
    ax.set_xlim(left=0)
    ax.set_title("Replay", **TITLE)
    draw_legend(ax, lines, [*map(printable, replays), "as logged"], loc="best", fontsize="small")
