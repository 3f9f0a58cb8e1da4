"""Timing and tables. A section is a module whose `run(effort)` yields tables."""

import gc
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import perf_counter

Work = Callable[[int], object]  # does n units of work


class Missing(Exception):
    """A section cannot run here: a peer, a server or the data is absent."""


def seconds(call: Callable[[], object]) -> float:
    collecting = gc.isenabled()
    gc.disable()
    try:
        start = perf_counter()
        call()
        return perf_counter() - start
    finally:
        if collecting:
            gc.enable()


def race(
    contenders: Mapping[str, Work], effort: float = 1.0, laps: int = 5, least: int = 1
) -> dict[str, float]:
    """Nanoseconds per unit of each contender's work, in its best lap.

    They take turns, so that a slow spell of the machine hits all alike. Each lap lasts about
    30 ms times `effort`, and has at least `least` units; finding its size also warms the
    contender up. One whose laps are far longer than that retires after a second.
    """
    target = 0.03 * effort
    sizes = {name: _lap_size(work, target, least) for name, work in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(laps):
        for name, work in contenders.items():
            if sum(times[name]) < max(1.0, 4 * laps * target):
                times[name].append(seconds(partial(work, sizes[name])))
    return {name: 1e9 * min(times[name]) / sizes[name] for name in contenders}


def repeat(call: Callable[[], object]) -> Work:
    """Work whose unit is one call."""

    def work(n: int) -> None:
        for _ in range(n):
            call()

    return work


def _lap_size(work: Work, target: float, least: int) -> int:
    work(1)
    n = least
    while (taken := seconds(partial(work, n))) < target / 2:
        n = int(n * min(10, max(2, target / max(taken, 1e-9))))
    return n


def data_folder() -> Path:
    if not os.environ.get("CBANDIT_DATA"):
        raise Missing("CBANDIT_DATA does not name a folder with the public data sets")
    return Path(os.environ["CBANDIT_DATA"])


def duration(nanoseconds: float) -> str:
    for unit, size in ("s", 1e9), ("ms", 1e6), ("µs", 1e3):
        if nanoseconds >= size:
            return f"{figure(nanoseconds / size)} {unit}"
    return f"{figure(nanoseconds)} ns"


def figure(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def at_least(value: float, target: float, unit: str = "x") -> str:
    return _verdict(value, unit, f"≥ {target:g}", value >= target)


def at_most(value: float, target: float, unit: str = "x") -> str:
    return _verdict(value, unit, f"≤ {target:g}", value <= target)


def _verdict(value: float, unit: str, target: str, met: bool) -> str:
    return f"{figure(value)}{unit} ({target}{'' if met else ': **missed**'})"


@dataclass
class Table:
    """Prints as Markdown, so that it can go into the docs as it is."""

    title: str
    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append([str(cell) for cell in cells])

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [self.header, ["-" * width for width in widths], *self.rows]
        return f"### {self.title}\n\n" + "\n".join(
            f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
        )
