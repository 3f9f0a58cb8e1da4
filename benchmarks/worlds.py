"""What contextual policies are played on: public labelled data, and three made-up worlds."""

import csv
import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# From the UCI Machine Learning Repository, where they are numbers 73, 148, 2, 81, 59 and 31.
DATA_SETS = ("mushroom", "shuttle", "adult", "pendigits", "letter", "covertype")
SHELF, TURNOVER = 20, 250  # The catalogue has 20 items on sale, and replaces one every 250 visits.

Columns = dict[str, NDArray[Any]]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class World:
    """A visitor for each round, and what each arm would pay that visitor on average."""

    context: dict[str, Any]  # the declaration of the features
    visitors: Columns
    rates: Floats  # rounds by arms


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]


def labelled(path: Path, seed: int, rounds: int) -> World:
    """The first rows of a shuffle. The arms are the labels, and the right one pays 1."""
    context, features, labels = read_labelled(path)
    order = np.random.default_rng(seed).permutation(len(labels))[:rounds]
    visitors = {name: column[order] for name, column in features.items()}
    return World(context, visitors, np.eye(labels.max() + 1)[labels[order]])


@cache
def read_labelled(path: Path) -> tuple[dict[str, Any], Columns, NDArray[np.intp]]:
    """A column of numbers is left as it is, and any other is a category."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        features = {name: np.array(cells) for name, *cells in zip(*csv.reader(file), strict=True)}
    labels = np.unique_inverse(features.pop("label")).inverse_indices
    context: dict[str, Any] = {}
    for name, cells in features.items():
        try:
            features[name], context[name] = cells.astype(float), float
        except ValueError:
            context[name] = sorted(set(cells.tolist()))
    return context, features, labels


def zipf_shares(n: int) -> Floats:
    weights = 1 / np.arange(1, n + 1)
    return weights / weights.sum()


def logistic(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


def clicks(seed: int, rounds: int, n_arms: int = 10) -> World:
    """Click rates near 3%, which depend far more on who the visitor is than on the arm."""
    luck = np.random.default_rng(seed)
    sizes = {"device": 3, "country": 8, "source": 5, "age": 4, "member": 2, "hour": 4}
    log_odds = luck.normal(-3.7, 0.2, n_arms)
    # The effects are drawn before any visitor, so that they do not depend on the number of rounds.
    keenness = {name: luck.normal(0, 0.35, size) for name, size in sizes.items()}
    taste = {name: luck.normal(0, 0.12, (size, n_arms)) for name, size in sizes.items()}
    visitors = {}
    for name, size in sizes.items():
        shares = zipf_shares(size)
        effects = taste[name] + (keenness[name] - keenness[name] @ shares)[:, None]
        visitors[name] = luck.choice(size, rounds, p=shares)
        log_odds = log_odds + effects[visitors[name]]
    context = {name: list(range(size)) for name, size in sizes.items()}
    return World(context, visitors, logistic(log_odds))


@dataclass(frozen=True)
class Catalogue(World):
    """The rates are for every item that is ever on sale, in the order of their arrival."""

    attributes: dict[str, Any]  # the declaration of the items' attributes
    items: Columns


def catalogue(seed: int, rounds: int, own_effect: float, shelf: int = SHELF) -> Catalogue:
    """Country and device set the taste for a genre, and income that for a price. Age is noise.

    `own_effect` is the deviation of the log odds that an item's attributes leave unexplained.
    """
    luck, n_items = np.random.default_rng(seed), shelf + rounds // TURNOVER
    genre, price = luck.integers(5, size=n_items), luck.normal(size=n_items)
    country, device = luck.integers(4, size=rounds), luck.integers(3, size=rounds)
    income, age = luck.normal(size=(2, rounds))
    taste = luck.normal(0, 0.6, (4, 5))[country] + luck.normal(0, 0.3, (3, 5))[device]
    appeal = luck.normal(-3, own_effect, n_items)
    return Catalogue(
        {"country": [0, 1, 2, 3], "device": [0, 1, 2], "income": float, "age": float},
        {"country": country, "device": device, "income": income, "age": age},
        logistic(appeal + taste[:, genre] + 0.4 * np.outer(income, price)),
        {"genre": [0, 1, 2, 3, 4], "price": float},
        {"genre": genre, "price": price},
    )


def segments(seed: int, rounds: int, spread: float, count: int = 600) -> World:
    """A few large segments and many small ones, whose rates scatter around 1% to 3% by arm."""
    luck = np.random.default_rng(seed)
    rates = luck.lognormal(np.log(np.linspace(0.01, 0.03, 5)), spread, (count, 5))
    segment = luck.choice(count, rounds, p=zipf_shares(count))
    return World({"segment": list(range(count))}, {"segment": segment}, rates[segment])
