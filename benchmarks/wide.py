"""Every public call from 2 to 1,000,000 arms, on untuned inputs, beside a few lines of NumPy.

These are averages of processor time, so that occasional rebuilds count and waiting for the disk
does not. They are brief and rough: they look for gaps of several times, and not for a few percent.
A call that outlasts the budget is timed once, so at a million arms a figure may be that of the
first rounds after loading totals, and not of the long run.
"""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np

import cbandit as cb
from benchmarks import plain_numpy, situations
from benchmarks.harness import Missing, Table, Work, duration, figure, repeat, seconds
from benchmarks.roster import ADVERSARIAL, POLICIES, make, spread_means
from benchmarks.situations import Situation

SIZES = (2, 10, 1000, 1_000_000)
BATCH = 100
PATIENCE = 0.4e9  # ns: a call is not run if, being linear in the arms, it would take longer

# Each statement is timed as it stands. A selection is followed by its update, so that no cache
# survives and no selections pile up; `learn` is one update alone.
SELECTING = {
    "choose": "arm, chance = p.choose(); p.update(arm, means[arm], chance)",
    "probabilities": "learn(); p.probabilities()",
    "select among 2": "arm = p.select(pair); p.update(arm, means[arm])",
    "select among half": "arm = p.select(half); p.update(arm, means[arm])",
    "select_top(5)": "top = p.select_top(k); for_each(top)",
    "choose_top(5)": "top = p.choose_top(k); for_each([arm for arm, _ in top])",
    "select_many(100)": "arms = p.select_many(BATCH); p.update_many(arms, means[arms], even)",
    "choose_many(100)": "arms, by = p.choose_many(BATCH); p.update_many(arms, means[arms], by)",
    "allocation(100)": "learn(); p.allocation(BATCH)",
    "indices": "learn(); p.indices()",
    "probability_best": "learn(); p.probability_best()",
}
BOOKKEEPING = {
    "update_many, 100 rows": "p.update_many(rows, paid, even)",
    "revise, after its update": "p.update(last, 0, 0.5); p.revise(last, 0, 1, 0.5)",
    "add_totals, every arm": "p.add_totals(every, ones, means, means)",
    "set_totals, every arm": "p.set_totals(every, counts, sums, sums)",
    "means": "p.means",
    "best_arm": "p.best_arm",
    "copy": "p.copy()",
    "to_bytes, from_bytes": "from_bytes(p.to_bytes())",
    "save": "p.save(path)",
    "load": "load(path)",
    "forget": "p.forget(0.999999)",
    "add_arm, remove_arm": "arm = next(labels); p.add_arm(arm); p.remove_arm(arm)",
}
CALL_INPUTS = ("trained", "tied", "fresh", "near ties", "rare clicks")  # at 10⁶ arms, the first two


@dataclass(frozen=True)
class Timing:
    policy: str
    situation: str
    ours: float | None  # None if it was too slow to wait for
    numpy: float | None = None


Grid = dict[str, dict[str, list[Timing]]]  # by row and then by column


def run(effort: float) -> Iterator[Table]:
    sizes = [min(size, max(2000, round(effort * SIZES[-1]))) for size in SIZES]  # less for a trial
    timer = partial(average, budget=0.003 * effort)
    columns = {f"{n_arms:,} arms": situations.made_up(n_arms) for n_arms in sizes}
    try:
        real = {"real data": situations.real()}
    except Missing:
        real = {}
    rounds = time_rounds(columns | real, partial(average, budget=0.03 * effort))
    yield spread_table("select + update", rounds, lambda timing: timing.situation)
    calls = time_calls(columns, timer)
    yield spread_table("Other calls", calls, lambda timing: f"{timing.policy}, {timing.situation}")
    yield numpy_table({f"select + update, {name}": row for name, row in rounds.items()} | calls)
    yield simulations(sizes, timer)
    yield command_line(sizes)


def average(work: Work, budget: float) -> float:
    """Nanoseconds per unit, after one unit to warm up."""
    work(1)
    start, done, n = process_time(), 0, 1
    while True:
        work(n)
        done, n = done + n, 2 * n
        if (taken := process_time() - start) > budget:
            return 1e9 * taken / done


def time_rounds(columns: dict[str, dict[str, Situation]], timer: Callable[[Work], float]) -> Grid:
    grid: Grid = {name: defaultdict(list) for name in POLICIES}
    for name in POLICIES:
        for column, inputs in columns.items():
            for label, situation in inputs.items():
                if not situation.suits(name):
                    continue
                ours = timer(situation.rounds(name, situation.policy(name)))
                plain = None
                if name in plain_numpy.POLICIES:
                    plain = timer(situation.rounds(name, situation.plain(name)))
                grid[name][column].append(Timing(name, label, ours, plain))
    return grid


def time_calls(columns: dict[str, dict[str, Situation]], timer: Callable[[Work], float]) -> Grid:
    grid: Grid = {call: defaultdict(list) for call in SELECTING | BOOKKEEPING}
    overhead: dict[tuple[str, ...], float] = {}  # the time with the fewest arms
    per_arm: dict[tuple[str, ...], float] = {}

    def patiently(work: Work, n_arms: int, *key: str) -> float | None:
        if per_arm.get(key, 0) * n_arms > PATIENCE:
            return None
        taken = timer(work)
        per_arm[key] = (taken - overhead.setdefault(key, taken)) / n_arms
        return taken

    with TemporaryDirectory() as folder:
        for column, inputs in columns.items():
            n_arms = len(inputs["fresh"].means)
            for label in CALL_INPUTS if n_arms < 10**6 else CALL_INPUTS[:2]:
                situation = inputs[label]
                # What bookkeeping costs hardly depends on what has been learned.
                statements = SELECTING | (BOOKKEEPING if label == "trained" else {})
                for name in POLICIES:
                    template, plain = situation.policy(name), situation.plain(name)
                    for call, statement in statements.items():
                        if not offers(name, template, call):
                            continue
                        build = partial(compiled, statement, situation, Path(folder, "policy"))
                        ours = patiently(build(template), n_arms, name, label, call)
                        theirs = None
                        if ours and offers(name, plain, call):
                            theirs = patiently(build(plain), n_arms, name, label, call, "NumPy")
                        grid[call][column].append(Timing(name, label, ours, theirs))
    return grid


def offers(name: str, policy: Any, call: str) -> bool:
    method = call.replace("(", " ").replace(",", " ").split()[0]
    if name == "Hedge" and (call in SELECTING or method in ("update_many", "revise")):
        return False  # these statements learn from one arm at a time
    if name in ADVERSARIAL and method.endswith("totals"):
        return False
    if type(policy) is plain_numpy.Plain and (call in SELECTING or name in ADVERSARIAL):
        return False
    return getattr(type(policy), method, None) is not None or method == "load"


def compiled(statement: str, situation: Situation, path: Path, template: Any) -> Work:
    """Work whose unit is the statement, on a copy of the template that is made at first use."""
    scope: dict[str, Any] = {}

    def work(n: int) -> None:
        if not scope:
            scope.update(names(template.copy(), situation, path))
            if statement.startswith("load"):
                template.save(path)
            exec(f"def work(n):\n    for _ in range(n):\n        {statement}", scope)
        scope["work"](n)

    return work


def names(policy: Any, situation: Situation, path: Path) -> dict[str, Any]:
    """What the statements refer to. An arm pays its mean, which needs no draw."""
    means, every = situation.means, np.arange(len(situation.means))
    rows = np.random.default_rng(0).integers(len(means), size=BATCH)

    def for_each(arms: Sequence[int]) -> None:
        for arm in arms:
            policy.update(arm, means[arm], 0.5)

    return {
        **vars(situation),
        "p": policy,
        "BATCH": BATCH,
        "k": min(5, len(means)),
        "last": len(means) - 1,
        "every": every,
        "pair": every[:2],
        "half": every[::2].copy(),
        "rows": rows,
        "paid": means[rows],
        "ones": np.ones(len(means)),
        "even": np.full(BATCH, 0.5),
        "labels": count(len(means)),
        "learn": partial(policy.update, 0, means[0], 0.5),
        "for_each": for_each,
        "path": path,
        "load": cb.load if isinstance(policy, cb.Policy) else plain_numpy.load,
        "from_bytes": cb.from_bytes,
    }


def spread_table(title: str, grid: Grid, describe: Callable[[Timing], str]) -> Table:
    def cell(timings: list[Timing]) -> str:
        timed = {timing: timing.ours for timing in timings if timing.ours}
        if not timed:
            return "not run"
        worst = max(timed, key=timed.__getitem__)
        text = f"{duration(median(timed.values()))}; {duration(timed[worst])} ({describe(worst)})"
        skipped = len(timings) - len(timed)
        return f"{text}; {skipped} of {len(timings)} too slow to run" if skipped else text

    columns = list(next(iter(grid.values())))
    table = Table(f"{title}: the median case, and the slowest", ["", *columns])
    for label, row in grid.items():
        table.add(label, *(cell(row[column]) for column in columns))
    return table


def numpy_table(grid: Grid) -> Table:
    def cell(timings: list[Timing]) -> str:
        ratios = {t: t.ours / t.numpy for t in timings if t.ours and t.numpy}
        if not ratios:
            return ""
        worst = max(ratios, key=ratios.__getitem__)
        case = f" ({worst.policy}, {worst.situation})" if ratios[worst] > 1 else ""
        return against(ratios[worst]) + case

    columns = list(next(iter(grid.values())))
    table = Table("Time against a few lines of NumPy, in the worst case (≤ 1)", ["", *columns])
    for label, row in grid.items():
        cells = [cell(row[column]) for column in columns]
        if any(cells):
            table.add(label, *cells)
    return table


def environments(n_arms: int) -> dict[str, Callable[[], cb.Environment]]:
    means = spread_means(n_arms)
    weights = np.c_[1 - means, means / 2, means / 2]
    rewards = np.tile(means, (max(2, min(1000, 2_000_000 // n_arms)), 1))
    phases = [(100, cb.Bernoulli(means)), (100, cb.Bernoulli(1 - means))]
    return {
        "Bernoulli": partial(cb.Bernoulli, means),
        "Gaussian": partial(cb.Gaussian, means),
        "Categorical": partial(cb.Categorical, [0, 0.5, 1], weights),
        "Piecewise": partial(cb.Piecewise, phases),
        "RewardTable": partial(cb.RewardTable, rewards),
    }


def simulations(sizes: Sequence[int], timer: Callable[[Work], float]) -> Table:
    rows = defaultdict(list)
    for n_arms in sizes:
        simulate = partial(cb.simulate, make("EpsilonGreedy", n_arms), threads=1, progress=False)
        for name, build in environments(n_arms).items():
            environment = build()
            horizon = environment.rounds if name == "RewardTable" else 100_000
            whole = timer(repeat(partial(simulate, environment, horizon, 1)))
            built = duration(timer(repeat(build)))
            rows[f"{name}: built; a round"].append(f"{built}; {duration(whole / horizon)}")
        situation = situations.made_up(n_arms)["fresh"]
        environment = cb.Bernoulli(situation.means)
        plain = 100 * timer(situation.rounds("EpsilonGreedy", situation.plain("EpsilonGreedy")))
        for runs in 1, 1000:
            label = f"a run of 100 rounds, {runs:,} to a call (against NumPy)"
            if runs * n_arms > 10**7:
                rows[label].append("not run")
                continue
            taken = timer(repeat(partial(simulate, environment, 100, runs))) / runs
            rows[label].append(f"{duration(taken)} ({against(taken / plain)})")
    table = Table("Simulating EpsilonGreedy", ["", *(f"{n_arms:,} arms" for n_arms in sizes)])
    for label, cells in rows.items():
        table.add(label, *cells)
    return table


def against(ratio: float) -> str:
    return f"{ratio:.2g}x" if ratio <= 1 else f"**{figure(ratio)}x slower**"


def command_line(sizes: Sequence[int]) -> Table:
    def python(*arguments: object) -> float:
        command = [sys.executable, *map(str, arguments)]
        return 1e9 * seconds(partial(subprocess.check_output, command))

    table = Table(
        "The command line, by the clock, against a script that only calls numpy.loadtxt",
        ["command", "time", "script", "ratio"],
    )
    briefly = ["-m", "cbandit", "simulate", "--policy", "ucb", "--horizon", 10, "--runs", 2]
    table.add("--help", duration(python("-m", "cbandit", "--help")), "", "")
    table.add("simulate --means", duration(python(*briefly, "--means", "0.9,0.8")), "", "")
    script = "import numpy, sys; numpy.loadtxt(sys.argv[1], skiprows=1)"
    with TemporaryDirectory() as folder:
        path = Path(folder, "arms.csv")
        for n_arms in sizes:
            np.savetxt(path, spread_means(n_arms), "%.7f", header="rate", comments="")
            ours, plain = python(*briefly, path, "--mean", "rate"), python("-c", script, path)
            label = f"simulate, a file of {n_arms:,} arms"
            table.add(label, duration(ours), duration(plain), against(ours / plain))
    return table
