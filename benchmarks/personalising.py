"""What contextual policies earn at their default settings, on raw features.

Every policy meets the same visitors and the same luck. A score is from the expected reward of the
arms that were played, over all the rounds so far, so it includes the cost of learning.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import cbandit
from benchmarks import worlds
from benchmarks.contextual_peers import Mabwiser, Wabbit, WabbitWithArmFeatures
from benchmarks.harness import Missing, Table, at_least, data_folder, figure
from benchmarks.roster import CONTEXTUAL
from benchmarks.worlds import DATA_SETS, SHELF, TURNOVER, Catalogue, Floats, World, rows_of

Make = Callable[..., Any]  # takes arms, context and seed, as a contextual policy does
Makers = Mapping[str, Make | None]  # by name; None for a peer that is not installed

SQUARE_CB = partial(WabbitWithArmFeatures, exploration="--squarecb")
WABBITS = {"Vowpal Wabbit, epsilon-greedy": Wabbit, "Vowpal Wabbit, SquareCB": SQUARE_CB}
WABBITS_FOR_ITEMS = WABBITS | {"Vowpal Wabbit, epsilon-greedy": WabbitWithArmFeatures}
BATCHES = 30


def run(effort: float, peers: bool = True) -> Iterator[Table]:
    """An effort under 0.1 shortens the runs as well, and the targets then do not apply."""
    seeds, length = range(max(1, round(10 * effort))), min(10 * effort, 1)
    ours = {name: getattr(cbandit, name) for name in CONTEXTUAL}

    def rivals(package: str, makers: Makers) -> dict[str, Make | None]:
        if not peers:
            return {}
        return dict(makers) if find_spec(package) else dict.fromkeys(makers)

    wabbits = rivals("vowpalwabbit", WABBITS)
    try:
        everyone = ours | wabbits | rivals("mabwiser", {"mabwiser, LinUCB": Mabwiser})
        yield data_table(everyone, data_folder() / "contextual", seeds, round(10_000 * length))
    except Missing as reason:
        yield Table(f"Labelled data: not run, because {reason}", ["policy"])
    yield clicks_table(ours | wabbits, seeds, round(100_000 * length))
    for_items = ours | rivals("vowpalwabbit", WABBITS_FOR_ITEMS)
    yield catalogue_table(for_items, seeds, round(30_000 * length))
    yield segments_table(ours, seeds, round(20_000 * length))


def add_scores(
    table: Table,
    makers: Makers,
    seeds: range,
    score: Callable[[Make, int], list[float]],
    targets: Mapping[int, float],
) -> None:
    """A row of mean scores for each policy. `targets` are AutoLinear's, by position in the row."""
    for name, make in makers.items():
        if make is None:
            table.add(name, *["missing"] * (len(table.header) - 1))
            continue
        means = np.mean([score(make, seed) for seed in seeds], axis=0)
        cells = [figure(mean) for mean in means]
        if name == "AutoLinear":
            for position, target in targets.items():
                cells[position] = at_least(means[position], target, "")
        table.add(name, *cells)


def luck_of(world: World, seed: int) -> Floats:
    """A round pays 1 if its number is below the rate. The world has a stream of its own."""
    return np.random.default_rng([seed, 1]).random(len(world.rates))


def play_rows(policy: Any, rows: list[dict[str, Any]], rates: Floats, luck: Floats) -> list[float]:
    """The rate of the arm that was played, in each round."""
    earned = []
    for row, row_rates, draw in zip(rows, rates, luck.tolist(), strict=True):
        arm, propensity = policy.choose(row)
        earned.append(rate := float(row_rates[arm]))
        policy.update(arm, float(draw < rate), row, propensity)
    return earned


def play(make: Make, world: World, seed: int) -> Floats:
    policy = make(world.rates.shape[1], world.context, seed=seed)
    return np.array(play_rows(policy, rows_of(world.visitors), world.rates, luck_of(world, seed)))


def data_table(makers: Makers, folder: Path, seeds: range, rounds: int) -> Table:
    paths = [folder / f"{name}.csv.gz" for name in DATA_SETS]
    for path in paths:
        if not path.exists():
            raise Missing(f"there is no {path}")

    def score(make: Make, seed: int) -> list[float]:
        means = [play(make, worlds.labelled(path, seed, rounds), seed).mean() for path in paths]
        return [*means, float(np.mean(means))]

    table = Table(
        f"Mean reward over up to {rounds:,} rows of labelled data: mean of {len(seeds)} shuffles",
        ["policy", *DATA_SETS, "mean"],
    )
    add_scores(table, makers, seeds, score, {-1: 0.8})
    return table


def share_of_gain(earned: Floats, rates: Floats) -> float:
    """0 for an even split, and 1 for always playing the visitor's best arm."""
    return float((earned.mean() - rates.mean()) / (rates.max(axis=1).mean() - rates.mean()))


def clicks_table(makers: Makers, seeds: range, rounds: int) -> Table:
    looks = rounds // 10, rounds

    def score(make: Make, seed: int) -> list[float]:
        earned = play(make, world := worlds.clicks(seed, rounds), seed)
        return [share_of_gain(earned[:n], world.rates[:n]) for n in looks]

    table = Table(
        "Share of the possible gain over an even split, on made-up clicks with ten arms and six "
        f"categories: mean of {len(seeds)} worlds",
        ["policy", *(f"{n:,} rounds" for n in looks)],
    )
    add_scores(table, makers, seeds, score, {1: 0.65})
    return table


def catalogue_share(make: Make, world: Catalogue, seed: int) -> float:
    items, rows, luck = rows_of(world.items), rows_of(world.visitors), luck_of(world, seed)
    first = dict(enumerate(items[:SHELF]))
    policy = make(first, world.context, attributes=world.attributes, seed=seed)
    earned, best = 0.0, 0.0
    for oldest, start in enumerate(range(0, len(rows), TURNOVER)):
        spell = slice(start, start + TURNOVER)
        earned += sum(play_rows(policy, rows[spell], world.rates[spell], luck[spell]))
        best += world.rates[spell, oldest : oldest + SHELF].max(axis=1).sum()
        if spell.stop < len(rows):
            policy.remove_arm(oldest)
            policy.add_arm(oldest + SHELF, attributes=items[oldest + SHELF])
    return earned / best


def catalogue_table(makers: Makers, seeds: range, rounds: int) -> Table:
    effects = 0.2, 0.7

    def score(make: Make, seed: int) -> list[float]:
        return [catalogue_share(make, worlds.catalogue(seed, rounds, e), seed) for e in effects]

    table = Table(
        f"Share of the best reward over {rounds:,} visits to a made-up shop, which replaces one of "
        f"its {SHELF} items every {TURNOVER} visits: mean of {len(seeds)} worlds",
        ["policy", *(f"items' own effect {effect}" for effect in effects)],
    )
    add_scores(table, makers, seeds, score, {0: 0.88, 1: 0.85})
    return table


def batched_share(make: Make, world: World, seed: int) -> float:
    policy, luck = make(world.rates.shape[1], world.context, seed=seed), luck_of(world, seed)
    earned = 0.0
    for batch in np.split(np.arange(len(luck)), BATCHES):
        visitors = {name: column[batch] for name, column in world.visitors.items()}
        arms = policy.select_many(visitors)
        rates = world.rates[batch, arms]
        policy.update_many(arms, (luck[batch] < rates).astype(float), visitors)
        earned += rates.sum()
    return earned / world.rates.max(axis=1).sum()


def segments_table(makers: Makers, seeds: range, batch: int) -> Table:
    spreads = 0.3, 0.6

    def both(seed: int) -> list[World]:
        return [worlds.segments(seed, BATCHES * batch, spread) for spread in spreads]

    def score(make: Make, seed: int) -> list[float]:
        return [batched_share(make, world, seed) for world in both(seed)]

    table = Table(
        f"Share of the best reward on 600 made-up segments and five arms, in {BATCHES} batches of "
        f"{batch:,}: mean of {len(seeds)} worlds",
        ["policy", *(f"spread {spread}" for spread in spreads)],
    )
    add_scores(table, makers, seeds, score, {0: 0.92})
    single = [[best_single_arm(world.rates) for world in both(seed)] for seed in seeds]
    table.add("the best single arm, known in advance", *map(figure, np.mean(single, axis=0)))
    return table


def best_single_arm(rates: Floats) -> float:
    return float(rates.sum(axis=0).max() / rates.max(axis=1).sum())
