"""The benchmarks run, and their baselines are real bandits. No test here judges a time."""

import gzip
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import cbandit as cb

ROOT = Path(__file__).parents[1]
WITHOUT_PEERS = """
import sys
from benchmarks import roster
roster.BANDITS = ("UCB", "Exp3")
roster.POLICIES = (*roster.BANDITS, "Hedge")
if "ranking" in sys.argv:
    roster.POLICIES += ("Gittins", "Thompson")
from benchmarks import __main__, calls, players, wide
sys.modules.update(dict.fromkeys([*players.PEERS, "numba", "vowpalwabbit"]))
calls.SIZES, wide.SIZES = (10, 1000), (2, 10)
__main__.main()
"""


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT)])  # last: it must not hide a wheel
    return lambda name: import_module(f"benchmarks.{name}")


@pytest.mark.parametrize(
    ("section", "phrases"),
    [
        ("simulation", ["100,000 rounds", "missing", "two threads", "no peer"]),
        ("calls", ["missing", "empty pair", "by number of arms"]),
        ("serving", ["update_many", "afresh", "Saving and loading", "not run, because"]),
        ("drift", ["100,000 arms", "reshuffled", "eight workers", "log-normal", "2.5 days"]),
        ("personalising", ["not run, because", "missing", "even split", "shop", "single arm"]),
        ("contexts", ["no peer", "as a dict", "update_many", "longest", "5,000", "simulate"]),
        ("reports", ["groupby", "false winners", "90th pct", "misses the truth", "floor 0.05"]),
        ("wide", ["remove_arm", "lines of NumPy", "RewardTable", "a file of 10 arms"]),
        (
            "ranking",
            ["no real data", "99th percentile", "adversary", "time per round", "share of Thompson"],
        ),
    ],
)
def test_section_runs_without_peers_or_data(section, phrases, tmp_path, monkeypatch):
    monkeypatch.delenv("CBANDIT_DATA", raising=False)
    script = f"import sys; sys.path.append({str(ROOT)!r})" + WITHOUT_PEERS
    command = [sys.executable, "-X", "utf8", "-c", script, section, "--effort", "0.001"]
    output = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8", timeout=300)
    assert [phrase for phrase in phrases if phrase not in output] == []


def test_the_fleet_tables(benchmarks, monkeypatch):
    if shutil.which("redis-server") is None:
        pytest.skip("redis-server is not installed")
    monkeypatch.setattr(fleets := benchmarks("fleets"), "BANDITS", 100)
    assert [len(table.rows) for table in fleets.run(0.001)] == [2, 2, 4]


def test_chart_is_written(benchmarks, tmp_path):
    path = tmp_path / "chart.svg"
    benchmarks("chart").draw({10: {"UCB": {"cbandit": 100, "pymab": 4200, "river": 9000}}}, path)
    assert "42\N{MULTIPLICATION SIGN}" in path.read_text(encoding="utf-8")


def test_verdicts(benchmarks):
    harness = benchmarks("harness")
    assert "missed" in harness.at_least(4.9, 5) and "missed" not in harness.at_least(5, 5)
    assert "missed" in harness.at_most(5.1, 5) and "missed" not in harness.at_most(5, 5)


# Mean regret after 10,000 rounds on means (0.9, 0.8), from a separate simulator in C, with about
# four standard errors of a mean of 200 runs.
@pytest.mark.parametrize(
    ("name", "regret", "tolerance"),
    [("UCB", 87.02, 5), ("Exp3", 89.33, 4.5), ("KLUCB", 15.11, 2.5), ("Thompson", 10.37, 6)],
)
def test_numba_baselines_reach_the_expected_regret(benchmarks, name, regret, tolerance):
    pytest.importorskip("numba")
    loops = benchmarks("numba_loops")
    for source in loops.SOURCES:
        curve = loops.play(name, source, np.array([0.9, 0.8]), 10_000, 200)
        assert curve[-1] == pytest.approx(regret, abs=tolerance), source


def test_the_numba_gittins_reaches_the_regret_of_cbandit(benchmarks):
    pytest.importorskip("numba")
    means = np.linspace(0.05, 0.95, 10)
    ours = cb.simulate(cb.Gittins(10), cb.Bernoulli(means), 3000, 1000, seed=0).regret[-1]
    theirs = benchmarks("numba_loops").play("Gittins", "Generator", means, 3000, 1000)[-1]
    assert theirs == pytest.approx(ours, rel=0.07)


@pytest.mark.parametrize("name", ["EpsilonGreedy", "UCB", "Thompson"])
def test_numpy_baselines_choose_as_cbandit_does(benchmarks, name):
    counts, sums = np.array([30.0, 10.0, 20.0]), np.array([15.0, 4.0, 11.0])
    policy = getattr(cb, name)(3)
    policy.add_totals(range(3), counts, sums)
    plain = benchmarks("plain_numpy").POLICIES[name](counts, sums)
    shares = np.bincount([plain.select() for _ in range(4000)], minlength=3) / 4000
    assert shares == pytest.approx(policy.probabilities(), abs=0.035)


def test_the_numba_linucb_chooses_by_the_formula(benchmarks):
    pytest.importorskip("numba")
    linucb, world = benchmarks("numba_linucb"), benchmarks("contextual_players").traffic(4, 3, 300)
    state, grams, sums = linucb.start(4, 3), np.tile(np.eye(3), (4, 1, 1)), np.zeros((4, 3))
    for x, pays in zip(world.contexts, world.pays.astype(float), strict=True):
        solved = np.linalg.solve(grams, x)
        indices = (solved * sums).sum(axis=1) + np.sqrt(solved @ x)
        arm = linucb.select(*state, x)
        assert indices[arm] == pytest.approx(indices.max())
        linucb.update(*state, arm, pays[arm], x)
        grams[arm] += np.outer(x, x)
        sums[arm] += pays[arm] * x


@pytest.mark.parametrize(
    ("package", "adapter"),
    [
        ("vowpalwabbit", "Wabbit"),
        ("vowpalwabbit", "WabbitWithArmFeatures"),
        ("mabwiser", "Mabwiser"),
    ],
)
def test_contextual_peers_learn_from_numbers_and_categories(benchmarks, tmp_path, package, adapter):
    pytest.importorskip(package)
    # The label is the category in half of the rows, and the number's sign in the rest.
    rows = ["a b,0,yes", "c:|d,0,no", "?,1,yes", "?,-1,no"] * 100
    path = tmp_path / "made_up.csv.gz"
    path.write_bytes(gzip.compress("\n".join(["kind,size,label", *rows]).encode()))
    world = benchmarks("worlds").labelled(path, 0, 400)
    assert world.context == {"kind": ["?", "a b", "c:|d"], "size": float}
    make = getattr(benchmarks("contextual_peers"), adapter)
    assert benchmarks("personalising").play(make, world, 0)[-100:].mean() > 0.9


def test_personalising_reads_every_data_set(benchmarks, data_folder):
    personalising, folder = benchmarks("personalising"), data_folder / "contextual"
    table = personalising.data_table({"AutoLinear": cb.AutoLinear}, folder, [0], 300)
    scores = dict(zip(table.header, table.rows[0], strict=True))
    assert float(scores["mushroom"]) > 0.75  # Guessing earns a half.
