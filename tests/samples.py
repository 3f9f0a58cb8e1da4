"""What writing and testing the fixtures share. The pickles name this module and its classes."""

import json
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import cbandit as cb
from cbandit.format import VERSION, decode
from cbandit.stores import RedisStore, SQLiteStore

FOLDERS = [Path(__file__).parent / "fixtures" / f"version-{n}" for n in range(1, VERSION + 1)]
ARMS = ["red", "grün", 7, "old"]
SHARED = {
    "Exp3": partial(cb.Exp3, ARMS, horizon=200),
    "Thompson": partial(cb.Thompson, ARMS, prior={"red": (2, 5), 7: (0.5, 3)}),
    "Fixed": partial(cb.Fixed, ARMS, weights=[1, 2, 3, 4]),
}


class Recency(cb.Policy):
    """A user's policy, with attributes and learn()."""

    def __init__(self, arms, step=0.25, **shared):
        super().__init__(arms, **shared)
        self.step, self.scores = step, np.ones(len(self.arms))
        self.notes = {"made": (2026, "May"), 3: [None, True]}

    def weigh(self, arms):
        return self.scores[arms] + 0.01

    def learn(self, arm, reward, propensity):
        self.scores[arm] += self.step * (reward - self.scores[arm])


class Coins(cb.Environment):
    """A user's environment."""

    def __init__(self, chances):
        super().__init__(list(chances), means=list(chances.values()))
        self.chances = list(chances.values())

    def reward(self, arm, t, rng):
        return float(rng.random() < self.chances[arm])


def policy_state(policy):
    record = decode(policy.to_bytes())
    names = "arms", "settings", "counts", "means", "pending", "rounds", "dropped"
    state = {name: getattr(policy, name) for name in names}
    for name in "scalars", "removed", "generator", "latest", "attributes":
        state[name] = record[name]
    state["shared"] = record["lineage"] is not None and record["lineage"]["shared"]
    state["columns"] = {
        name: np.zeros(len(policy.arms)) + (0 if cells is None else cells)
        for name, cells in record["columns"].items()
    }
    if not isinstance(policy, cb.GaussianThompson):  # Its posterior differs between releases.
        state["probabilities"] = policy.probabilities()
    return state


def environment_state(environment):
    """Its rewards show the parameters that it has no attribute for."""
    turns = np.eye(len(environment.arms))
    runs = [
        cb.simulate(cb.Fixed(len(turns), weights=turn), environment, 6, 2, seed=0, duration=86_400)
        for turn in turns
    ]
    state = {name: getattr(environment, name) for name in ("arms", "means", "rounds")}
    return state | {"rewards": [run.reward_per_round for run in runs]}


def described(value):
    """What an object holds, as JSON data."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in (list, tuple):
        return [described(item) for item in value]
    if type(value) is dict:
        return {str(key): described(item) for key, item in value.items()}
    if callable(value):
        return value.__name__
    if isinstance(value, cb.Policy):
        state = policy_state(value)
    elif isinstance(value, cb.Environment):
        state = environment_state(value)
    elif isinstance(value, cb.Xoshiro256):
        state = {"state": value.state}
    elif isinstance(value, SQLiteStore):
        state = {"name": value.name, "file": Path(value.path).name}
    elif isinstance(value, Exception):
        state = {"message": str(value)}
    elif isinstance(value, tuple):
        state = value._asdict()
    elif isinstance(value, Mapping):
        state = dict(value)
    elif is_dataclass(value):
        state = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        state = {"arms": value.arms}
    return {"class": type(value).__name__} | described(state)


def assert_holds(actual, expected, place=""):
    """All that was recorded must be there. A later release may have more fields."""
    if isinstance(expected, dict | list):
        assert isinstance(expected, dict) or len(actual) == len(expected), place
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_holds(actual[key], expected[key], f"{place}/{key}")
    elif isinstance(expected, float):
        margin = 1e-6 if "/probabilities/" in place else 1e-12
        assert actual == pytest.approx(expected, rel=1e-12, abs=margin, nan_ok=True), place
    else:
        assert actual == expected, place


def members(folder, kind):
    """The files in one folder of the archive, by name."""
    with zipfile.ZipFile(folder / "samples.zip") as archive:
        paths = [path for path in archive.namelist() if path.startswith(f"{kind}/")]
        return {path.removeprefix(f"{kind}/"): archive.read(path) for path in paths}


def recorded(folder, name):
    return json.loads(members(folder, "expected")[f"{name}.json"])


def sqlite_copy(folder, name, scratch):
    return SQLiteStore(shutil.copy(folder / "stores.db", scratch), name)


def redis_copy(folder, name, client):
    client.delete(f"cbandit:{name}")
    client.hset(f"cbandit:{name}", mapping=members(folder, f"redis/{name}"))
    return RedisStore(client, name)


def resumed(store, checkpoint, make):
    """The states of a new worker, a restarted one and the first again, as each syncs in turn."""
    new, restarted = make(), cb.from_bytes(checkpoint)
    states = {"checkpoint": described(cb.from_bytes(checkpoint))}
    for name, worker in ("new", new), ("restarted", restarted), ("again", new):
        store.sync(worker)
        states[name] = described(worker)
    return states
