"""What contextual policies cost: a round, a batch, a dict, a refit, and the larger uses.

cbandit's times are means over the first rounds of a new policy, when refits are most frequent, and
include building it. Rewards depend on the context.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import cycle
from time import perf_counter_ns
from typing import Any

import numpy as np

import cbandit
from benchmarks import worlds
from benchmarks.contextual_peers import untrained_mabwiser
from benchmarks.contextual_players import PEERS, Traffic, native, numba, traffic
from benchmarks.harness import Table, Work, at_least, at_most, duration, race, repeat
from benchmarks.roster import CONTEXTUAL
from benchmarks.worlds import Floats, rows_of

NUMBA_TARGETS = {(10, 16): 2, (100, 32): 2, (10, 64): 1.5}  # by (arms, features)
ITEMS = 5000


def run(effort: float) -> Iterator[Table]:
    rounds = 20 * max(5, round(1000 * min(10 * effort, 1)))
    by_size = {size: traffic(*size, rounds) for size in NUMBA_TARGETS}
    yield round_table(by_size, rounds, effort)
    yield dict_table(rounds, effort)
    yield batch_table(by_size, rounds, effort)
    yield refit_table(by_size, rounds)
    yield uses_table(rounds, effort)


def maker(name: str, arms: Any, context: Any, **settings: Any) -> Callable[[], Any]:
    return partial(getattr(cbandit, name), arms, context, seed=0, **settings)


def shown(times: dict[str, float], name: str) -> str:
    return duration(times[name]) if name in times else "missing"


def lead(times: dict[str, float], rival: str, target: float) -> str:
    return at_least(times[rival] / times["AutoLinear"], target) if rival in times else "no peer"


def round_table(by_size: dict[tuple[int, int], Traffic], rounds: int, effort: float) -> Table:
    columns = []
    for size, world in by_size.items():
        visits = world.visits(world.contexts)
        whole_runs = {name: native(maker(name, *size), visits) for name in CONTEXTUAL}
        if find_spec("numba"):
            whole_runs["numba"] = numba(world)
        peers = {name: play(world) for name, play in PEERS.items() if find_spec(name)}
        times = race(whole_runs | peers, effort)
        columns.append(times | {name: times[name] / rounds for name in whole_runs})
    table = Table(
        f"choose + update with an array, by (arms, features): mean of the first {rounds:,} rounds",
        ["policy", *map(str, by_size)],
    )
    for name in *CONTEXTUAL, "numba", *PEERS:
        table.add(name, *(shown(times, name) for times in columns))
    table.add("AutoLinear against pymab", *(lead(times, "pymab", 40) for times in columns))
    targets = zip(columns, NUMBA_TARGETS.values(), strict=True)
    table.add("AutoLinear against numba", *(lead(times, "numba", at) for times, at in targets))
    return table


def dict_table(rounds: int, effort: float) -> Table:
    """The array is a plain vector of the same values, with one-hot columns for a category."""
    table = Table(
        "AutoLinear's choose + update with ten arms and six features, as a dict and as an array",
        ["features", "array", "dict", "extra"],
    )
    world, tiers = traffic(10, 6, rounds), np.array(["low", "middle", "high", "top"])
    for label, n_categories in ("six numbers", 0), ("three numbers and three categories", 3):
        columns = {f"feature_{i}": column for i, column in enumerate(world.contexts.T)}
        context: dict[str, Any] = dict.fromkeys(columns, float)
        blocks = [world.contexts[:, n_categories:]]
        for name in list(columns)[:n_categories]:
            codes = np.digitize(columns[name], [-0.7, 0, 0.7])
            columns[name], context[name] = tiers[codes], tiers.tolist()
            blocks.append(np.eye(len(tiers))[codes])
        plain = np.ascontiguousarray(np.hstack(blocks))
        contenders = {
            "array": native(maker("AutoLinear", 10, plain.shape[1]), world.visits(plain)),
            "dict": native(maker("AutoLinear", 10, context), world.visits(rows_of(columns))),
        }
        array, named = (time / rounds for time in race(contenders, effort, laps=9).values())
        table.add(label, duration(array), duration(named), at_most((named - array) / 1e3, 1, " µs"))
    return table


def native_batches(policy: Any, batches: Sequence[tuple[Any, Floats]]) -> None:
    for contexts, pays in batches:
        arms, propensities = policy.choose_many(contexts)
        policy.update_many(arms, pays[np.arange(len(pays)), arms], contexts, propensities)


def mabwiser_batches(policy: Any, batches: Sequence[tuple[Any, Floats]]) -> None:
    for contexts, pays in batches:
        arms = np.array(policy.predict(contexts))
        policy.partial_fit(arms, pays[np.arange(len(pays)), arms], contexts)


def afresh(play: Callable[[Any, Any], None], make: Callable[[], Any], batches: Any) -> Work:
    return repeat(lambda: play(make(), batches))


def batch_table(by_size: dict[tuple[int, int], Traffic], rounds: int, effort: float) -> Table:
    table = Table(
        "choose_many + update_many for each row, against the one peer that has batch calls",
        ["arms, features", "batch", *CONTEXTUAL, "mabwiser", "AutoLinear against mabwiser"],
    )
    for size, world in by_size.items():
        for count in 20, 2:
            parts = np.split(world.contexts, count), np.split(world.pays.astype(float), count)
            batches = list(zip(*parts, strict=True))
            contenders = {n: afresh(native_batches, maker(n, *size), batches) for n in CONTEXTUAL}
            if find_spec("mabwiser"):
                make = partial(untrained_mabwiser, *size)
                contenders["mabwiser"] = afresh(mabwiser_batches, make, batches)
            times = {name: time / rounds for name, time in race(contenders, effort).items()}
            cells = (shown(times, name) for name in (*CONTEXTUAL, "mabwiser"))
            table.add(size, f"{rounds // count:,}", *cells, lead(times, "mabwiser", 3))
    return table


def call_times(policy: Any, visits: list[Any]) -> list[int]:
    times = []
    for x, pays in visits:
        start = perf_counter_ns()
        arm, propensity = policy.choose(x)
        chosen = perf_counter_ns()
        policy.update(arm, float(pays[arm]), x, propensity)
        times += chosen - start, perf_counter_ns() - chosen
    return times


def refit_table(by_size: dict[tuple[int, int], Traffic], rounds: int) -> Table:
    """A seeded run refits at the same calls each time, and the machine's pauses fall elsewhere."""
    table = Table(
        f"The longest choose or update in {rounds:,} rounds, each call at its best of three runs",
        ["policy", *map(str, by_size)],
    )
    for name in CONTEXTUAL:
        cells = []
        for size, world in by_size.items():
            make, visits = maker(name, *size), world.visits(world.contexts)
            longest = np.min([call_times(make(), visits) for _ in range(3)], axis=0).max()
            cells.append(at_most(longest / 1e6, 10, " ms"))
        table.add(name, *cells)
    return table


def uses_table(rounds: int, effort: float) -> Table:
    table = Table("AutoLinear in larger uses", ["use", "time"])

    def add(use: str, work: Work, units: int) -> None:
        table.add(use, duration(race({use: work}, effort)[use] / units))

    add("choose + update with one category of 600 values and five arms", segments(rounds), rounds)
    add(f"choose_top(10) of {ITEMS:,} arms with attributes", top_ten(rounds // 20), 1)
    use = "choose_many + update_many with a pandas frame of six text columns, for each row"
    if find_spec("pandas"):
        add(use, frames(rounds), rounds)
    else:
        table.add(use, "missing")
    for size in NUMBA_TARGETS:
        add(f"a round of simulate at {size}, on one thread", simulated(*size, rounds), rounds)
    return table


def clicked(world: worlds.World) -> Floats:
    return (np.random.default_rng(1).random(world.rates.shape) < world.rates).astype(float)


def segments(rounds: int) -> Work:
    world = worlds.segments(0, rounds, 0.3)
    visits = list(zip(rows_of(world.visitors), map(bytes, clicked(world) > 0), strict=True))
    return native(maker("AutoLinear", 5, world.context), visits)


def top_ten(lessons: int) -> Work:
    """The policy has first learned from items that were shown at random."""
    world, luck = worlds.catalogue(0, lessons, 0.2, shelf=ITEMS), np.random.default_rng(1)
    items = dict(enumerate(rows_of(world.items)[:ITEMS]))
    policy = maker("AutoLinear", items, world.context, attributes=world.attributes)()
    arms = luck.integers(ITEMS, size=lessons)
    policy.update_many(arms, clicked(world)[np.arange(lessons), arms], world.visitors)
    visitors = cycle(rows_of(world.visitors))
    return repeat(lambda: policy.choose_top(10, next(visitors)))


def frames(rounds: int) -> Work:
    import pandas as pd

    world = worlds.clicks(0, rounds)
    frame, pays = pd.DataFrame(world.visitors).astype(str), clicked(world)
    spells = np.split(np.arange(rounds), 20)
    batches = [(frame.iloc[spell], pays[spell]) for spell in spells]
    return afresh(native_batches, maker("AutoLinear", 10, cbandit.features_of(frame)), batches)


def simulated(n_arms: int, n_features: int, rounds: int) -> Work:
    policy = cbandit.AutoLinear(n_arms, n_features)
    world = cbandit.LinearWorld(n_arms, n_features, seed=0)
    return lambda runs: cbandit.simulate(policy, world, rounds, runs, seed=0, threads=1)
