"""What `simulate` and `compare` return."""

from __future__ import annotations  # help() must not look up names that only checkers import.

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
    "best_per_round",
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
SECONDS_IN = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Measurements):
    """How one policy did over many runs, as `simulate` returns it.

    Each curve has a value for each of `steps`, averaged over the runs.

    Attributes:
        policy, environment, horizon, runs, seed, delay, batch_size: What was simulated.
        duration, lag: Likewise, in seconds; or None.
        steps: The numbers of rounds at which the curves are recorded, up to the horizon.
        regret: The curve of pseudo-regret so far.
        regret_stderr: Its standard error, which is NaN for a single run.
        reward_per_round: The curve of reward so far, divided by the rounds.
        expected_reward: The curve of a round's expected reward, since the step before.
        best_per_round: With contexts, the curve of what the best arm for each context would be
            expected to earn so far, divided by the rounds; otherwise None.
        min_pulls: The curve of pulls of the least-pulled arm.
        greedy_share: The curve of the share of rounds so far that played a best sample mean. It is
            NaN for a contextual policy, which does not go by those means.
        final_regret: Each run's pseudo-regret at the horizon.
        realized_regret: For each run, the best arm's total reward in hindsight, less the total
            received. With contexts, the best arm is that of each round.
        pulls: An array of runs by arms, in the order of `arms`.
        values: The arms' values in that order, if rewards and regret are scored in those; or None.

    Example:
        >>> result = cb.simulate(cb.UCB(2), cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
        >>> result.pulls.sum(axis=1).tolist()
        [100, 100, 100, 100, 100]
    """

    def plot(
        self, *panels: str, path: str | PathLike[str] | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw this result, and return the Matplotlib figure.

        Args:
            *panels: The names that `Comparison.plot` lists. By default all seven are drawn.
            path: A file to save the figure to, with no window.
            ax: Matplotlib axes to draw one panel into, by default "regret".

        Raises:
            ValueError: If a panel is unknown, or several are given with `ax`.
            ModuleNotFoundError: If Matplotlib is not installed.

        Example:
            >>> result = cb.simulate(cb.UCB(2), cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
            >>> figure = result.plot("regret", path="regret.png")
        """
        return self._as_comparison().plot(*panels, path=path, ax=ax)

    def to_dict(self, per_run: bool = True) -> dict[str, Any]:
        """The settings and measurements as plain values for `json.dumps`, with NaN as None.

        Args:
            per_run: Whether to include `final_regret`, `realized_regret` and `pulls`.

        Example:
            >>> result = cb.simulate(cb.UCB(2), cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
            >>> result.to_dict()["policy"]
            'UCB'
        """
        return {
            "policy": type(self.policy).__name__,
            "settings": _plain(self.policy.settings),
            "arms": _plain(self.arms),
            "values": _plain(self.values),
            "horizon": self.horizon,
            "runs": self.runs,
            "seed": self.seed,
            "delay": self.delay,
            "duration": self.duration,
            "lag": self.lag,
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
    """Results by name, as `compare` returns them. It is a mapping that prints as a table.

    Args:
        results: A mapping from name to `Result`, all from the same environment and seed.

    Raises:
        ValueError: If `results` is empty.

    Example:
        >>> table = cb.compare([cb.UCB(2)], cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
        >>> table["UCB"].runs
        5
    """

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
        """Draw the named panels, and return the Matplotlib figure.

            regret           pseudo-regret, in a confidence band of two standard errors each way
            log_regret       the same over log rounds, beside the Lai-Robbins slope
            bounds           the same on log-log axes, beside each policy's own bound
            reward           mean reward so far, between the lowest, average and best mean
            expected_reward  the expected reward in round t, between the same
            min_pulls        pulls of the least-pulled arm, which GLIE needs to keep growing
            greedy_share     share of greedy rounds, which GLIE needs to tend to 1

        Args:
            *panels: Names from the list above. By default all seven are drawn.
            path: A file to save the figure to, with no window.
            ax: Matplotlib axes to draw one panel into, by default "regret".

        Raises:
            ValueError: If a panel is unknown, or several are given with `ax`.
            ModuleNotFoundError: If Matplotlib is not installed.

        Example:
            >>> table = cb.compare([cb.UCB(2)], cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
            >>> figure = table.plot("regret", path="regret.png")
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
        """`Result.to_dict` of each policy, by name.

        Args:
            per_run: Whether to include `final_regret`, `realized_regret` and `pulls`.

        Example:
            >>> table = cb.compare([cb.UCB(2)], cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
            >>> table.to_dict(per_run=False)["UCB"]["horizon"]
            100
        """
        return {name: result.to_dict(per_run) for name, result in self.items()}

    def caption(self) -> str:
        """What was simulated, in one line.

        Example:
            >>> table = cb.compare([cb.UCB(2)], cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
            >>> table.caption()
            '2 arms, 5 runs of 100 rounds, seed 0'
        """
        result = next(iter(self.values()))
        parts = [
            _with_plural(result.pulls.shape[1], "arm"),
            f"{_with_plural(result.runs, 'run')} of {_with_plural(result.horizon, 'round')}",
        ]
        if result.duration:
            parts[-1] += f" over {in_words(result.duration)}"
        if result.lag:
            parts.append(f"mean lag {in_words(result.lag)}")
        if result.delay:
            parts.append(f"rewards {_with_plural(result.delay, 'round')} late")
        if result.batch_size > 1:
            parts.append(f"batches of {result.batch_size:,}")
        if result.values is not None:
            parts.append("scored in the arms' values")
        return ", ".join([*parts, f"seed {result.seed}"])

    def rows(self) -> list[tuple[str, ...]]:
        """The printed table's cells: the header, then the policies from least regret to most.

        Example:
            >>> table = cb.compare([cb.UCB(2)], cb.Bernoulli([0.9, 0.5]), 100, runs=5, seed=0)
            >>> [row[0] for row in table.rows()]
            ['policy', 'UCB']
        """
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
            "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths, strict=True)])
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


def in_words(seconds: float) -> str:
    """Such as "36 hours". If no unit gives a short whole number, it is the largest that fits."""
    counts = [(seconds / size, unit) for unit, size in SECONDS_IN.items() if seconds >= size]
    whole = [(count, unit) for count, unit in counts if count.is_integer() and count < 1000]
    count, unit = (whole or counts or [(seconds, "second")])[0]
    number = f"{round(count, 3):,g}"
    return f"{number} {unit}{'' if number == '1' else 's'}"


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
    return value.__name__ if isinstance(value, type) else repr(value)
