"""select + update from Python, against an empty compiled pair, the reference and the peers.

Every contender has seen each arm twice (Exp3, Hedge and Tsallis-INF need not), and plays on from
lap to lap. All times include the loop, which draws a Bernoulli reward from stored numbers.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cbandit
from benchmarks.harness import Table, Work, at_least, at_most, duration, figure, race
from benchmarks.players import PEERS, Means, loop, native
from benchmarks.roster import BANDITS, INSTANCES, POLICIES, spread_means
from cbandit import reference

Times = dict[str, dict[str, float]]  # nanoseconds per round, by policy and then by library

SIZES = (10, 1000, 100_000)
PEER_TARGETS = {10: 30, 1000: 40, 100_000: 100}
THOMPSON_PEER_TARGETS = {10: 20, 1000: 15, 100_000: 100}
SIMPLE = ("EpsilonGreedy", "UCB", "Exp3")  # held within 2.5 empty pairs, and the rest within 3
SLOW_REFERENCES = ("KLUCB", "GaussianThompson", "Gittins")  # too slow to wait for at 100,000 arms
RIVALS = {name: name for name in POLICIES} | {"Gittins": "Thompson"}  # No peer has a Gittins index.
CONTESTED = tuple(n for n in POLICIES if any(RIVALS[n] in p.policies for p in PEERS.values()))


def run(effort: float, chart: Path | None = None) -> Iterator[Table]:
    empty = empty_policy()
    by_size = {}
    for n_arms in SIZES:
        by_size[n_arms] = times = measure(spread_means(n_arms), empty, effort)
        yield peer_table(f"{n_arms:,} arms with means from 0.05 to 0.95", n_arms, times)
        if n_arms == 10:
            yield floor_table("10 arms with means from 0.05 to 0.95", times)
            hard = measure(INSTANCES["hard"], empty, effort)
            yield peer_table("10 arms, the hard instance", n_arms, hard)
            yield floor_table("10 arms, the hard instance", hard)
    yield growth_table(by_size)
    if chart is not None:
        from benchmarks.chart import draw

        draw(
            {n_arms: {name: by_size[n_arms][name] for name in CONTESTED} for n_arms in SIZES},
            chart,
        )


def empty_policy() -> Any:
    """floor.pyx, compiled in a temporary folder; None without Cython."""
    if find_spec("Cython") is None:
        return None
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shutil.copy(Path(__file__).with_name("floor.pyx"), folder)
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-q", "-i", "floor.pyx"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        spec = spec_from_file_location("floor", Path(folder, f"floor{EXTENSION_SUFFIXES[0]}"))
        assert spec and spec.loader
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
    return module.Empty()


def measure(means: Means, empty: Any, effort: float) -> Times:
    times = {}
    for name in POLICIES:
        contenders: dict[str, Work] = {"cbandit": native(cbandit, name, means)}
        if name not in SLOW_REFERENCES or len(means) <= 1000:
            contenders["reference"] = native(reference, name, means)
        if empty is not None and len(means) == 10:
            contenders["empty"] = loop(means, policy=empty)
        for label, peer in PEERS.items():
            if RIVALS[name] in peer.policies and len(means) <= peer.max_arms and find_spec(label):
                contenders[label] = peer.play(RIVALS[name], means)
        # A lap of a few rounds might only explore, which is far cheaper than being greedy.
        times[name] = race(contenders, effort, least=20 if name == "EpsilonGreedy" else 1)
    return times


def peer_table(instance: str, n_arms: int, times: Times) -> Table:
    table = Table(
        f"select + update against the peers, for Gittins their Thompson: {instance}",
        ["policy", "cbandit", *PEERS, "against the fastest"],
    )
    for name in CONTESTED:
        ours = times[name]["cbandit"]
        theirs = [time for label, time in times[name].items() if label in PEERS]
        target = (THOMPSON_PEER_TARGETS if name == "Thompson" else PEER_TARGETS)[n_arms]
        table.add(
            name,
            duration(ours),
            *(peer_cell(label, name, times[name]) for label in PEERS),
            at_least(min(theirs) / ours, target) if theirs else "no peer",
        )
    return table


def peer_cell(label: str, name: str, times: dict[str, float]) -> str:
    if RIVALS[name] not in PEERS[label].policies:
        return ""
    if label in times:
        return duration(times[label])
    return "too many arms" if find_spec(label) else "missing"


def floor_table(instance: str, times: Times) -> Table:
    table = Table(
        f"select + update against an empty compiled pair of calls: {instance}",
        ["policy", "cbandit", "empty pair", "ratio"],
    )
    for name in BANDITS:
        ours, floor = times[name]["cbandit"], times[name].get("empty")
        if floor is None:
            table.add(name, duration(ours), "missing", "needs Cython")
        else:
            target = 2.5 if name in SIMPLE else 3
            table.add(name, duration(ours), duration(floor), at_most(ours / floor, target))
    return table


def growth_table(by_size: dict[int, Times]) -> Table:
    table = Table(
        "select + update by number of arms (and speed-up over cbandit.reference)",
        ["policy", *(f"{n_arms:,}" for n_arms in by_size), "most arms against fewest"],
    )
    for name in POLICIES:
        rows = [times[name] for times in by_size.values()]
        growth = rows[-1]["cbandit"] / rows[0]["cbandit"]
        table.add(
            name,
            *map(beside_reference, rows),
            f"{figure(growth)}x (reads every arm)" if name == "Hedge" else at_most(growth, 10),
        )
    return table


def beside_reference(times: dict[str, float]) -> str:
    ours = times["cbandit"]
    lead = f"{figure(times['reference'] / ours)}x" if "reference" in times else "not run"
    return f"{duration(ours)} ({lead})"
