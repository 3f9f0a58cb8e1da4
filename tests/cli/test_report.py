"""`cbandit report`, on a made-up test."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import needs_duckdb
from typer.testing import CliRunner

import cbandit as cb
from cbandit.cli.app import app

ROWS = 3000
TOTALS = "daily.csv --successes clicks --trials views --period day"


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    visitor = rng.integers(0, 1000, ROWS)
    frame = pd.DataFrame(
        {
            "visitor": visitor,
            "day": np.datetime64("2026-03-08") + (np.arange(ROWS) // 300).astype("m8[D]"),
            "arm": np.where(visitor % 2, "bold", "plain"),
            "reward": 1 * (rng.random(ROWS) < 0.1 + 0.2 * (visitor % 2)),
        }
    )
    frame.to_csv("test.csv", index=False)
    daily(frame).to_csv("daily.csv", index=False)
    return frame


def daily(frame):
    groups = frame.assign(square=frame.reward**2).groupby(["day", "arm"], as_index=False)
    return groups.agg(views=("reward", "size"), clicks=("reward", "sum"), squares=("square", "sum"))


def run(command):
    return CliRunner().invoke(app, ["report", *shlex.split(command)], catch_exceptions=False)


def document(command):
    outcome = run(f"{command} --json")
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("", {}),
        (
            "--control PLAIN --level 0.9 --one-look",
            {"control": "plain", "level": 0.9, "one_look": True},
        ),
        ("--lower-is-better --tolerance 0.5", {"lower_is_better": True, "tolerance": 0.5}),
        ("--shares Plain=90%,bold=10%", {"shares": {"plain": 9, "bold": 1}}),
        ("--shares even", {"shares": [1, 1]}),
    ],
)
def test_options_reach_the_library(log, options, settings):
    expected = cb.report(log.arm, log.reward, **settings)
    assert document(f"test.csv {options}") == expected.to_dict()
    assert run(f"test.csv {options}").stdout == f"{expected}\n"


@pytest.mark.parametrize("ending", ["csv", "jsonl", pytest.param("parquet", marks=needs_duckdb)])
@pytest.mark.parametrize("prefix", ["", "u"])
def test_periods_and_units(log, ending, prefix):
    log = log.assign(visitor=prefix + log.visitor.astype(str)) if prefix else log
    log.to_csv("test.csv")
    log.to_parquet("test.parquet")
    log.to_json("test.jsonl", orient="records", lines=True, date_format="iso")
    expected = cb.report(log.arm, log.reward, period=log.day, unit=log.visitor, per_unit="sum")
    found = document(f"test.{ending} --period day --unit visitor --per-unit sum")
    assert found == expected.to_dict() and found["winner"] == "bold"


def test_totals_as_a_spreadsheet_saves_them(log):
    rows = daily(log).eval("views = 10 * views")
    expected = cb.report(rows.arm, counts=rows.views, sums=rows.clicks, period=rows.day)
    lines = [
        f"{row.day:%d.%m.%Y};{row.arm};{row.views / 1000:.3f};{row.clicks}"
        for row in rows.itertuples()
    ]
    text = [
        "Ausgeführt",
        "",
        "Day;Arm;Views;Clicks",
        *lines,
        "18.03.2026;bold;;",
        "Summe;;30.000;9",
    ]
    Path("daily.csv").write_bytes("\r\n".join(text).encode("cp1252"))
    outcome = run(f"{TOTALS} --encoding cp1252 --json")
    assert json.loads(outcome.stdout) == expected.to_dict()
    assert re.findall(r"row (\d+): skipped", outcome.stderr) == ["25", "24"]


def test_totals_of_money(log):
    rows = daily(log.assign(reward=12.125 * log.reward))
    rows.to_csv("daily.csv")
    expected = cb.report(rows.arm, counts=rows.views, sums=rows.clicks, squares=rows.squares)
    assert (
        document("daily.csv --sums clicks --squares squares --trials views") == expected.to_dict()
    )


def test_a_column_for_each_arm():
    Path("wide.csv").write_text("id,old,new\n1,0.5,0.7\n2,0.4,\n3,0.6,0.9\nTotal,1.5,1.6\n")
    expected = cb.report(
        ["old", "new", "old", "old", "new"], [0.5, 0.7, 0.4, 0.6, 0.9], control="old"
    )
    assert document("wide.csv --wide") == expected.to_dict()


def test_the_plot_is_written_and_names_stay_text(log):
    log.replace({"bold": "[red]\x1b[2J"}).to_csv("test.csv")
    printed = run("test.csv --period day --plot report.png").stdout
    assert r"[red]\x1b[2J" in printed and "\x1b" not in printed
    assert Path("report.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("daily.csv", "no column 'reward'"),
        ("daily.csv --successes clicks", "totals need --successes and --trials"),
        ("daily.csv --sums clicks --trials views", "--squares"),
        ("daily.csv --successes views --trials clicks", "row 2: views is .* no more than clicks"),
        ("daily.csv --sums views --squares clicks --trials squares", "row 2: clicks is .* least"),
        (f"{TOTALS} --unit day", "--unit needs a row for each observation"),
        ("test.csv --wide --arm arm", "--arm does not go with --wide"),
        ("test.csv --period arm", "--arm and --period both name"),
        ("test.csv --control old", "the arms are (bold, plain|plain, bold)"),
        ("test.csv --shares 90,10", "as in old=90,new=10"),
        ("test.csv --shares plain=1", "no entry for 'bold'"),
        ("test.csv --per-unit sum", "goes with --unit"),
        ("test.csv --tolerance -1", "tolerance"),
        ("test.csv --plot report.doc", r"\.png"),
    ],
)
def test_refusals(command, message):
    outcome = run(command)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert re.search(message, outcome.stderr)


def test_the_manual_shows_a_working_command_and_its_output():
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    section = page.partition("## Which arm wins")[2]
    rows, command, output = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:3]
    Path("daily.csv").write_text(rows)
    assert run(command.removeprefix("cbandit report")).stdout == output


@pytest.mark.parametrize("ending", ["csv", "jsonl", pytest.param("parquet", marks=needs_duckdb)])
@pytest.mark.parametrize("period", ["", "--period day"])
@pytest.mark.parametrize("word", ["Total", "All"])
@pytest.mark.parametrize("over", [["device"], ["day"], ["arm"], ["device", "arm", "day"]])
def test_subtotals_are_not_counted_twice(log, over, word, period, ending):
    keys = ["site", "arm", "device", "day"]
    log = log.assign(site="All sites", device=log.visitor % 3, views=1).astype({"day": str})
    rows = log.groupby(keys, as_index=False)[["reward", "views"]].sum()
    rows.to_csv("plain.csv", index=False)
    for key in over:
        rows = pd.concat([rows, rows.assign(**{key: word}).groupby(keys, as_index=False).sum()])
    rows.to_csv("cube.csv", index=False)
    rows.astype({"device": str}).to_parquet("cube.parquet", index=False)
    rows.to_json("cube.jsonl", orient="records", lines=True)
    options = f"--successes reward --trials views {period} --json"
    outcome = run(f"cube.{ending} {options}")
    assert outcome.stdout == run(f"plain.csv {options}").stdout != ""
    assert "skipped" in outcome.stderr and "counted" not in outcome.stderr


@pytest.mark.parametrize("others", ["Some,5,100", "Some,2,50\nFew,2,50"])
def test_an_arm_may_be_named_all(others):
    Path("daily.csv").write_text(f"arm,clicks,views\nAll,5,100\n{others}\n")
    outcome = run("daily.csv --successes clicks --trials views")
    assert "All" in outcome.stdout and "so it is counted" in outcome.stderr


def test_a_stray_time_does_not_change_the_grouping(log):
    times = np.datetime64("2026-03-08T00:00:00") + np.timedelta64(20, "s") * np.arange(ROWS)
    times[0] = np.datetime64("1970-01-01T00:00:00")
    log.assign(day=times).to_csv("test.csv")
    assert "grouped by hour" in run("test.csv --period day").stderr


def test_a_point_beside_bare_hundreds_is_in_doubt():
    text = "arm,reward\n" + "old,950\nnew,1.200\nold,870\nnew,1.450\n" * 30
    Path("test.csv").write_text(text)
    assert "1.2 or 1200" in run("test.csv").stderr
    assert document("test.csv --decimal comma")["winner"] == "new"
    Path("test.csv").write_text(text.replace("950", "9").replace("870", "8"))
    assert document("test.csv")["winner"] == "old"


def test_wide_takes_only_observations_of_arms():
    Path("wide.csv").write_text("seed,visitors,A,B\n7,900,0.5,0.7\n3,950,0.4,0.8\n")
    outcome = run("wide.csv --wide")
    assert re.findall(r"left out (\w+)", outcome.stderr) == ["seed", "visitors"]
    assert outcome.exit_code == 0 and "one observation" in outcome.stderr
    Path("wide.csv").write_text("metric,A,B\nvisitors,900,900\nconversions,20,40\n")
    outcome = run("wide.csv --wide")
    assert outcome.exit_code == 2 and "row 2: 'visitors' is a count" in outcome.stderr


@pytest.mark.parametrize(("inside", "noted"), [("A,0,x\nB,1,x\n", True), ("of,\ntext\n", False)])
def test_rows_between_stray_quotes_are_noted(inside, noted):
    Path("test.csv").write_text(f'arm,reward,size\nA,0,x\nB,1,x\nA,1,"5\n{inside}B,1,6"\nB,0,x\n')
    outcome = run("test.csv")
    assert outcome.exit_code == 0
    assert ("row 4: a quoted cell holds 2 lines" in outcome.stderr) == noted


def test_placeholders_for_an_arm_or_a_date_are_named(log):
    log = log.astype({"day": str})
    log.loc[0, ["arm", "day"]] = "(not set)", "0001-01-01"
    log.to_csv("test.csv")
    outcome = run("test.csv --period day --plot report.png")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "arm has '(not set)'" in outcome.stderr and "the date 0001-01-01" in outcome.stderr


def test_a_subtotal_may_spell_its_arm_otherwise():
    Path("daily.csv").write_text("arm,os,won,of\na,x,1,9\na,y,2,9\nA,All,3,18\nb,x,4,9\n")
    assert "row 4: skipped" in run("daily.csv --successes won --trials of").stderr
