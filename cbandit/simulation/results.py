"""What `simulate` and `compare` return."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cbandit.simulation.measurements import Measurements

if TYPE_CHECKING:
    from os import PathLike

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CURVES = (
    "steps",
    "regret",
    "regret_stderr",
    "reward_per_round",
    "expected_reward",
    "min_pulls",
    "greedy_share",
)
PER_RUN = ("final_regret", "realized_regret", "pulls")
PANELS = (
    "regret",
    "log_regret",
    "bounds",
    "reward",
    "expected_reward",
    "min_pulls",
    "greedy_share",
)
HEADER = ("policy", "regret", "std err", "median", "95th pct", "reward/round")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Measurements):
    """How one policy did over many runs.

    Averaged over runs, after each number of rounds in `steps`:
        regret            pseudo-regret so far
        regret_stderr     its standard error; NaN for a single run
        reward_per_round  reward so far, divided by the rounds
        expected_reward   a round's expected reward, over the rounds since the step before
        min_pulls         pulls of the least-pulled arm
        greedy_share      share of rounds so far that played a best sample mean

    At the horizon, for each run:
        final_regret      pseudo-regret
        realized_regret   the best arm's total reward in hindsight, less the total received
        pulls             runs by arms, in the order of `arms`
    """

    def plot(
        self, *panels: str, path: str | PathLike[str] | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw this result alone. See `Comparison.plot`."""
        return self._as_comparison().plot(*panels, path=path, ax=ax)

    def to_dict(self, per_run: bool = True) -> dict[str, Any]:
        """Plain values for `json.dumps`, NaN as None. `per_run=False` keeps only the averages."""
        return {
            "policy": type(self.policy).__name__,
            "settings": _plain(self.policy.settings),
            "arms": _plain(self.arms),
            "horizon": self.horizon,
            "runs": self.runs,
            "seed": self.seed,
            "delay": self.delay,
            "batch_size": self.batch_size,
            "mean_regret": _plain(self.regret[-1]),
            "mean_regret_stderr": _plain(self.regret_stderr[-1]),
            "mean_pulls": _plain(self.pulls.mean(axis=0)),
        } | {name: _plain(getattr(self, name)) for name in CURVES + (PER_RUN if per_run else ())}

    def __repr__(self) -> str:
        return repr(self._as_comparison())

    def _as_comparison(self) -> Comparison:
        return Comparison({type(self.policy).__name__: self})


class Comparison(Mapping[str, Result]):
    """Results by name, from the same environment and random numbers. Prints as a table."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        if not results:
            raise ValueError("there is nothing to compare: give at least one policy")
        self._results = dict(results)

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def plot(
        self, *panels: str, path: str | PathLike[str] | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw the named panels, or all seven, and return the Matplotlib figure.

            regret           pseudo-regret, in a confidence band of two standard errors each way
            log_regret       the same over log rounds, beside the Lai-Robbins slope
            bounds           the same on log-log axes, beside each policy's own bound
            reward           mean reward so far, between the lowest, average and best mean
            expected_reward  the expected reward in round t, between the same
            min_pulls        pulls of the least-pulled arm, which GLIE needs to keep growing
            greedy_share     share of greedy rounds, which GLIE needs to tend to 1

        With `path` the figure is saved there and no window is involved. With `ax` one panel,
        by default "regret", is drawn into your own figure.
        """
        check_panels(panels)
        if ax is not None and len(panels) > 1:
            raise ValueError(f"one ax holds one panel, not {len(panels)}")
        if find_spec("matplotlib") is None:
            raise ModuleNotFoundError('plots need Matplotlib: pip install "cbandit[plot]"')
        from cbandit.simulation import plots

        panels = panels or (PANELS if ax is None else PANELS[:1])
        names = [printable(name) for name in self]
        return plots.draw(self.values(), names, self.caption(), panels, path, ax)

    def to_dict(self, per_run: bool = True) -> dict[str, dict[str, Any]]:
        """`Result.to_dict` of each policy, by name."""
        return {name: result.to_dict(per_run) for name, result in self.items()}

    def caption(self) -> str:
        """What was simulated, in a line."""
        result = next(iter(self.values()))
        parts = [
            _with_plural(result.pulls.shape[1], "arm"),
            f"{_with_plural(result.runs, 'run')} of {_with_plural(result.horizon, 'round')}",
        ]
        if result.delay:
            parts.append(f"rewards {_with_plural(result.delay, 'round')} late")
        if result.batch_size > 1:
            parts.append(f"batches of {result.batch_size:,}")
        return ", ".join([*parts, f"seed {result.seed}"])

    def rows(self) -> list[tuple[str, ...]]:
        """The printed table's cells: the header, then the policies from least regret to most."""
        ranked = sorted(self.items(), key=lambda item: item[1].regret[-1])
        regret, stderr, median, tail, reward = np.array(
            [
                (
                    r.regret[-1],
                    r.regret_stderr[-1],
                    *np.percentile(r.final_regret, [50, 95]),
                    r.reward_per_round[-1],
                )
                for _, r in ranked
            ]
        ).T
        decimals = _decimals(regret, digits=4)
        columns = [
            [printable(name) for name, _ in ranked],
            _cells(regret, decimals),
            _cells(stderr, max(decimals, _decimals(stderr, digits=1))),
            _cells(median, decimals),
            _cells(tail, decimals),
            _cells(reward, _decimals(reward, digits=4)),
        ]
        return [HEADER, *zip(*columns, strict=True)]

    def __repr__(self) -> str:
        rows = self.rows()
        name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
            for name, *cells in rows
        ]
        return "\n".join([self.caption(), *lines])


def check_panels(panels: Sequence[str]) -> None:
    for panel in panels:
        if panel not in PANELS:
            raise ValueError(f"there is no panel {panel!r}; choose from {', '.join(PANELS)}")


def printable(text: object) -> str:
    """Escape the control characters in `text`, which a terminal would otherwise act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def _with_plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _decimals(values: NDArray[np.float64], digits: int) -> int:
    """The decimal places that give the median value that many significant digits."""
    sizes = np.abs(values)
    sizes = sizes[sizes > 1e-12]  # This drops NaN, and values that are 0 but for rounding.
    return max(0, digits - 1 - math.floor(math.log10(np.median(sizes)))) if sizes.size else 0


def _cells(values: NDArray[np.float64], decimals: int) -> list[str]:
    return ["-" if math.isnan(value) else f"{value:z,.{decimals}f}" for value in values]


def _plain(value: Any) -> Any:
    """Convert a value to JSON's types: NaN and infinity become None, and other objects a repr."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [_plain(item) for item in value]
    return repr(value)
