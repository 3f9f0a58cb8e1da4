"""cb.report: how often it is wrong, how soon it answers, and its speed. The data are made up."""

import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import cbandit
from benchmarks import trials
from benchmarks.harness import Table, at_most, duration, figure, race, repeat

RUNS = 400
ROWS = 10_000_000


def run(effort: float) -> Iterator[Table]:
    seeds = range(max(2, int(RUNS * effort)))
    yield speed(max(1000, int(ROWS * min(effort, 1))), effort)
    yield false_winners(seeds)
    yield power(seeds)
    yield coverage(seeds)
    yield floors(seeds[: max(2, len(seeds) // 2)])


def false_winners(seeds: range) -> Table:
    table = Table(
        f"Equal arms: runs that ever name a winner, of {len(seeds)}, at level 0.95",
        ["traffic and rewards", "false winners"],
    )

    def add(name: str, winners: list[Any]) -> None:
        table.add(name, at_most(100 * np.mean([arm is not None for arm in winners]), 5, "%"))

    for name, trial in trials.EQUAL_ARMS.items():
        add(name, [trial.verdict(seed)[0] for seed in seeds])
    add("scores, a look every 10", [trials.scores_needed(seed, (0.8, 0.8))[0] for seed in seeds])
    add("returning visitors, with unit=", [*map(trials.returning_visitors, seeds)])
    add("live Thompson, rising, no periods", [*map(trials.live_log, seeds)])
    return table


def power(seeds: range) -> Table:
    table = Table(
        f"Time to a verdict, over {len(seeds)} runs", ["test", "median", "90th pct", "wrong"]
    )
    tests: list[tuple[str, Callable[[int], tuple[Any, float]], int, int]] = [
        ("+10% on 3%, three even arms, 20,000 a day: days", trials.TEN_PERCENT.verdict, 2, 14),
        ("scores of 0.80 and 0.82, sd 0.05: scores an arm", trials.scores_needed, 1, 400),
    ]
    for name, play, best, target in tests:
        winners, times = zip(*map(play, seeds), strict=True)
        median, late = np.quantile(times, [0.5, 0.9], method="higher")
        wrong = sum(arm not in (best, None) for arm in winners)
        table.add(name, at_most(median, target, ""), figure(late), wrong)
    return table


def coverage(seeds: range) -> Table:
    table = Table(
        f"Runs in which a 95% interval ever misses the truth, of {len(seeds)}",
        ["traffic and rewards", "lift", "gain"],
    )
    for name, trial in trials.UNEQUAL_ARMS.items():
        missed = 100 * np.mean([*map(trial.is_missed, seeds)], axis=0)
        table.add(name, *(at_most(share, 5, "%") for share in missed))
    return table


def floors(seeds: range) -> Table:
    table = Table(
        f"What a floor buys: +10% on 3%, three arms, 20,000 a day, {len(seeds)} runs",
        ["traffic", "median days to a winner", "settled by day 28", "best arm's traffic by then"],
    )
    for floor in None, 0.2, 0.1, 0.05, 0.02, 0:
        trial = replace(trials.TEN_PERCENT, floor=floor, days=90)
        days, shares = np.transpose([_settle(trial, seed) for seed in seeds])
        median = np.quantile(days, 0.5, method="higher")
        table.add(
            "even split" if floor is None else f"Thompson, floor {floor:g}",
            f"{median:.0f}" if median <= trial.days else f"over {trial.days}",
            f"{np.mean(days <= trials.DAYS):.0%}",
            f"{shares.mean():.0%}",
        )
    return table


def _settle(trial: trials.Trial, seed: int) -> tuple[float, float]:
    """The day of the first winner, and the last arm's share of the first four weeks' traffic."""
    settled = np.inf
    for report, counts in trial.play(seed):
        if report.winner is not None:
            settled = min(settled, len(counts))
        if settled <= len(counts) >= trials.DAYS:
            break
    return settled, counts[: trials.DAYS, -1].sum() / counts[: trials.DAYS].sum()


def speed(rows: int, effort: float) -> Table:
    import pandas

    table = Table(
        f"report on {rows:,} rows over 28 days, against pandas's groupby with count, sum and var",
        ["columns", "pandas", "report", "report / pandas", "memory, with the columns"],
    )
    rng = np.random.default_rng(0)
    log = pandas.DataFrame({"reward": (rng.random(rows) < 0.03) * rng.lognormal(3, 1, rows)})
    log["day"] = np.datetime64("2026-03-02") + (np.arange(rows) * 28 // rows).astype("m8[D]")
    log["visitor"] = rng.integers(0, rows // 5, rows)
    log["number"] = log["visitor"] % 3
    log["text"] = pandas.Series(["plain", "bold", "italic"]).array.take(log["number"])
    log["caption"] = log["visitor"] % 5000
    for name, arm, period, unit in [
        ("numbered arms, days", "number", "day", None),
        ("text arms, days", "text", "day", None),
        ("text arms, no periods", "text", None, None),
        ("5,000 arms, days", "caption", "day", None),
        ("text arms, days, five rows a visitor", "text", "day", "visitor"),
    ]:
        keys = [arm] if period is None else [arm, period]
        options = {"period": log.get(period), "unit": log.get(unit)}
        ours = partial(cbandit.report, log[arm], log["reward"], **options)
        theirs = partial(_group, log, keys, unit)
        times = race({"pandas": repeat(theirs), "report": repeat(ours)}, effort)
        held = log[[*keys, "reward", *filter(None, [unit])]].memory_usage(deep=True).sum()
        ratio = at_most(times["report"] / times["pandas"], 3)
        memory = at_most((held + _peak_bytes(ours)) / 1e6, 1000, " MB")
        table.add(name, *map(duration, times.values()), ratio, memory)
    return table


def _group(log: Any, keys: list[str], unit: str | None) -> Any:
    if unit is not None:
        log = log.groupby(unit, sort=False).agg(dict.fromkeys(keys, "first") | {"reward": "mean"})
    return log.groupby(keys, sort=False)["reward"].agg(["count", "sum", "var"])


def _peak_bytes(call: Callable[[], object]) -> int:
    """Of Python's and NumPy's allocations. Arrow's are not traced."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
