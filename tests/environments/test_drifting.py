"""Drifting's rates have the statistics that it states, and a simulation follows them."""

import json
import pickle
from datetime import datetime, timedelta
from math import nan

import numpy as np
import pytest
from scipy.special import expit, logit

import cbandit as cb

DAY = 86_400.0
WEEK = 7 * DAY


def test_the_wandering_has_the_given_size_and_timescale():
    world = cb.Drifting([0.1] * 20_000, drift=0.5, timescale=timedelta(days=10), weekly=0)
    apart = np.array([0, 0.1, 0.5, 1, 1.5])
    shifts = logit(world.means_at((3 + apart) * 10 * DAY)) - logit(0.1)
    np.testing.assert_allclose(shifts.mean(axis=1), 0, atol=0.015)
    np.testing.assert_allclose(shifts.std(axis=1), 0.5, rtol=0.02)
    np.testing.assert_allclose(np.corrcoef(shifts)[0], np.sinc(apart), atol=0.03)


def test_arms_wander_independently_around_their_own_means():
    means = [0.02, 0.5, 0.9]
    world = cb.Drifting(means, timescale=DAY, weekly=0)
    shifts = logit(world.means_at(np.arange(20_000) * DAY)) - logit(means)
    np.testing.assert_allclose(shifts.mean(axis=0), 0, atol=0.01)
    np.testing.assert_allclose(np.cov(shifts.T), 0.3**2 * np.eye(3), atol=0.005)


def test_the_weekly_cycle_moves_every_arm_alike():
    times, means = np.linspace(0, 3 * WEEK, 50), [0.02, 0.5, 0.9]
    without = logit(cb.Drifting(means, weekly=0).means_at(times))
    expected = expit(without + 0.7 * np.sin(2 * np.pi * times / WEEK)[:, None])
    np.testing.assert_allclose(cb.Drifting(means, weekly=0.7).means_at(times), expected)


def test_certain_arms_stay_certain():
    world = cb.Drifting([0, 1], drift=10, weekly=10)
    assert world.means_at(np.arange(99) * DAY).tolist() == [[0, 1]] * 99


def test_times_come_in_any_form():
    world = cb.Drifting([0.3, 0.6])
    rates = world.means_at(2 * DAY).tolist()
    assert world.means_at(timedelta(days=2)).tolist() == rates
    assert world.means_at(np.array([48, 48], "m8[h]")).tolist() == [rates] * 2
    assert world.means_at([]).shape == (0, 2)
    for time in "2d", datetime(2026, 1, 1), np.datetime64("2026-01-01"), None:
        with pytest.raises(TypeError, match="since the start"):
            world.means_at(time)
    for time in -1, nan:
        with pytest.raises(ValueError, match="since the start"):
            world.means_at([0, time])


def test_the_seed_fixes_the_path_through_pickle_and_repr():
    world = cb.Drifting({"a": 0.3, "b": 0.6}, drift=0.4, timescale=DAY, weekly=0.1, seed=7)
    for twin in pickle.loads(pickle.dumps(world)), eval(repr(world), vars(cb).copy()):
        assert (twin.arms, twin.means) == (("a", "b"), None)
        assert twin.means_at(DAY).tolist() == world.means_at(DAY).tolist()
    other = cb.Drifting([0.3, 0.6], drift=0.4, timescale=DAY, weekly=0.1, seed=8)
    assert (other.means_at(DAY) != world.means_at(DAY)).all()


@pytest.mark.parametrize(("horizon", "tolerance"), [(50, 1e-9), (20_000, 0.005)])
def test_a_simulation_follows_the_rates(horizon, tolerance):
    world = cb.Drifting({"a": 0.3, "b": 0.35}, drift=0.6, timescale=WEEK)
    only_a = cb.Fixed(["b", "a"], weights=[0, 1])
    result = cb.simulate(only_a, world, horizon, runs=50, seed=0, duration=8 * WEEK)
    rates = world.means_at(np.arange(horizon) * 8 * WEEK / horizon)
    assert set(rates.argmax(axis=1)) == {0, 1}
    regret = np.cumsum(rates.max(axis=1) - rates[:, 0])[result.steps - 1]
    np.testing.assert_allclose(result.regret / result.steps, regret / result.steps, atol=tolerance)
    earned = np.diff(rates[:, 0].cumsum()[result.steps - 1], prepend=0)
    expected = earned / np.diff(result.steps, prepend=0)
    np.testing.assert_allclose(result.expected_reward, expected, atol=2 * tolerance)
    noise = 0.5 / np.sqrt(50 * horizon)
    assert result.reward_per_round[-1] == pytest.approx(rates[:, 0].mean(), abs=4 * noise)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["duration"] == 8 * WEEK


def test_phases_are_bounded():
    assert len(cb.Drifting([0.5] * 2)._phases(10, 1000 * WEEK)) == 10
    assert len(cb.Drifting([0.5] * 2, drift=0, weekly=0)._phases(10**15, WEEK)) == 1
    crowd = cb.Drifting(np.full(100_000, 0.5))
    ends = [end for end, _ in crowd._phases(10**15, 8 * WEEK)]
    assert ends == [10**13 * number for number in range(1, 101)]
    with pytest.raises(ValueError, match="100,000 arms change too often"):
        crowd._phases(10**6, 52 * WEEK)


def test_it_needs_a_duration():
    with pytest.raises(ValueError, match="with Drifting, give duration"):
        cb.simulate(cb.UCB(2), cb.Drifting([0.5, 0.4]), 100)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"means": {"a": 1.5}}, ValueError, "arm 'a' is 1.5"),
        ({"drift": -0.1}, ValueError, "drift"),
        ({"weekly": nan}, ValueError, "weekly"),
        ({"timescale": 0}, ValueError, "timescale"),
        ({"timescale": "4w"}, TypeError, "timescale"),
        ({"seed": None}, TypeError, "seed"),
        ({"seed": -1}, ValueError, "seed"),
    ],
)
def test_bad_settings(options, error, message):
    with pytest.raises(error, match=message):
        cb.Drifting(**{"means": [0.5]} | options)
