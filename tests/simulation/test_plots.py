import math

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import cbandit as cb
from cbandit.simulation.guarantees import lai_robbins_constant, own_bound

HORIZON = 400
COINS = cb.Bernoulli([0.9, 0.8])
STARS = cb.Categorical([1, 5], [[1, 9], [2, 8]])
TABLE = cb.RewardTable(np.tile([[1.0, 0.0], [0.0, 1.0]], (HORIZON // 2, 1)))
SWITCH = cb.Piecewise([(200, COINS), (200, cb.Bernoulli([0.1, 0.8]))])
UCB_BOUND = 80 * math.log(HORIZON) + 0.2


def simulated(policy, environment=COINS, **options):
    return cb.simulate(policy, environment, **{"horizon": HORIZON, "runs": 4, "seed": 0} | options)


def drawn(result, panel):
    ax = Figure().add_subplot()
    result.plot(panel, ax=ax)
    return ax


@pytest.mark.parametrize(
    ("policy", "environment", "expected"),
    [
        (cb.UCB(2), COINS, UCB_BOUND),
        (cb.UCB(2, horizon=HORIZON), COINS, UCB_BOUND),
        (cb.UCB(2, reward_range=(1, 5)), STARS, 4 * UCB_BOUND),
        (cb.Exp3(2), TABLE, 2 * math.sqrt(800 * math.log(2))),
        (cb.Exp3(2, horizon=HORIZON), COINS, math.sqrt(1600 * math.log(2))),
        (cb.Exp3(2, learning_rate=0.1), COINS, 10 * math.log(2) + 40),
        (cb.Hedge(2, horizon=HORIZON), TABLE, math.sqrt(200 * math.log(2))),
        (cb.EpsilonGreedy(2), COINS, 2.0),
    ],
)
def test_a_policy_is_drawn_beside_its_own_bound(policy, environment, expected):
    result = simulated(policy, environment)
    curve, bound = drawn(result, "bounds").lines
    np.testing.assert_array_equal(curve.get_ydata(), result.regret)
    assert bound.get_ydata()[-1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("policy", "environment", "options"),
    [
        (cb.UCB(2, alpha=2), COINS, {}),
        (cb.UCB(2, horizon=10), COINS, {}),
        (cb.UCB(2, discount=0.99), COINS, {}),
        (cb.UCB(2, min_probability=0.1), COINS, {}),
        (cb.UCB(2), COINS, {"delay": 1}),
        (cb.UCB(2), COINS, {"batch_size": 2}),
        (cb.UCB(2), TABLE, {}),
        (cb.Exp3(2), SWITCH, {}),
        (cb.Exp3(2, implicit=True), COINS, {}),
        (cb.Hedge(2), COINS, {}),
        (cb.EpsilonGreedy(2, power=1), COINS, {}),
        (cb.Thompson(2), COINS, {}),
    ],
)
def test_no_bound_where_its_proof_fails(policy, environment, options):
    assert own_bound(simulated(policy, environment, **options)) is None


def test_no_bound_for_a_policy_that_has_already_learned():
    policy = cb.UCB(2)
    policy.update(0, 0.0)
    assert own_bound(simulated(policy)) is None


def test_lai_robbins_is_drawn_for_bernoulli_arms_only():
    _, slope = drawn(simulated(cb.UCB(2)), "log_regret").lines
    assert slope.get_ydata()[-1] == pytest.approx(2.2521 * math.log(HORIZON), rel=1e-4)
    assert lai_robbins_constant(simulated(cb.EpsilonGreedy(2), cb.Gaussian([0.9, 0.8], 1))) == 0


def test_reward_lies_between_the_means():
    _, *levels = drawn(simulated(cb.UCB(2)), "reward").lines
    assert [line.get_ydata()[0] for line in levels] == pytest.approx([0.9, 0.85, 0.8])


def test_the_expected_reward_is_drawn_over_the_rounds_that_it_covers():
    result = simulated(cb.Fixed(2, weights=[1, 0]), SWITCH)
    (curve,) = drawn(result, "expected_reward").lines
    rounds, rewards = curve.get_path().vertices.T
    assert (rounds[0], rounds[-1]) == (0, HORIZON)
    assert rewards[rounds < 200] == pytest.approx(0.9)
    assert rewards[rounds > 200] == pytest.approx(0.1)


def test_names_stay_text(tmp_path):
    names = ["_hidden", r"$5 off \or $10"]
    table = cb.compare({name: cb.UCB(2) for name in names}, COINS, horizon=50, runs=2, seed=0)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        table.plot("regret", path=tmp_path / "names.svg")
    picture = (tmp_path / "names.svg").read_text(encoding="utf-8")
    assert all(f">{name}</text>" in picture for name in names)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("environment", "options"),
    [(cb.Bernoulli([0.5, 0.5]), {"horizon": 1, "runs": 1}), (TABLE, {}), (SWITCH, {})],
)
def test_awkward_results_draw_every_panel_without_warnings(environment, options, tmp_path):
    figure = simulated(cb.Exp3(2), environment, **options).plot(path=tmp_path / "all.svg")
    assert [bool(ax.lines) for ax in figure.axes] == [True] * 7


def test_bad_panels():
    result = simulated(cb.UCB(2))
    with pytest.raises(ValueError, match="no panel 'pie'; choose from regret"):
        result.plot("pie")
    with pytest.raises(ValueError, match="one ax holds one panel"):
        result.plot("regret", "reward", ax=Figure().add_subplot())
