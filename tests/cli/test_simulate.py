import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cbandit as cb
from cbandit import cli
from cbandit.cli.app import app
from cbandit.cli.specs import POLICIES, make_policies

QUICK = "--horizon 300 --runs 5 --seed 1"
RATES = "arms.csv --arm name --successes won --trials tried"
MADE_UP_ARMS = "name,won,tried,rate\nred,9,10,0.9\nblue,40,50,0.8\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arms.csv").write_text(MADE_UP_ARMS)


def run(arguments):
    return CliRunner().invoke(app, ["simulate", *shlex.split(arguments)], catch_exceptions=False)


def printed(arguments):
    outcome = run(arguments)
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    return outcome.stdout


def refusal(arguments):
    outcome = run(arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    return outcome.stderr


@pytest.mark.parametrize(
    "arms", ["--means red=0.9,blue=0.8", "arms.csv --arm NAME --mean rate", RATES]
)
def test_json_is_what_the_library_computes(arms):
    document = json.loads(
        printed(f"{arms} {QUICK} --policy ucb:alpha=1 --delay 3 --batch-size 4 --threads 2 --json")
    )
    environment = cb.Bernoulli({"red": 0.9, "blue": 0.8})
    expected = cb.simulate(
        cb.UCB(2, alpha=1), environment, horizon=300, runs=5, seed=1, delay=3, batch_size=4
    )
    result = document["policies"]["ucb:alpha=1"]
    assert document["means"] == [0.9, 0.8]
    assert result["arms"] == ["red", "blue"]
    assert result["regret"] == expected.regret.tolist()


def test_times_and_drift_reach_the_library():
    spec = "thompson:half_life=2d"
    drift = "--drift 0.5 --drift-timescale 10d --drift-weekly 0 --drift-seed 4"
    arguments = f"--means 0.6,0.5 {QUICK} --duration 8w --lag 24h {drift} --policy {spec}"
    settings = {"drift": 0.5, "timescale": 864_000, "weekly": 0, "seed": 4}
    policy, world = cb.Thompson(2, half_life=172_800), cb.Drifting([0.6, 0.5], **settings)
    expected = cb.simulate(policy, world, 300, 5, seed=1, duration=4_838_400, lag=86_400)
    document = json.loads(printed(f"{arguments} --json"))
    result = document.pop("policies")[spec]
    assert document == {"means": [0.6, 0.5], "drifting": settings}
    assert (result["duration"], result["lag"]) == (4_838_400, 86_400)
    assert result["regret"] == expected.regret.tolist()
    table = printed(f"{arguments} --plot drift.png")
    assert table.startswith("2 arms, 5 runs of 300 rounds over 8 weeks, mean lag 1 day, seed 1\n")
    assert "by 0.5 in log-odds over 10 days" in table
    assert Path("drift.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", POLICIES)
def test_a_spec_takes_a_half_life_if_its_class_does(name):
    spec = f"{name}:half_life=90m"
    if POLICIES[name][0] in (cb.Exp3, cb.TsallisINF, cb.Hedge, cb.Fixed):
        assert "no setting 'half_life'" in refusal(f"--means 0.9,0.8 --policy {spec}")
    else:
        assert make_policies([spec], 2, horizon=50)[spec].settings["half_life"] == 5400


def test_the_table_ranks_the_default_set_and_its_seed_repeats_it():
    arguments = "--means 0.9,0.5 --horizon 300 --runs 5"
    table = printed(arguments)
    rows = [line.split() for line in table.splitlines()[4:11]]
    assert {row[0] for row in rows} == {
        "gittins",
        "thompson",
        "imed",
        "kl-ucb",
        "ucb",
        "exp3",
        "epsilon-greedy",
    }
    assert rows == sorted(rows, key=lambda row: float(row[1]))
    seed = re.search(r"seed (\d+)", table)[1]
    assert printed(f"{arguments} --seed {seed}") == table


def test_every_policy_runs_and_plots():
    policies = " ".join(f"--policy {name}" for name in POLICIES)
    document = json.loads(printed(f"--means 0.9,0.1 {QUICK} {policies} --json --plot all.png"))
    regrets = {name: result["mean_regret"] for name, result in document["policies"].items()}
    assert regrets.pop("fixed") == pytest.approx(120, abs=12)
    assert len(regrets) == len(POLICIES) - 1 and max(regrets.values()) < 60
    assert Path("all.png").read_bytes().startswith(b"\x89PNG")


def test_gaussian_arms_get_policies_for_unbounded_rewards():
    document = json.loads(printed(f"--means=-20,35 --sd 4 {QUICK} --json"))
    assert document["policies"]["gaussian-thompson"]["mean_pulls"][1] > 280


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("KLUCB", lambda: cb.KLUCB(2)),
        ("exp3-ix:learning-rate=0.5", lambda: cb.Exp3(2, implicit=True, learning_rate=0.5)),
        ("epsilon-first:commit=True", lambda: cb.EpsilonFirst(2, horizon=50, commit=True)),
        ("epsilon_first:horizon=1e3", lambda: cb.EpsilonFirst(2, horizon=1000)),
        ("thompson:prior=1,9,discount=.5", lambda: cb.Thompson(2, prior=(1, 9), discount=0.5)),
        ("ucb:half-life=1.5h,alpha=1", lambda: cb.UCB(2, alpha=1, half_life=5400)),
        ("ucb:half_life=1e3s", lambda: cb.UCB(2, half_life=1000)),
        ("ucb:half_life=none", lambda: cb.UCB(2)),
        ("ucb: reward_range=(-1, 5)", lambda: cb.UCB(2, reward_range=(-1, 5))),
    ],
)
def test_specs(spec, expected):
    assert repr(make_policies([spec], 2, horizon=50)[spec]) == repr(expected())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--runs 3", "give the arms"),
        ("--means '0.9;0.8'", "numbers with commas between"),
        ("--means 0,9,0,8", "9 must be between 0 and 1"),
        ("--means a=0.1,a=0.2", "a name of its own"),
        ("--means 0.9 0.8", "not both"),
        ("--means 0.9,0.8 --arm name", "columns of a file"),
        ("arms.csv --successes won", "--trials COLUMN"),
        ("absent.csv --mean rate", "absent.csv: No such file"),
        ("arms.csv --mean won", "row 2: won is 9 but must be between 0 and 1"),
        ("arms.csv --successes tried --trials won", "row 2: tried is 10 but must be no more than"),
        ("--means 0.9,0.8 --policy softmax", "choose from gittins, thompson"),
        ("--means 0.9,0.8 --policy ucb:beta=1", "no setting 'beta'; this policy takes alpha"),
        ("--means 0.9,0.8 --policy ucb:1", "name=value"),
        ("--means 0.9,0.8 --policy ucb:alpha=big", "alpha takes a number"),
        ("--means 0.9,0.8 --policy ucb:alpha=-1", "--policy ucb:alpha=-1: .*alpha"),
        ("--means 0.9,0.8 --policy ucb --policy ucb", "given twice"),
        ("--means 0.9,0.8 --duration 8", "--duration takes a positive number and a unit"),
        ("--means 0.9,0.8 --duration 3M", r"m \(minutes\)"),
        ("--means 0.9,0.8 --duration 0d", "duration, in seconds, must be"),
        ("--means 0.9,0.8 --duration 8w --lag=-1h", "--lag takes a positive number"),
        ("--means 0.9,0.8 --duration 8w --lag 1h --policy hedge", "Hedge cannot revise"),
        ("--means 0.9,0.8 --duration 8w --policy ucb:half_life=2", "half_life takes .* a unit"),
        ("--means 0.9,0.8 --policy ucb:half_life=2d", "half_life=2d needs .* --duration 8w"),
        ("--means 0.9,0.8 --lag 1h", "--lag needs .* --duration 8w"),
        ("--means 0.9,0.8 --drift 0", "--drift needs .* --duration 8w"),
        ("--means 0.9,0.8 --duration 8w --drift=-1", "drift must be"),
        ("--means 0.9,0.8 --duration 8w --drift 0.3 --sd 1", "cannot have --sd"),
        ("--means 0.9,0.8 --duration 8w --drift-weekly 0", "--drift-weekly needs --drift"),
        ("--means 0.9,0.8 --plot regret.doc", r"\.png"),
        ("--means 0.9,0.8 --plot absent/regret.png", "does not exist"),
        ("--means 0.9,0.8 --plot regret.png --panel pie", "no panel 'pie'"),
    ],
)
def test_bad_options(arguments, message):
    assert re.search(message, refusal(arguments))


@pytest.mark.parametrize(
    ("row", "means", "notice"),
    [
        ("Total,49,60,0.82", [0.9, 0.8], "row 4: skipped a row named as a total"),
        ("All names,49,60,0.82", [0.9, 0.8], "row 4: skipped the sum of the other rows"),
        ("green,0,0,0", [0.9, 0.8], "row 4: skipped a row with no tried"),
        ("red,1,10,0.1", [0.5, 0.8], "3 rows summed into 2 arms"),
    ],
)
def test_rows_that_are_not_arms(row, means, notice):
    Path("arms.csv").write_text(MADE_UP_ARMS + row)
    outcome = run(f"{RATES} {QUICK} --json")
    assert json.loads(outcome.stdout)["means"] == means and notice in outcome.stderr


def test_an_arm_that_is_the_sum_of_the_others_is_in_doubt():
    Path("arms.csv").write_text(MADE_UP_ARMS + "green,49,60,0.82")
    assert "row 4: won and tried are the totals" in refusal(RATES)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0.75\n0.25\n", ""),
        ("rate\r\n0,75\r\n\r\n0,25\r\n", ""),
        ("75%, 25%", ""),
        ("red,0.75\nblue,0.25\n", ""),
        ("day,a,b\n1,1,0.25\n1,0.5,0.25\nMedian,0,0\n", "--wide"),
        ("[0.75,0.25]", ""),
        ("0,75;0,25", ""),
        ("a,b\n1,0\n1,0\n0,1\n1,0\n", "--wide"),
        ("id,note,a,b\n7,x,1,0.25\n9,y,0.5,\n", "--wide"),
        ("v,won\na,yes\nb,no\na,no\nb,0.5\na,yes\na,yes\n", "--arm v --reward won"),
    ],
)
def test_shapes(text, options):
    Path("arms.txt").write_text(text)
    assert json.loads(run(f"arms.txt {options} {QUICK} --json").stdout)["means"] == [0.75, 0.25]


def test_names_reach_the_terminal_as_text():
    Path("arms.csv").write_text(MADE_UP_ARMS.replace("red", "[bold]:smile:\x1b[2J"))
    assert r"Best arm: [bold]:smile:\x1b[2J, mean 0.9" in printed(f"{RATES} {QUICK}")


def test_captions_with_line_breaks(data_folder):
    path = shlex.quote(str(data_folder / "captions_559.csv"))
    means = json.loads(printed(f"{path} --successes funny --trials count {QUICK} --json"))["means"]
    assert (len(means), means[0]) == (138, 77 / 456)


def test_the_manual_shows_working_commands_and_their_output():
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    Path("arms.csv").write_text(re.search(r"```csv\n(headline.*?)```", page, re.DOTALL)[1])
    rows = (f"{'DE' if row % 2 else 'FR'},{'tea' if row % 2 else 'map'}\n" for row in range(300))
    Path("visitors.csv").write_text("country,bought\n" + "".join(rows))
    first, *others = re.findall(r"^cbandit simulate (.*)", page, re.MULTILINE)
    shown = re.findall(r"^([a-z3-]+) +([\d.]+) +([\d.]+) ", page, re.MULTILINE)
    results = json.loads(printed(f"{first} --json"))["policies"]
    assert {name: result["mean_regret"] for name, result in results.items()} == {
        name: pytest.approx(float(regret), abs=6 * float(stderr)) for name, regret, stderr in shown
    }
    for arguments in others:
        assert printed(f"{arguments} {QUICK}")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "typer", None)
    with pytest.raises(SystemExit, match=r"needs typer.*cbandit\[cli\]"):
        cli.main()


@pytest.mark.parametrize(
    ("package", "arguments"),
    [("duckdb", "arms.parquet --mean rate"), ("matplotlib", f"{RATES} --plot regret.png")],
)
def test_only_what_uses_a_missing_package_is_refused(monkeypatch, package, arguments):
    monkeypatch.setitem(sys.modules, package, None)
    assert "Best arm: red" in run(f"{RATES} {QUICK}").stdout
    refused = run(f"{arguments} {QUICK}")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert f"needs {package}" in refused.stderr


def test_a_plain_run_loads_neither_matplotlib_nor_duckdb():
    command = [sys.executable, "-X", "importtime", "-m", "cbandit", "simulate"]
    outcome = subprocess.run(
        command + f"{RATES} {QUICK}".split(), capture_output=True, encoding="utf-8", check=True
    )
    assert "Best arm: red" in outcome.stdout
    assert "typer" in outcome.stderr
    assert not re.search(r"\| +(matplotlib|duckdb)", outcome.stderr)
