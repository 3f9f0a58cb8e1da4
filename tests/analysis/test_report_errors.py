"""Short, seeded runs of the simulations in the benchmarks' reports section."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def trials(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(__file__).parents[2])])
    return import_module("benchmarks.trials")


def test_equal_arms_seldom_have_a_winner(trials):
    runs = enumerate([*trials.EQUAL_ARMS.values()] * 6)
    assert np.mean([trial.verdict(seed)[0] is not None for seed, trial in runs]) <= 0.05


def test_an_arm_that_sells_seldom_but_dear_is_not_ruled_out_early(trials):
    trial = trials.Trial((1, 1), 0.1, 200, order_sigma=0.5, price=20, days=5)
    assert sum(trial.verdict(seed)[0] is not None for seed in range(60)) <= 3


def test_a_live_log_needs_no_periods(trials):
    assert sum(trials.live_log(seed) is not None for seed in range(10)) <= 1


def test_returning_visitors_need_a_unit(trials):
    assert sum(trials.returning_visitors(seed, 7) is not None for seed in range(20)) <= 1
    by_view = [trials.returning_visitors(seed, 7, by_unit=False) for seed in range(20)]
    assert sum(winner is not None for winner in by_view) >= 5


def test_a_lift_of_a_tenth_is_found_in_two_weeks(trials):
    winners, days = zip(*map(trials.TEN_PERCENT.verdict, range(41)), strict=True)
    assert set(winners) == {2} and np.median(days) <= 14


def test_scores_settle_in_hundreds(trials):
    winners, needed = zip(*map(trials.scores_needed, range(20)), strict=True)
    assert set(winners) == {1} and np.quantile(needed, 0.9) <= 400


def test_intervals_hold_the_truth(trials):
    runs = enumerate([*trials.UNEQUAL_ARMS.values()] * 5)
    assert (np.mean([trial.is_missed(seed) for seed, trial in runs], axis=0) <= 0.05).all()
