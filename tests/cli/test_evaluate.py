import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import needs_duckdb
from typer.testing import CliRunner

import cbandit as cb
from cbandit.analysis.plots import draw
from cbandit.cli.app import app

LOGGING = np.array([0.5, 0.25, 0.25])


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Made-up clicks on items 1, 2 and 10, saved as log.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    shown = rng.choice(3, 2000, p=LOGGING)
    frame = pd.DataFrame(
        {
            "arm": np.array([1, 2, 10])[shown],
            "reward": (rng.random(2000) < 0.2 + 0.2 * shown).astype(int),
            "propensity": LOGGING[shown],
        }
    )
    frame.to_csv("log.csv", index=False)
    return frame


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def document(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def columns(frame):
    return frame.arm, frame.reward, frame.propensity


@pytest.mark.parametrize("ending", ["csv", "csv.gz", pytest.param("parquet", marks=needs_duckdb)])
def test_every_format_gives_what_the_library_does(log, tmp_path, ending):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress((tmp_path / "log.csv").read_bytes()))
    log.to_parquet("log.parquet")
    expected = cb.evaluate(cb.Fixed([1, 2, 10]), *columns(log), level=0.9)
    replayed = cb.replay(cb.UCB([1, 2, 10], alpha=1), *columns(log), level=0.9, seed=3)
    options = "--target", "uniform", "--level", 0.9, "--policy", "ucb:alpha=1", "--seed", 3
    found = document(f"log.{ending}", *options)
    for estimator in "ips", "snips", "dr":
        assert found["evaluation"][estimator] == pytest.approx(expected.to_dict()[estimator])
    assert found["replays"]["ucb:alpha=1"] == replayed.to_dict() | {"arms": ["1", "2", "10"]}


def test_open_bandit_dataset(data_folder):
    names = "--arm", "item_id", "--reward", "click", "--propensity", "propensity_score"
    printed = run(data_folder / "obd_bts_men.csv", *names, "--target", "uniform").stdout
    for figure in "0.00300863", "0.00318942", "655.71", "34 logged arms":
        assert figure in printed


@pytest.mark.parametrize(("label", "written"), [(int, int), (int, float), (str, int)])
def test_a_saved_policy_finds_its_arms_in_the_text(log, label, written):
    cb.Fixed([label(10), label(1)], weights=[3, 1]).save("saved.bandit")
    log.astype({"arm": written}).to_csv("log.csv", index=False)
    found = document("log.csv", "--target", "saved.bandit")["evaluation"]
    expected = cb.evaluate({10: 0.75, 1: 0.25}, *columns(log))
    assert found["dr"] == pytest.approx(expected.dr._asdict())
    assert not found["warnings"]


def test_the_tables_explain_themselves_and_the_printed_seed_repeats_them():
    cb.Fixed([1, "[red]\x1b[2J"]).save("saved.bandit")
    options = "log.csv", "--target", "saved.bandit", "--policy", "thompson", "--policy", "exp3"
    printed = run(*options).stdout
    assert r"never logged ('[red]\x1b[2J')" in printed and "\x1b" not in printed
    assert run(*options, "--seed", printed.split("seed ")[1].split()[0]).stdout == printed


def test_rewards_beyond_zero_and_one(log):
    log.assign(reward=50 * log.reward).to_csv("revenue.csv", index=False)
    for judged in ("--target", "uniform"), ("--policy", "ucb"):
        assert "give --reward-range" in run("revenue.csv", *judged).stderr
    assert run("revenue.csv", "--policy", "gaussian-thompson").exit_code == 0
    options = "--target", "uniform", "--policy", "ucb", "--seed", 0
    clicks = document("log.csv", *options)
    revenue = document("revenue.csv", *options, "--reward-range", "0,50")
    assert revenue["replays"]["ucb"]["pulls"] == clicks["replays"]["ucb"]["pulls"]
    assert revenue["evaluation"]["dr"]["high"] == pytest.approx(
        50 * clicks["evaluation"]["dr"]["high"]
    )


@pytest.mark.parametrize("value", ["0", "-0.5", "1.5", "", "NaN"])
def test_a_bad_propensity_is_named_by_its_row_in_the_file(tmp_path, value):
    (tmp_path / "bad.csv").write_text(f"arm,reward,propensity\na,1,0.5\n\nb,0,{value}\n")
    result = run("bad.csv", "--target", "uniform")
    assert result.exit_code == 2 and "bad.csv, row 4: propensity" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "say what to judge"),
        (["--target", "thompson"], "--policy replays"),
        (["--target", "log.csv"], "--target log.csv: "),
        (["--target", "uniform", "--arm", "item"], "no column 'item'"),
        (["--target", "uniform", "--level", "95"], "such as 0.95"),
        (["--target", "uniform", "--reward-range", "5"], "two numbers"),
        (["--target", "uniform", "--plot", "plot.txt"], ".png"),
        (["--policy", "hedge"], "every arm's reward"),
    ],
)
def test_bad_options(options, message):
    result = run("log.csv", *options)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


@pytest.mark.parametrize("judged", [("--target", "uniform"), ("--policy", "epsilon-first")])
def test_plot_is_written(tmp_path, judged):
    assert run("log.csv", *judged, "--plot", "plot.png").exit_code == 0
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_plot_shows_the_results(log):
    evaluation = cb.evaluate({10: 1}, *columns(log))
    replayed = cb.replay(cb.UCB([1, 2, 10]), *columns(log), seed=0)
    left, right = draw(evaluation, {"ucb": replayed}, 0.35, "plot.svg").axes
    assert tuple(left.lines[0].get_ydata()) == evaluation.ips[1:]
    assert tuple(right.lines[0].get_xydata()[-1]) == (replayed.rows_used, replayed.mean_reward)


def test_a_rounded_split_is_a_target():
    thirds = document("log.csv", "--target", "uniform")["evaluation"]
    rounded = document("log.csv", "--target", "1=0.333, 2=0.333, 10=0.333")["evaluation"]
    assert rounded["ips"] == pytest.approx(thirds["ips"])
    for target, message in ("1=0.5,2=0.4", "add up to 1"), ("1=0.5,1=0.5", "each arm once"):
        assert message in run("log.csv", "--target", target).stderr


def test_replay_needs_no_propensities_and_says_what_it_assumes(log):
    assert "by rejection is right if" in run("log.csv", "--policy", "ucb").stdout
    log[["arm", "reward"]].to_csv("log.csv", index=False)
    expected = cb.replay(cb.UCB([1, 2, 10]), log.arm, log.reward, seed=3)
    found = document("log.csv", "--policy", "ucb", "--seed", 3)["replays"]["ucb"]
    assert found == expected.to_dict() | {"arms": ["1", "2", "10"]}
    assert f"queues is right if {expected.assumption}" in run("log.csv", "--policy", "ucb").stdout
    assert "no column 'propensity'" in run("log.csv", "--target", "uniform").stderr
    assert "no column 'p'" in run("log.csv", "--policy", "ucb", "--propensity", "p").stderr


def test_a_target_decides_whether_case_tells_arms_apart(tmp_path):
    (tmp_path / "log.csv").write_text("arm,reward\na,1\nA,0\na,1\nb,0\n")
    for target, arms in ("A=0.5,B=0.5", ["A", "B"]), ("a=0.5,A=0.5", ["A", "a", "b"]):
        assert document("log.csv", "--propensity", 0.5, "--target", target)["arms"] == arms


def test_one_number_stands_for_equal_propensities(log):
    log[["arm", "reward"]].to_csv("log.csv", index=False)
    found = document("log.csv", "--target", "10=1", "--propensity", "0.25")["evaluation"]
    assert found["ips"]["value"] == pytest.approx(4 * (log.reward * (log.arm == 10)).mean())
    assert "--propensity 25" in run("log.csv", "--target", "uniform", "--propensity", "25").stderr


@needs_duckdb
def test_a_missing_arm_in_parquet_is_refused_by_row():
    for arms in pa.array(["a", None, "b"]).dictionary_encode(), [1.0, np.nan, 2.0]:
        table = pa.table({"arm": arms, "reward": [0, 1, 0], "propensity": [0.5] * 3})
        pq.write_table(table, "log.parquet")
        assert "row 2: arm is empty" in run("log.parquet", "--target", "uniform").stderr


@pytest.mark.parametrize("marker", ["NaN", "NA", "#N/A", "inf"])
def test_a_missing_number_among_the_arms_is_refused_by_row(tmp_path, marker):
    rows = f"arm,reward,propensity\n9.99,1,0.5\n{marker},0,0.5\n20,0,0.5\n"
    (tmp_path / "log.csv").write_text(rows)
    assert f"row 3: arm is {marker!r}" in run("log.csv", "--target", "uniform").stderr
    (tmp_path / "log.csv").write_text(rows.replace("20,", "DE,"))
    assert marker in document("log.csv", "--target", "uniform")["arms"]
