"""`simulate --label` and `evaluate --context`, on made-up visitors."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import needs_duckdb
from typer.testing import CliRunner

import cbandit as cb
from cbandit.cli.app import app
from cbandit.cli.specs import CONTEXTUAL

ROWS = 2000
DECLARATION = {"country": ["?", "DE", "NA"], "age": float}
SIMULATE = "simulate visitors.csv --label likes --runs 2 --seed 1"


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """Germans like red, and the others blue. It is saved as visitors.csv, and as log.csv."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    country, arm = rng.choice(DECLARATION["country"], ROWS), rng.choice(["red", "blue"], ROWS)
    likes = np.where(country == "DE", "red", "blue")
    made = pd.DataFrame(
        {
            "id": [f"u{row}" for row in range(ROWS)],
            "country": country,
            "age": rng.integers(18, 80, ROWS),
            "likes": likes,
            "arm": arm,
            "reward": 1 * (rng.random(ROWS) < 0.1 + 0.5 * (arm == likes)),
            "propensity": 0.5,
        }
    )
    save(made)
    return made


def save(frame):
    frame.drop(columns=["arm", "reward", "propensity"]).to_csv("visitors.csv")
    frame.drop(columns="likes").to_csv("log.csv", index=False)


def run(command):
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)


def printed(command):
    outcome = run(command)
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    return outcome.stdout


def document(command):
    return json.loads(printed(f"{command} --json"))


def log_of(frame):
    return frame.arm, frame.reward, frame.propensity


@pytest.mark.parametrize("ending", ["csv", pytest.param("parquet", marks=needs_duckdb)])
def test_simulate_gives_what_the_library_does(frame, ending):
    frame[["id", "country", "age", "likes"]].to_parquet("visitors.parquet")
    found = document(SIMULATE.replace("csv", ending))
    world = cb.Classification(frame[["country", "age"]], frame.likes)
    expected = cb.simulate(cb.AutoLinear(2, DECLARATION), world, runs=2, seed=1)
    assert found["features"] == {"country": ["?", "DE", "NA"], "age": "number"}
    assert list(found["left_out"]) == ["id"]
    assert found["policies"]["auto-linear"]["regret"] == expected.regret.tolist()
    assert expected.regret[-1] < 50 < 600 < found["policies"]["gittins"]["regret"][-1]


@pytest.mark.parametrize("name", CONTEXTUAL)
def test_contextual_policies_by_name(name):
    found = document(f"{SIMULATE} --context COUNTRY --policy {name}:min_probability=0.1")
    assert found["policies"][f"{name}:min_probability=0.1"]["regret"][-1] == pytest.approx(
        200, abs=50
    )
    assert "it needs features" in run(f"simulate --means 0.9,0.8 --policy {name}").stderr


def test_the_notes_say_how_columns_were_taken(frame):
    ages = frame.age.astype(object)
    ages[:3] = ["", "?", "NA"]
    rooms = np.resize(["1", "2", "3+"], ROWS)
    save(frame.assign(age=ages, row=range(ROWS), store=frame.age % 4, rooms=rooms, note=""))
    assert printed(f"{SIMULATE} --categories store").splitlines()[-5:] == [
        "Numbers: age (3 missing).",
        "Categories: country (3), store (4), rooms (3).",
        "Left out: id, which has 2,000 different values in 2,000 rows, as an id or a time does.",
        "Left out: row, which numbers the rows.",
        "Left out: note, which is empty.",
    ]


@pytest.mark.parametrize(
    ("cell", "cause"), [("3o", "must be a number"), ("1,500", "--decimal"), ("inf", "finite")]
)
def test_a_mistyped_number_does_not_make_categories(frame, cell, cause):
    save(frame.assign(age=frame.age.astype(object).where(frame.index != 5, cell)))
    error = run(SIMULATE).stderr
    assert f"row 7: age is {cell!r}" in error and cause in error


@pytest.mark.parametrize("command", [SIMULATE, "evaluate log.csv --context country,age"])
def test_features_are_spelt_as_any_other_column(frame, command):
    frame = frame.assign(age=frame.age * 100.25)
    save(frame)
    clean = document(command)
    euros = [f"{age:,.2f} €".translate(str.maketrans(",.", ".,")) for age in frame.age]
    countries = frame.country.where(frame.index % 9 > 0, frame.country.str.lower())
    save(frame.assign(age=euros, country=countries))
    outcome = run(f"{command} --json")
    assert json.loads(outcome.stdout) == clean
    assert "country 'de' taken as 'DE'" in outcome.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{SIMULATE} --context id", "id has 2,000 different values in 2,000 rows"),
        (f"{SIMULATE} --context agee", "has no column 'agee'"),
        (f"{SIMULATE} --context age,Likes", "likes is the --label column"),
        (f"{SIMULATE} --context age,,country", "name each column once"),
        (f"{SIMULATE} --context age --categories country", "none of the features"),
        (f"{SIMULATE} --sd 1", "--sd does not go with --label"),
        (f"{SIMULATE} --horizon 2001", "the table has 2,000 rows"),
        (f"{SIMULATE} --policy linucb:context=3", "there is no setting 'context'"),
        ("simulate visitors.csv --label id", "a column of a few classes"),
        ("simulate --label likes", "names a column of a file"),
        ("simulate --means 0.9,0.8 --context age", "--context goes with --label"),
        ("evaluate log.csv --context id", "leave it out of --context"),
        ("evaluate log.csv --context age,reward", "reward is the --reward column"),
        ("evaluate log.csv --target uniform --categories age", "--context; add that"),
        ("evaluate log.csv --policy auto-linear", "it needs features"),
    ],
)
def test_refusals(command, message):
    outcome = run(command)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


def test_the_answer_is_a_sentence():
    answer = printed("evaluate log.csv --context country,age --plot log.png").splitlines()[-1]
    assert answer.startswith("Personalising by country, age would pay: it earns 0.1")
    assert answer.endswith("than the best single arm, blue.")
    assert Path("log.png").stat().st_size > 1000
    assert printed("evaluate log.csv --context age").splitlines()[-1].startswith("This log ")
    assert "cannot tell" in printed("evaluate log.csv --context country --propensity 0.2")


def test_targets_and_replays_get_the_contexts(frame):
    options = "--context country,age --target uniform --policy linucb --policy ucb --seed 3"
    found, contexts = document(f"evaluate log.csv {options}"), frame[["country", "age"]]
    arms = ["blue", "red"]
    expected = cb.evaluate(cb.Fixed(arms), *log_of(frame), contexts=contexts)
    replayed = cb.replay(cb.LinUCB(arms, DECLARATION), *log_of(frame), contexts=contexts, seed=3)
    assert found["evaluation"]["dr"] == pytest.approx(expected.dr._asdict())
    assert found["replays"]["linucb"] == replayed.to_dict()
    gain = found["personalising"]["gain"]
    assert found["personalising"]["pays"] and gain["low"] < 0.5 / 3 < gain["high"]


@pytest.mark.parametrize("plain", [False, True])
def test_a_saved_policy_reads_the_features_that_it_declares(frame, plain):
    frame = frame.assign(store=1 + (frame.country == "DE"))
    save(frame.assign(store=frame.store * 1.0))
    contexts = frame[["store", "age"]].to_numpy() if plain else frame
    policy = cb.AutoLinear(["red", "blue"], 2 if plain else {"store": [1, 2], "age": float})
    policy.update_many(frame.arm, frame.reward, contexts)
    policy.save("policy.bandit")
    command = "evaluate log.csv --target policy.bandit"
    found = document(f"{command} --context store,age" if plain else command)["evaluation"]
    assert found == cb.evaluate(policy, *log_of(frame), contexts=contexts).to_dict()
    assert ("takes 2 unnamed numbers" in run(command).stderr) == plain
