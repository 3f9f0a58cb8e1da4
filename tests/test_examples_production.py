"""The two programs of the production guide."""

import json
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

import cbandit as cb

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path)])
    return lambda name: runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_service_resumes_and_agrees_with_its_log(run, tmp_path):
    run("service.py")
    run("service.py")
    policy = cb.load(tmp_path / "banners.cbandit")
    log = pd.read_csv(tmp_path / "decisions.csv")
    events = pd.crosstab(log.banner, log.event).loc[list(policy.arms)]
    assert policy.rounds == 20_000
    assert policy.counts.tolist() == events.shown.tolist()
    assert policy.means * policy.counts == pytest.approx(events.clicked.to_numpy())
    assert not log.duplicated(["request", "event"]).any()
    assert log.propensity.between(0.02, 1).all()
    assert policy.best_arm == "members' sale"


def test_nightly_job_moves_traffic_to_the_best_variant(run, tmp_path):
    run("nightly.py")
    weights = json.loads((tmp_path / "weights.json").read_text(encoding="utf-8"))
    assert set(weights) == {"one page", "two steps", "express"}
    assert sum(weights.values()) == pytest.approx(1)
    assert min(weights.values()) >= 0.02
    assert weights["express"] > 0.9
