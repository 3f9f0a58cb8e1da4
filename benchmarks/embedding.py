"""What embedding and shipping cost: a round inside other Cython code, the import, the wheel."""

import io
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import cbandit
from benchmarks.harness import Missing, Table, at_most, duration, race
from benchmarks.players import Means
from benchmarks.roster import BANDITS, INSTANCES, make
from benchmarks.simulation import compiled, per_round, two_threads

EXAMPLE = Path(__file__).parents[1] / "examples" / "embedding"
HORIZON = 200_000  # long enough that starting a simulation is under 1% of it
TIME_IMPORTS = """
from time import perf_counter
start = perf_counter()
import numpy
middle = perf_counter()
import cbandit
print(middle - start, perf_counter() - middle)
"""


def run(effort: float) -> Iterator[Table]:
    yield shipping(effort)
    if find_spec("Cython") is None:
        raise Missing("building the example needs Cython")
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        example = build_example(folder)
        yield rounds(example, effort)
        yield threads(example, effort)


def build_example(folder: str) -> Any:
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    subprocess.run(
        [sys.executable, "setup.py", "-q", "build_ext", "-i"],
        cwd=folder,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    sys.path.insert(0, folder)
    try:
        return import_module("mybandits")
    finally:
        sys.path.remove(folder)


def rounds(example: Any, effort: float) -> Table:
    table = Table(
        f"One round on 10 Bernoulli arms, in a run of {HORIZON:,}",
        ["Policy", "Instance", "Embedded", "Simulator", "Ratio"],
    )
    kinds = {name: partial(make, name) for name in BANDITS}
    for name, kind in (kinds | {"Gradient (the example's own)": example.Gradient}).items():
        for instance, means in INSTANCES.items():
            inside, simulator = race_rounds(kind, example.play, means, effort)
            ratio = at_most(inside / simulator, 1.5)
            table.add(name, instance, duration(inside), duration(simulator), ratio)
    return table


def threads(example: Any, effort: float) -> Table:
    table = Table("Simulating the example's own policy", ["Policy", "two threads against one"])
    means = INSTANCES["hard"]
    policy = example.Gradient(len(means))
    round_time = per_round({"one": compiled(policy, means)}, effort)["one"]
    table.add("Gradient", two_threads(policy, means, round_time, effort))
    return table


def race_rounds(kind: Any, play: Any, means: Means, effort: float) -> tuple[float, float]:
    world, n_arms = cbandit.Bernoulli(means), len(means)

    def embedded(runs: int) -> None:
        for seed in range(runs):
            play(kind(n_arms, seed=seed), world, HORIZON, seed + 1)

    def simulated(runs: int) -> None:
        for seed in range(runs):
            cbandit.simulate(kind(n_arms), world, HORIZON, 1, seed=seed, threads=1, progress=False)

    times = race({"embedded": embedded, "simulated": simulated}, effort)
    return times["embedded"] / HORIZON, times["simulated"] / HORIZON


def shipping(effort: float) -> Table:
    starts = [
        subprocess.check_output([sys.executable, "-c", TIME_IMPORTS]).split()
        for _ in range(max(2, round(15 * effort)))
    ]
    numpy_alone, added = np.array(starts, float).min(axis=0)
    table = Table("Import and size", ["Measure", "Value"])
    table.add("import numpy", duration(1e9 * numpy_alone))
    table.add("import cbandit, after it", at_most(1e3 * added, 20, " ms"))
    table.add("The package, zipped as in a wheel", at_most(zipped_size() / 1e6, 3, " MB"))
    return table


def zipped_size() -> int:
    archive, package = io.BytesIO(), Path(cbandit.__file__).parent
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as wheel:
        for path in package.rglob("*.*"):
            if path.suffix not in (".pyc", ".pyx"):
                wheel.write(path, path.relative_to(package.parent))
    return archive.tell()
