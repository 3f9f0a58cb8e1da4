"""Time: what a half-life costs and earns, and how a new arm fares when clicks are late."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import cbandit
from benchmarks.harness import Table, Work, at_least, at_most, duration, figure, race
from cbandit.stores import SQLiteStore, Store

HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
POLICIES = cbandit.Gittins, cbandit.Thompson


def run(effort: float) -> Iterator[Table]:
    yield costs(effort)
    yield half_lives(max(1, round(12 * effort)))
    with TemporaryDirectory() as folder:
        connect = partial(SQLiteStore, Path(folder, "bandits.db"))
        yield fleets(connect, max(1, round(6 * effort)), max(1, round(168 * min(10 * effort, 1))))
    yield slow_clicks(max(1, round(40 * effort)))
    yield falling_rates(max(1, round(400 * effort)))


def rounds_of(policy: Any, n_arms: int) -> Work:
    """The policy starts from 100 rewards an arm, so that no lap is spent on untried arms."""
    means, luck = np.linspace(0.05, 0.95, n_arms), np.random.default_rng(0)
    wins = luck.binomial(100, means)
    policy.add_totals(range(n_arms), np.full(n_arms, 100), wins, wins)
    select, update = policy.select, policy.update
    rates, draws = means.tolist(), luck.random(4096).tolist()

    def work(n: int) -> None:
        for turn in range(n):
            arm = select()
            update(arm, 1.0 if draws[turn & 4095] < rates[arm] else 0.0)

    return work


def costs(effort: float) -> Table:
    sizes = 10, 1000, 100_000
    table = Table(
        "select + update with a half-life of a day, against none",
        ["policy", *(f"{n_arms:,} arms" for n_arms in sizes)],
    )
    for make in *POLICIES, cbandit.GaussianThompson, cbandit.UCB, cbandit.EpsilonGreedy:
        cells = []
        for n in sizes:
            contenders = {
                str(life): rounds_of(make(n, seed=0, half_life=life), n) for life in (None, DAY)
            }
            plain, ageing = race(contenders, effort, laps=9).values()
            cells.append(f"{duration(ageing)}, {at_most(ageing / plain, 1.3)}")
        table.add(make.__name__, *cells)
    return table


def weekly_rates(worlds: int, n_arms: int = 5) -> list[list[Any]]:
    """Click rates from 1% to 3%, reshuffled in each of eight weeks."""
    luck, rates = np.random.default_rng(0), np.linspace(0.01, 0.03, n_arms)
    return [[luck.permutation(rates) for _ in range(8)] for _ in range(worlds)]


def half_lives(worlds: int) -> Table:
    days = None, 1, 2, 3.5, 7, 35
    table = Table(
        f"Share of the best reward on five arms, reshuffled weekly: mean of {worlds} worlds",
        ["policy", "visits a week", *(f"{life} days" if life else "none" for life in days)],
    )
    for make in POLICIES:
        for visits in 5000, 50_000, 500_000:
            shares = np.zeros(len(days))
            for seed, weeks in enumerate(weekly_rates(worlds)):
                world = cbandit.Piecewise([(visits, cbandit.Bernoulli(week)) for week in weeks])
                policies = [make(5, half_life=life and life * DAY) for life in days]
                runs = max(1, 200_000 // visits)
                results = cbandit.compare(policies, world, runs=runs, seed=seed, duration=8 * WEEK)
                shares += [1 - r.regret[-1] / (0.03 * 8 * visits) for r in results.values()]
            table.add(make.__name__, f"{visits:,}", *map(figure, shares / worlds))
    return table


def fleets(connect: Callable[[str], Store], worlds: int, hours: int) -> Table:
    table = Table(
        f"The same with 50,000 visits a week, for eight workers that have a half-life of two days "
        f"and sync hourly: mean of {worlds} worlds",
        ["policy", "share of the best"],
    )
    for make, target in zip(POLICIES, (0.91, 0.88), strict=True):
        shares = [
            fleet_share(make, connect(f"{make.__name__} {seed}"), weeks, hours, seed)
            for seed, weeks in enumerate(weekly_rates(worlds))
        ]
        table.add(make.__name__, at_least(float(np.mean(shares)), target, ""))
    return table


def fleet_share(make: Any, store: Store, weeks: list[Any], hours: int, seed: int) -> float:
    workers = [make(5, half_life=2 * DAY, seed=8 * seed + number) for number in range(8)]
    luck, earned = np.random.default_rng(seed), []
    for hour in range(len(weeks) * hours):
        rates = weeks[hour // hours].tolist()
        for worker in workers:
            worker.set_time(hour * HOUR)
            for draw in luck.random(round(50_000 / 168 / 8)).tolist():
                arm = worker.select()
                worker.update(arm, draw < rates[arm])
                earned.append(rates[arm])
            store.sync(worker)
    return float(np.mean(earned)) / 0.03


def slow_clicks(runs: int) -> Table:
    table = Table(
        "Share of 14 days' traffic for an arm that joins a 5% arm, with 20,000 visits a day and "
        f"clicks a day late on average: mean of {runs} runs",
        ["policy", "lag", "a 6% arm, without at=", "a 6% arm", "a 4% arm"],
    )
    lags = {
        "exponential": lambda luck, n: luck.exponential(1, n),
        "log-normal": lambda luck, n: luck.lognormal(-0.5, 1, n),
    }
    for make in POLICIES:
        for name, lag in lags.items():
            untold, better, worse = (
                float(np.mean([new_share(make, rate, lag, tells, run) for run in range(runs)]))
                for rate, tells in ((0.06, False), (0.06, True), (0.04, True))
            )
            cells = figure(untold), at_least(better, 0.9, ""), at_most(worse, 0.15, "")
            table.add(make.__name__, name, *cells)
    return table


def new_share(make: Any, rate: float, lag: Any, tells: bool, seed: int) -> float:
    """The visits come in 48 batches a day, and the new arm on day 3."""
    luck, policy, rates = np.random.default_rng(seed), make(1, seed=seed), np.array([0.05, rate])
    due: dict[int, list[tuple[int, int]]] = defaultdict(list)
    shares = []
    for batch in range(17 * 48):
        policy.set_time(now := batch * DAY // 48)
        if batch == 3 * 48:
            policy.add_arm(1)
        arms = policy.select_many(416)
        policy.update_many(arms, np.zeros(416))
        clicked = arms[luck.random(416) < rates[arms]].tolist()
        for arm, days in zip(clicked, lag(luck, len(clicked)), strict=True):
            due[batch + int(48 * days)].append((arm, now))
        for arm, shown in due.pop(batch, ()):
            policy.revise(arm, 0.0, 1.0, at=shown if tells else None)
        shares.append(arms.mean())
    return float(np.mean(shares[3 * 48 :]))


def falling_rates(runs: int) -> Table:
    table = Table(
        "Day 28's share for a 10% better arm that a nightly job adds on day 14, while all rates "
        f"fall 2% a day: mean of {runs} runs",
        ["policy", "no half-life", "2.5 days"],
    )
    for make in POLICIES:
        never, ageing = (
            float(np.mean([last_share(make, life, run) for run in range(runs)]))
            for life in (None, 2.5 * DAY)
        )
        table.add(make.__name__, figure(never), at_least(ageing, 0.5, ""))
    return table


def last_share(make: Any, half_life: float | None, seed: int) -> float:
    luck, worth = np.random.default_rng(seed), np.array([1, 1, 1.1])
    rows: list[tuple[int, int, int, int]] = []
    for day in range(28):
        policy = make(n_arms := 2 if day < 14 else 3, min_probability=0.02, half_life=half_life)
        policy.reseed(seed)
        policy.set_time(day * DAY)
        if rows:
            arms, counts, sums, days = zip(*rows, strict=True)
            policy.set_totals(arms, counts, sums, at=days)
        shares = np.array([*policy.allocation(20_000).values()])
        views = luck.multinomial(20_000, shares / shares.sum())
        clicks = luck.binomial(views, 0.04 * 0.98**day * worth[:n_arms])
        rows += zip(range(n_arms), views, clicks, [day * DAY] * n_arms, strict=True)
    return float(shares[2])
