"""`report`'s figures against independent answers, and what it does with awkward input."""

import tracemalloc
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import cbandit as cb


@pytest.fixture(scope="module")
def log():
    rng, rows = np.random.default_rng(0), 6000
    arm = rng.choice(["old", "new", "odd"], rows)
    reward = (rng.random(rows) < np.where(arm == "new", 0.5, 0.2)) * rng.lognormal(1, 0.5, rows)
    day = [date(2026, 3, 1) + timedelta(int(row) // 1000) for row in range(rows)]
    return pd.DataFrame({"arm": arm, "reward": reward, "day": day})


def figures(report):
    estimates = report.means, report.lift, report.difference
    return [number for each in estimates for arm in sorted(each) for number in each[arm]]


def test_the_difference_is_that_of_a_regression_with_a_term_for_each_period(log):
    two = log[log.arm != "odd"].sort_values("arm")  # Rows sorted by arm leave each day whole.
    design = np.column_stack([two.arm == "new", pd.get_dummies(two.day)]).astype(float)
    report = cb.report(two.arm, two.reward, period=two.day, control="old")
    assert report.difference["new"].value == pytest.approx(
        np.linalg.lstsq(design, two.reward)[0][0]
    )
    assert (report.winner, report.ruled_out, report.warnings) == ("new", ("old",), ())


def test_one_look_is_close_to_the_textbook_intervals():
    rng = np.random.default_rng(1)
    a, b = rng.normal(10, 2, 20_000), rng.normal(10.1, 3, 20_000)
    report = cb.report(np.repeat([0, 1], 20_000), np.r_[a, b], one_look=True)
    welch = stats.ttest_ind(b, a, equal_var=False).confidence_interval()
    assert report.difference[1][1:] == pytest.approx(welch, abs=1e-4)
    assert report.means[0][1:] == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval(), 1e-4)
    clicks = cb.report([0, 1], counts=[90_000, 30_000], sums=[2700, 1200], one_look=True)
    risk = stats.contingency.relative_risk(1200, 30_000, 2700, 90_000).confidence_interval()
    assert np.add(clicks.lift[1][1:], 1) == pytest.approx([risk.low, risk.high], abs=0.005)


def test_totals_give_what_their_rows_give(log):
    log = log.sort_values("arm")
    cells = log.assign(square=log.reward**2, half=log.index % 2).groupby(["day", "arm", "half"])
    rows = cells.agg(n=("reward", "size"), s=("reward", "sum"), q=("square", "sum")).reset_index()
    totals = cb.report(rows.arm, counts=rows.n, sums=rows.s, squares=rows.q, period=rows.day)
    assert figures(totals) == pytest.approx(figures(cb.report(log.arm, log.reward, period=log.day)))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda cells: np.array([str(cell) for cell in cells]),
        lambda cells: cells.astype("category"),
        lambda cells: pl.Series(list(cells)),
        lambda cells: pl.Series([str(cell) for cell in cells], dtype=pl.Categorical),
        lambda cells: pa.chunked_array([list(cells[:10]), list(cells[10:])]),
        lambda cells: pa.array(list(cells)).dictionary_encode(),
    ],
)
def test_every_kind_of_column_gives_the_same_report_in_any_order_of_days(log, convert):
    mixed = log.iloc[np.lexsort((-(log.index // 1000), log.index % 1000))]
    report = cb.report(convert(mixed.arm), mixed.reward, period=convert(mixed.day))
    assert figures(report) == pytest.approx(figures(cb.report(log.arm, log.reward, period=log.day)))
    assert [str(day) for day in report._table.periods] == [f"2026-03-0{i}" for i in range(1, 7)]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, ">i4", np.float16, np.float32, float])
def test_numbered_arms(dtype):
    report = cb.report(np.array([1, 0, 0, 1, 1], dtype)[::-1], [1, 0, 1, 1, 1])
    assert report.counts == {0: 2, 1: 3}


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_unit_of_the_rewards_does_not_matter(log, scale):
    scaled, plain = cb.report(log.arm, log.reward * scale), cb.report(log.arm, log.reward)
    assert scaled.lift["new"] == pytest.approx(plain.lift["new"])


def test_a_large_offset_loses_no_variance():
    arms, scores = np.arange(2000) % 2, np.random.default_rng(0).normal(size=2000)
    far, near = cb.report(arms, scores + 1e9), cb.report(arms, scores)
    assert far.difference[1] == pytest.approx(near.difference[1], abs=1e-5)


def test_simpsons_paradox_does_not_pick_the_winner():
    totals = {"counts": [9000, 1000, 1000, 9000], "sums": [900, 150, 500, 4950]}
    assert cb.report(list("abab"), **totals, period=[1, 1, 2, 2]).difference["b"].value == (
        pytest.approx(0.05)
    )
    totals["sums"] = [1350, 100, 550, 4500]
    assert cb.report(list("abab"), **totals, period=[1, 1, 2, 2]).winner == "a"
    assert "give the periods" in cb.report(["a", "b"], counts=[900, 100], sums=[9, 1]).warnings[0]


def test_lower_is_better_mirrors_the_verdict(log):
    costs = cb.report(log.arm, -log.reward, lower_is_better=True)
    rewards = cb.report(log.arm, log.reward)
    assert (costs.winner, costs.ruled_out) == ("new", ("odd", "old"))
    assert costs.gain == pytest.approx(rewards.gain)
    assert np.isnan(costs.lift["new"].value) and "difference" in str(costs)


def test_a_tolerance_settles_a_tie():
    tie = {"arms": ["a", "b"], "counts": [10**6] * 2, "sums": [30_000, 30_010]}
    assert cb.report(**tie).winner is None
    assert cb.report(**tie, tolerance=0.0001).winner is None
    report = cb.report(**tie, tolerance=0.002)
    assert (report.winner, report.ruled_out) == ("b", ())
    assert "within 0.200 points" in report.summary


def test_zeros_alone_settle_nothing():
    assert cb.report([0, 1] * 5000, [0] * 10_000, tolerance=0.1).winner is None


def test_one_lucky_reward_does_not_lead():
    assert cb.report(list("abc"), counts=[1, 5000, 5000], sums=[1, 1500, 100]).winner is None
    assert cb.report(list("abc"), counts=[1, 5000, 5000], sums=[0, 1500, 100]).leader == "b"


def test_the_expected_loss_matches_draws_from_the_posteriors():
    counts, sums = np.array([20_000, 10_000, 5000]), np.array([620, 300, 145])
    draws = np.random.default_rng(0).beta(sums, counts - sums, (200_000, 3))
    report = cb.report([0, 1, 2], counts=counts, sums=sums)
    assert report.leader == 0
    assert report.expected_loss == pytest.approx((draws.max(axis=1) - draws[:, 0]).mean(), rel=0.06)


def test_the_gain_counts_a_late_arm_from_when_it_joined():
    counts, rates = np.array([500, 1500, 0, 200, 800, 2000]), np.array([0.1, 0.2, 0.4] * 2)
    report = cb.report(list("abcabc"), counts=counts, sums=counts * rates, period=[1] * 3 + [2] * 3)
    assert report.gain.value == pytest.approx(counts @ rates - 1000 * (0.3 + 0.7))


def test_arms_that_never_met_are_not_compared():
    report = cb.report(["a", "b"], counts=[9000, 9000], sums=[90, 900], period=[1, 2])
    assert report.winner is None and np.isnan(report.lift["b"].value)
    assert "never ran in the same period" in report.warnings[0]


def test_an_arm_that_lost_to_a_retired_arm_is_still_out():
    sums = [100, 200, 200, 400]
    report = cb.report(list("abbc"), counts=[5000] * 4, sums=sums, period=[1, 1, 2, 2])
    assert report.winner == "c"


def test_a_circle_of_defeats_has_no_winner():
    sums, period = [100, 300] * 3, [1, 1, 2, 2, 3, 3]
    report = cb.report(list("abbcca"), counts=[5000] * 6, sums=sums, period=period)
    assert report.winner is None and "changed over time" in report.warnings[0]


@pytest.mark.parametrize("key", ["arm", "reward"])
def test_sorted_rows_are_one_period_and_say_so(log, key):
    rows = log.sort_values(key)
    report = cb.report(rows.arm, rows.reward)
    assert figures(report) == pytest.approx(
        figures(cb.report(rows.arm, rows.reward, period=[0] * len(log)))
    )
    assert [f"sorted by {key}" in warning for warning in report.warnings] == [True]


@pytest.mark.parametrize(("key", "phrase"), [("arm", "seldom share"), ("reward", "same reward")])
def test_rows_sorted_within_days_draw_a_warning(log, key, phrase):
    rows = log.sort_values(["day", key])
    assert phrase in " ".join(cb.report(rows.arm, rows.reward).warnings)


def test_timestamps_are_cut_into_stretches_in_order_of_time(log):
    rows = log.assign(at=pd.date_range("2026-03-01", periods=len(log), freq="min", tz="Asia/Tokyo"))
    rows = rows.sort_values("arm")
    report = cb.report(rows.arm, rows.reward, period=rows["at"])
    assert (report.winner, report.warnings) == ("new", ())
    assert report.lift["new"] == pytest.approx(cb.report(log.arm, log.reward).lift["new"], abs=0.01)


@pytest.mark.parametrize("per_unit", ["mean", "sum"])
def test_a_visitor_counts_once_for_the_first_arm_and_period(log, per_unit):
    rows = log.assign(visitor=np.random.default_rng(1).integers(0, 3000, len(log)))
    rows = rows.sample(frac=1, random_state=0)
    each = rows.sort_values("day", kind="stable").groupby("visitor")
    each = each.agg({"arm": "first", "day": "first", "reward": per_unit})
    each = each.loc[rows.visitor.unique()]
    report = cb.report(rows.arm, rows.reward, period=rows.day, unit=rows.visitor, per_unit=per_unit)
    assert figures(report) == pytest.approx(
        figures(cb.report(each.arm, each.reward, period=each.day))
    )
    strayed = (rows.groupby("visitor").arm.nunique() > 1).sum()
    assert report.warnings[0].startswith(f"{strayed:,} of {len(each):,} units saw more than one")


def test_planned_shares():
    def warnings(counts, shares):
        return cb.report(["a", "b"], counts=counts, sums=[9, 9], shares=shares).warnings

    assert warnings([90_100, 9900], {"b": 10, "a": 90}) == ()
    assert "where 50.00% was planned" in warnings([51_000, 49_000], [1, 1])[0]
    assert "'c' got 0.00%" in warnings([5000, 5000], {"a": 1, "b": 1, "c": 1})[0]


def test_the_default_control_and_empty_arms():
    report = cb.report(["z", "paused", "a"], counts=[50, 0, 50], sums=[1, 0, 2])
    assert (report.arms, report.control) == (("z", "a"), "z") and "'paused'" in report.warnings[0]
    assert cb.report(["z", "a"], [1, 0]).control == "a"
    assert cb.report(["B", "Control"], [1, 0]).control == "Control"


def test_thousands_of_arms_take_little_memory():
    rates = np.r_[np.full(4999, 0.1), 0.3]
    sums = np.random.default_rng(0).binomial(2000, rates)
    tracemalloc.start()
    report = cb.report(np.arange(5000), counts=np.full(5000, 2000), sums=sums)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.winner == 4999 and peak < 20e6  # One number for each pair would take 200 MB.
    assert len(str(report).splitlines()) < 30


TOTALS = {"rewards": None, "counts": [10, 10], "sums": [1, 2]}


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"rewards": None}, TypeError, "either rewards"),
        ({"counts": [1, 1]}, TypeError, "either rewards"),
        ({"arms": [], "rewards": []}, ValueError, "0 rows"),
        ({"arms": ["a", "a"]}, ValueError, "only 'a' has"),
        ({"arms": ["a", None]}, ValueError, "row 1 of arms is missing"),
        ({"arms": pd.Series(["a", None])}, ValueError, "row 1 of arms is missing"),
        ({"arms": pl.Series(["a", None])}, ValueError, "row 1 of arms is missing"),
        ({"arms": pa.array(["a", None])}, ValueError, "row 1 of arms is missing"),
        ({"arms": pd.DataFrame({"a": [1, 2]})}, ValueError, "not a table"),
        ({"arms": [[1], [2]]}, TypeError, "text, numbers or dates"),
        ({"arms": "arm"}, TypeError, "list or an array"),
        ({"rewards": [1]}, ValueError, "1 rows where 2"),
        ({"rewards": [1, np.nan]}, ValueError, "row 1: rewards"),
        ({"rewards": [np.inf, 1]}, ValueError, "row 0: rewards"),
        ({"period": np.array(["2026-03-01", "NaT"], "M8[D]")}, ValueError, "row 1 of period"),
        ({"period": [1, date(2026, 3, 1)]}, TypeError, "one kind"),
        ({"unit": pd.Series([1, None], dtype="Int64")}, ValueError, "row 1 of unit"),
        ({"unit": [7, 7]}, ValueError, "saw more than one arm"),
        ({"per_unit": "max"}, ValueError, "per_unit"),
        ({"control": "c"}, cb.UnknownArmError, "'a' and 'b'"),
        ({"level": 95}, ValueError, "level"),
        ({"tolerance": -1}, ValueError, "tolerance"),
        ({"shares": [9, 1]}, ValueError, "need their arms"),
        ({"shares": {"a": 1}}, cb.UnknownArmError, "no entry for 'b'"),
        ({"shares": {"a": 1, "b": -1}}, ValueError, "negative"),
        (TOTALS | {"unit": [1, 2]}, TypeError, "unit needs rewards"),
        (TOTALS | {"sums": [1, 3.3]}, ValueError, "row 1: without squares"),
        (TOTALS | {"sums": [11, 3]}, ValueError, "row 0: without squares"),
        (TOTALS | {"squares": [1, 0.1]}, ValueError, "row 1: squares"),
        (TOTALS | {"counts": [10, 2.5]}, ValueError, "whole"),
        (TOTALS | {"counts": [10, 0]}, ValueError, "0 where the count is 0"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        cb.report(**{"arms": ["a", "b"], "rewards": [0, 1]} | changes)


def test_limits():
    many = np.arange(1_000_001)
    with pytest.raises(ValueError, match="right column"):
        cb.report(many, many)
    with pytest.raises(ValueError, match="longer periods"):
        cb.report(many[:4000], counts=many[:4000], sums=many[:4000], period=many[:4000])
