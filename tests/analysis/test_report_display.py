"""A report as text, HTML, JSON and a picture."""

import json
import pickle
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
import pytest

import cbandit as cb

LABELS = ["<b>5 & 6</b>", r"$\nonsense{$", "_\x1b[31m\n"]


def daily(period):
    sums = [100, 200, 190] * 3
    return cb.report(LABELS * 3, counts=[2000] * 9, sums=sums, period=np.repeat(period, 3))


def test_the_summary_names_the_leader_the_lift_and_the_rival():
    report = cb.report(["old", "new", "odd"], counts=[9000] * 3, sums=[300, 450, 440])
    assert report.summary.startswith("No winner yet: 'new' leads, at 50.0% above 'old' (+")
    assert "'odd' is still in the running; shipping 'new' now has an expected" in report.summary
    report = cb.report(["old", "new"], counts=[9000] * 2, sums=[600, 300])
    assert report.summary.startswith("'old' wins, with 95% confidence, and 'new' is 50.0% below it")
    report = cb.report([0, 1], counts=[9000] * 2, sums=[300, 600])
    assert report.summary.startswith("Arm 1 wins, with 95% confidence, at 100% above arm 0 (+")


def test_labels_stay_text(tmp_path):
    report = daily(["$a^$", "b", "c"])
    assert "\x1b" not in str(report)
    page = ElementTree.fromstring(report._repr_html_())
    names = ["".join(row[0].itertext()) for row in page.find("table/tbody")]
    assert names == [LABELS[1], r"_\x1b[31m\n", LABELS[0]]
    assert all(text.count("$") < 2 for text in page.itertext())
    figure = report.plot(tmp_path / "report.png")  # Typesetting would raise.
    assert [text.get_text() for text in figure.legends[0].get_texts()] == names


@pytest.mark.parametrize("period", [[1, 2, 3], [datetime(2026, 3, 1, hour) for hour in (1, 2, 3)]])
def test_the_picture_shows_the_figures(period, tmp_path):
    report = daily(period)
    lifts, rates, _ = report.plot(tmp_path / "report.svg").axes
    assert tuple(lifts.lines[0].get_xdata()) == report.lift[report.leader][1:]
    assert list(rates.lines[0].get_ydata()) == [0.1] * 3


@pytest.mark.parametrize(
    "report",
    [
        cb.report([0, 1], [0, 0]),
        cb.report([0, 1], [2.5, 2.5]),
        cb.report([True, False], [-1, 1e100]),
        cb.report([0, 1], [0, 1], period=[1, 2]),
        cb.report([0, 1], counts=[40, 40], sums=[0, 30], squares=[0, 90], tolerance=np.inf),
        cb.report(np.arange(3000) % 30, np.arange(3000) % 7),
    ],
    ids=["zeros", "constant", "extreme", "strangers", "control at 0", "many arms"],
)
def test_awkward_reports_render(report, tmp_path):
    plain = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert [row["arm"] for row in plain["arms"]] == list(report.arms)
    assert not {"nan", "inf"} & set(str(report).replace("%", " ").replace("+", " ").split())
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    assert report.plot(tmp_path / "report.svg").axes


def test_long_labels_are_cut_but_stay_apart():
    labels = [f"{'a' * 25}{middle}{'z' * 200}" for middle in "12"]
    table = str(cb.report(labels, [0, 1])).split("\n\n")[1]
    first, second = (line.split()[0] for line in table.splitlines()[1:])
    assert first != second and len(first) < 100
