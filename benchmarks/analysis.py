"""Off-policy estimates and replay: in memory, and from a large file. The logs are made up."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import cbandit
from benchmarks.harness import Missing, Table, at_least, at_most, duration, figure, race, repeat

ARMS = 10
RATES = np.linspace(0.002, 0.008, ARMS)
UNIFORM = np.full(ARMS, 1 / ARMS)
SKEWED = np.arange(1, ARMS + 1) / np.arange(1, ARMS + 1).sum()
FILE_ROWS = 10_000_000

# A process inherits its parent's peak memory, so a small one starts the command and reports on it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(effort: float) -> Iterator[Table]:
    rows = max(1000, int(FILE_ROWS * min(effort, 1)))
    yield estimates(rows, effort)
    yield replays(rows // 10, effort)
    yield files(rows)


def make_log(rows: int, logging: Any) -> tuple[Any, Any, Any]:
    rng = np.random.default_rng(0)
    arms = rng.choice(ARMS, rows, p=logging)
    return arms, (rng.random(rows) < RATES[arms]).astype(float), logging[arms]


def estimates(most_rows: int, effort: float) -> Table:
    table = Table(
        "evaluate (three estimates, with intervals and checks) against NumPy (IPS alone), per row",
        ["target", "rows", "NumPy", "evaluate", "evaluate / NumPy"],
    )
    for rows in most_rows // 10, most_rows:
        for name, times in _race_estimates(rows, effort).items():
            ratio = at_most(times["evaluate"] / times["numpy"], 3)
            table.add(name, f"{rows:,}", *(duration(time / rows) for time in times.values()), ratio)
    return table


def _race_estimates(rows: int, effort: float) -> dict[str, dict[str, float]]:
    log = arms, rewards, propensities = make_log(rows, SKEWED)
    policy, by_row = cbandit.Fixed(ARMS), UNIFORM[arms]
    contests = {
        "a policy": {
            "numpy": repeat(lambda: np.mean(UNIFORM[arms] / propensities * rewards)),
            "evaluate": repeat(lambda: cbandit.evaluate(policy, *log)),
        },
        "a probability per row": {
            "numpy": repeat(lambda: np.mean(by_row / propensities * rewards)),
            "evaluate": repeat(lambda: cbandit.evaluate(by_row, *log)),
        },
    }
    return {name: race(contenders, effort) for name, contenders in contests.items()}


def replays(rows: int, effort: float) -> Table:
    table = Table(
        f"replay of UCB on {ARMS} arms, {rows:,} rows", ["logger", "rows used", "million rows/s"]
    )
    for name, logging in ("uniform", UNIFORM), ("skewed", SKEWED):

        def play(log: Any = make_log(rows, logging)) -> cbandit.Replay:  # noqa: B008
            return cbandit.replay(cbandit.UCB(ARMS), *log, seed=0)

        nanoseconds = race({name: repeat(play)}, effort)[name]
        table.add(name, f"{play().rows_used:,}", at_least(1e3 * rows / nanoseconds, 10, ""))
    return table


def files(most_rows: int) -> Table:
    if sys.platform == "win32":
        raise Missing("peak memory is measured with the resource module, which Windows lacks")
    import duckdb

    table = Table(
        "cbandit evaluate --target uniform --policy ucb, from start to exit",
        ["file", "rows", "time", "per row", "peak memory"],
    )
    with TemporaryDirectory() as folder, duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        for suffix in "csv", "parquet":
            for rows in most_rows // 4, most_rows // 2, most_rows:
                columns = zip(("item", "reward", "propensity"), make_log(rows, SKEWED), strict=True)
                database.register("log", dict(columns))
                log = database.sql("SELECT 'item ' || item AS arm, reward, propensity FROM log")
                path = Path(folder, f"log.{suffix}")
                (log.write_csv if suffix == "csv" else log.write_parquet)(str(path))
                taken, peak = _measure_command(path)
                memory = at_most(peak / 1e6, 1000, " MB")
                per_row = duration(1e9 * taken / rows)
                table.add(suffix, f"{rows:,}", f"{figure(taken)} s", per_row, memory)
    return table


def _measure_command(path: Path) -> tuple[float, float]:
    """Seconds, and peak resident bytes."""
    command = ["-m", "cbandit", "evaluate", str(path), "--target", "uniform", "--policy", "ucb"]
    report = subprocess.check_output([sys.executable, "-c", MEASURE, sys.executable, *command])
    taken, peak = map(float, report.split())
    return taken, peak * (1 if sys.platform == "darwin" else 1024)
