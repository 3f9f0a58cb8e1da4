"""Data that would mislead a plain comparison, and what `report` makes of it. All are made up."""

import numpy as np
import pytest

import cbandit as cb


def ramp_within_days(rng):
    """Equal arms over two days. Arm 1 gets most of each evening, when the rate is higher."""
    is_evening = np.arange(40_000) % 20_000 >= 10_000
    arms = (rng.random(40_000) < np.where(is_evening, 0.8, 0.2)).astype(int)
    return arms, rng.random(40_000) < np.where(is_evening, 0.08, 0.02), np.arange(40_000) // 20_000


def test_a_shift_within_the_day_does_not_pick_the_winner(tmp_path):
    rng, winners = np.random.default_rng(0), 0
    for _ in range(20):
        arms, clicks, days = ramp_within_days(rng)
        report = cb.report(arms, clicks, period=days)
        winners += report.winner is not None
    assert winners <= 1 and "within 2 periods" in str(report)
    curve = report.plot(tmp_path / "report.svg").axes[1].lines[0].get_ydata()
    assert curve == pytest.approx(
        [clicks[(arms == report.leader) & (days == d)].mean() for d in (0, 1)]
    )


@pytest.mark.parametrize("key", ["arm", "reward"])
def test_a_period_that_is_sorted_within_segments_stays_whole(key):
    rng = np.random.default_rng(0)
    arms, segments = rng.integers(0, 2, 20_000), rng.integers(0, 5, 20_000)
    clicks = rng.random(20_000) < 0.1 + 0.05 * arms
    order = np.lexsort((arms if key == "arm" else clicks, segments))
    report = cb.report(arms[order], clicks[order], period=np.zeros(20_000))
    assert report.difference[1].value == pytest.approx(
        clicks[arms == 1].mean() - clicks[arms == 0].mean()
    )


def test_a_period_with_only_returning_visitors_is_left_out():
    days = np.repeat([1, 2, 3], 400)
    units = np.r_[np.arange(400), np.arange(800)]
    report = cb.report(units % 2, units % 3 == 0, period=days, unit=units)
    assert report._table.periods == (1, 3) and report.counts == {0: 400, 1: 400}


@pytest.mark.parametrize("period", [None, [7] * 1000])
def test_unequal_traffic_in_one_period_is_the_first_warning(period):
    report = cb.report([0] * 900 + [1] * 100, np.arange(1000) % 2, period=period)
    assert "unequal traffic" in report.warnings[0]


def daily(counts, sums):
    days = np.repeat(np.arange(len(sums)), 2)
    return cb.report(
        [0, 1] * len(sums), counts=np.repeat(counts, 2), sums=sums.ravel(), period=days
    )


def test_running_totals_name_no_false_winner():
    rng = np.random.default_rng(0)
    runs = [
        daily(2000 * np.arange(1, 29), rng.binomial(2000, 0.03, (28, 2)).cumsum(0))
        for _ in range(40)
    ]
    assert sum(run.winner is not None or bool(run.ruled_out) for run in runs) <= 2
    assert all("running totals" in run.warnings[0] for run in runs)


def test_traffic_that_really_grows_still_has_a_winner():
    counts = 1000 * 2 ** np.arange(6)
    sums = np.random.default_rng(0).binomial(counts[:, None], [0.03, 0.04])
    assert daily(counts, sums).winner == 1


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]])
def test_totals_without_periods_are_taken_in_order(order):
    rows = np.array([[0, 9000, 180], [1, 1000, 20], [0, 1000, 50], [1, 9000, 450]])[order]
    report = cb.report(rows[:, 0], counts=rows[:, 1], sums=rows[:, 2])
    assert report.winner is None and report.difference[1].value == pytest.approx(0)


def test_totals_that_do_not_line_up_are_added_with_a_warning():
    report = cb.report(list("aba"), counts=[500, 1000, 500], sums=[5, 9, 5])
    assert report.counts == {"a": 1000, "b": 1000} and "added up" in report.warnings[0]


@pytest.mark.parametrize(
    ("extra", "per_unit", "warns"), [(1, "mean", True), (1, "sum", False), (0, "mean", False)]
)
def test_an_arm_that_brings_people_back_draws_a_warning(extra, per_unit, warns):
    rng = np.random.default_rng(0)
    arms = rng.integers(0, 2, 2000)
    units = np.repeat(np.arange(2000), 1 + rng.poisson(1 + extra * arms))
    report = cb.report(arms[units], rng.random(len(units)) < 0.1, unit=units, per_unit=per_unit)
    assert ('per_unit="sum"' in " ".join(report.warnings)) == warns


@pytest.mark.parametrize(
    "labels",
    [("Challenger", "Control (A)"), ("new", "old"), ("bold", "v1_old"), ("a holdout", "ctrl2")],
)
def test_the_default_control_is_known_by_its_label(labels):
    assert cb.report(labels, [0, 1]).control == labels[1]


def test_a_lift_against_the_raw_rates_is_explained():
    totals = {"counts": [9000, 1000, 1000, 9000], "period": [1, 1, 2, 2]}
    assert "opposite" in str(cb.report(list("abab"), sums=[900, 150, 10, 270], **totals))
    assert "opposite" not in str(cb.report(list("abab"), sums=[900, 150, 100, 1350], **totals))


def test_a_tolerance_in_points_is_refused_for_clicks():
    with pytest.raises(ValueError, match="one percentage point"):
        cb.report([0, 1], counts=[100, 100], sums=[3, 2], tolerance=1)


def test_a_tiny_loss_is_written_as_such():
    report = cb.report([0, 1], counts=[20_000] * 2, sums=[600, 715])
    assert "expected loss of under 0.01% of its rate" in report.summary


def test_a_stray_arm_does_not_swamp_the_loss():
    pair = cb.report(list("ab"), counts=[20_000] * 2, sums=[400, 420])
    report = cb.report(list("abc"), counts=[20_000, 20_000, 3], sums=[400, 420, 0])
    assert report.expected_loss == pytest.approx(pair.expected_loss)
    assert "leaving out 1 arm with too little data" in report.summary
    report = cb.report(list("abc"), counts=[20_000, 20_000, 3], sums=[400, 800, 0])
    assert report.summary.endswith("'c' is still in the running, with too little data to judge.")
