"""The nightly job of the production guide."""

import json
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path)])
    return lambda name: runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_nightly_job_moves_traffic_to_the_best_variant(run, tmp_path, capsys):
    run("nightly.py")
    assert "express" in capsys.readouterr().out.split("day 7:")[1].split("\n", 1)[1]
    weights = json.loads((tmp_path / "weights.json").read_text(encoding="utf-8"))
    assert set(weights) == {"one page", "two steps", "express"}
    assert sum(weights.values()) == pytest.approx(1)
    assert min(weights.values()) >= 0.02
    assert weights["express"] > 0.9
