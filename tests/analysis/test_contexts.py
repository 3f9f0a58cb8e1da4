"""evaluate and replay with contexts, on made-up logs whose true values are known."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import cbandit as cb
from cbandit.analysis import contexts as contexts_module

ARMS = ["red", "green", "blue"]
DECLARATION = {"country": ["DE", "FR"], "age": float}


def rates(frame):
    french, old = (frame.country == "FR").to_numpy(), (frame.age.to_numpy() - 20) / 50
    return np.column_stack([0.1 + 0.8 * french, 0.1 + 0.8 * old**2, np.full(len(frame), 0.3)])


def make_log(seed, rows, logging=((0.2, 0.3, 0.5), (0.6, 0.2, 0.2))):
    """The logger's split depends on the country. It returns the contexts, and the log's columns."""
    rng = np.random.default_rng(seed)
    french = rng.integers(2, size=rows)
    frame = pd.DataFrame(
        {"country": np.array(["DE", "FR"])[french], "age": rng.uniform(20, 70, rows)}
    )
    split = np.array(logging)[french]
    shown = np.arange(rows), (rng.random((rows, 1)) > split.cumsum(axis=1)).sum(axis=1)
    return frame, (
        np.array(ARMS)[shown[1]],
        1.0 * (rng.random(rows) < rates(frame)[shown]),
        split[shown],
    )


def trained(kind=cb.AutoLinear, arms=ARMS, **settings):
    frame, (shown, rewards, _) = make_log(1000, 600)
    policy = kind(arms, DECLARATION, seed=0, **settings)
    policy.update_many(shown, rewards, frame)
    return policy


FRAME, LOG = make_log(0, 3001)


@pytest.mark.parametrize("kind", [cb.AutoLinear, cb.LinUCB, cb.LinearThompson])
def test_estimates_follow_their_definitions(kind, monkeypatch):
    monkeypatch.setattr(contexts_module, "BLOCK_CELLS", 1000)
    target, (shown, rewards, propensities) = trained(kind, min_probability=0.05), LOG
    before = target.to_bytes()
    result = cb.evaluate(target, *LOG, contexts=FRAME.assign(ignored="text"))
    assert target.to_bytes() == before

    table = target.probabilities_many(FRAME)
    logged = np.arange(len(FRAME)), [ARMS.index(arm) for arm in shown]
    w, q = table[logged] / propensities, np.empty(table.shape)
    for fold in 0, 1:
        model = cb.AutoLinear(ARMS, DECLARATION)
        model.update_many(shown[1 - fold :: 2], rewards[1 - fold :: 2], FRAME[1 - fold :: 2])
        q[fold::2] = model.expected_many(FRAME[fold::2]).clip(0, 1)
    dr = (table * q).sum(axis=1) + w * (rewards - q[logged])
    assert result.ips.value == pytest.approx((w * rewards).mean())
    assert result.snips.value == pytest.approx(w @ rewards / w.sum())
    assert result.ess == pytest.approx(w.sum() ** 2 / (w @ w))
    assert result.dr.value == pytest.approx(dr.mean(), abs=1e-3)
    assert result.dr.high - result.dr.low == pytest.approx(
        3.92 * dr.std() / len(dr) ** 0.5, rel=0.1
    )
    assert result.warnings == ()


def test_intervals_hold_the_true_value():
    target, (everyone, _) = trained(), make_log(999, 200_000)
    truth = (target.probabilities_many(everyone) * rates(everyone)).sum(axis=1).mean()
    logs = (make_log(seed, 1000) for seed in range(100))
    found = np.array([cb.evaluate(target, *log, contexts=frame).dr for frame, log in logs])
    assert ((found[:, 1] <= truth) & (truth <= found[:, 2])).sum() >= 90
    assert found[:, 0].mean() == pytest.approx(truth, abs=0.008)


@pytest.mark.parametrize("target", [{"red": 1}, cb.Fixed(ARMS, [8, 1, 1]), 1.0 * (LOG[0] == "red")])
def test_contexts_narrow_the_doubly_robust_interval_of_any_target(target):
    plain, helped = cb.evaluate(target, *LOG), cb.evaluate(target, *LOG, contexts=FRAME)
    assert helped.dr.high - helped.dr.low < 0.95 * (plain.dr.high - plain.dr.low)
    assert helped.dr.low < (0.468 if isinstance(target, cb.Fixed) else 0.5) < helped.dr.high
    assert [*helped.ips, *helped.snips, helped.ess] == pytest.approx(
        [*plain.ips, *plain.snips, plain.ess]
    )


def test_rewards_in_another_range():
    shown, rewards, propensities = LOG
    unit = cb.evaluate(trained(), *LOG, contexts=FRAME)
    scaled = cb.evaluate(
        trained(), shown, 40 * rewards - 5, propensities, contexts=FRAME, reward_range=(-5, 35)
    )
    assert scaled.dr == pytest.approx([40 * x - 5 for x in unit.dr])


def test_choices_that_the_logger_never_made_for_some_visitors():
    frame, log = make_log(0, 4000, logging=((0.2, 0.3, 0.5), (0, 0.5, 0.5)))
    result = cb.evaluate(trained(), *log, contexts=frame)
    truth = (trained().probabilities_many(frame) * rates(frame)).sum(axis=1).mean()
    assert "the weights average" in result.warnings[0]
    assert result.dr.low < truth < result.dr.high
    run = cb.replay(trained(), *log, contexts=frame, seed=0)
    assert "should have been" in run.warnings[0]


def test_arms_that_only_one_side_has():
    result = cb.evaluate(trained(arms=[*ARMS, "new"], min_probability=0.1), *LOG, contexts=FRAME)
    assert "never logged ('new')" in result.warnings[0]
    only_red = cb.evaluate(cb.AutoLinear(["red"], DECLARATION), *LOG, contexts=FRAME)
    assert only_red.dr == pytest.approx(cb.evaluate({"red": 1}, *LOG, contexts=FRAME).dr)


def test_a_catalogue_with_attributes():
    rng = np.random.default_rng(0)
    prices, budgets, shown = rng.random(300), rng.random((6000, 1)), rng.integers(300, size=6000)
    chances = 0.5 + 1.8 * (budgets - 0.5) * (prices - 0.5)
    rewards = 1.0 * (rng.random(6000) < chances[np.arange(6000), shown])
    target = cb.AutoLinear(
        {arm: {"price": prices[arm]} for arm in range(290)}, 1, min_probability=0.002
    )
    taught = np.flatnonzero(shown[:3000] < 290)
    target.update_many(shown[taught], rewards[taught], budgets[taught])
    result = cb.evaluate(target, shown[3000:], rewards[3000:], 1 / 300, contexts=budgets[3000:])
    truth = (target.probabilities_many(budgets) * chances[:, :290]).sum(axis=1).mean()
    assert truth > 0.53 and result.dr.low < truth < result.dr.high


@pytest.mark.parametrize("judge", [cb.evaluate, cb.replay])
def test_contexts_are_required_and_checked(judge):
    with pytest.raises(TypeError, match="AutoLinear chooses by context: pass contexts="):
        judge(trained(), *LOG)
    with pytest.raises(ValueError, match="contexts has 3,000 rows, but the log has 3,001"):
        judge(trained(), *LOG, contexts=FRAME[1:])
    with pytest.raises(ValueError, match="age"):
        judge(trained(), *LOG, contexts=FRAME[["country"]])
    lower = FRAME.assign(country=FRAME.country.str.lower())
    assert "feature 'country' is missing, or" in judge(trained(), *LOG, contexts=lower).warnings[-1]


@pytest.mark.parametrize("target", [{"red": 1}, 1.0 * (LOG[0] == "red")])
@pytest.mark.parametrize(("index", "noun"), list(enumerate(["arm", "reward", "propensity"])))
def test_the_logs_own_columns_are_no_features(target, index, noun):
    with pytest.raises(ValueError, match=f"feature 'leak' repeats the log's {noun}"):
        cb.evaluate(target, *LOG, contexts=FRAME.assign(leak=LOG[index]))


def test_context_is_never_ignored():
    with pytest.raises(TypeError, match="Thompson would ignore the contexts"):
        cb.replay(cb.Thompson(ARMS), *LOG, contexts=FRAME)
    for ask in cb.winner, cb.intervals:
        with pytest.raises(TypeError, match="AutoLinear is contextual"):
            ask(trained())


def test_memory_does_not_grow_as_rows_times_arms():
    rng, rows, arms = np.random.default_rng(0), 20_000, 1000
    log = rng.integers(arms, size=rows), rng.random(rows), 1 / arms
    target, contexts = cb.AutoLinear(arms, 1), rng.random((rows, 1))
    tracemalloc.start()
    cb.evaluate(target, *log, contexts=contexts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * rows * arms / 8


@pytest.mark.parametrize("kind", [cb.AutoLinear, cb.LinUCB, cb.LinearThompson])
def test_replay_earns_what_serving_would(kind):
    frame, log = make_log(1, 20_000)
    policy = kind(ARMS, DECLARATION, seed=0)
    before = policy.to_bytes()
    run = cb.replay(policy, *log, contexts=frame, seed=0)
    assert policy.to_bytes() == before and run.warnings == ()
    assert run.rows_used == pytest.approx(0.2 * len(frame), rel=0.05)
    # The logger shows red to the French three times as often, but they are still half the rounds.
    assert (frame.country[run.accepted] == "FR").mean() == pytest.approx(0.5, abs=0.03)

    visitors, _ = make_log(2, run.rows_used)
    earned, rng = [], np.random.default_rng(0)
    for visitor, chances in zip(visitors.to_dict("records"), rates(visitors), strict=True):
        arm = policy.select(visitor)
        earned.append(chances[ARMS.index(arm)])
        policy.update(arm, float(rng.random() < earned[-1]), visitor)
    assert run.mean_reward == pytest.approx(np.mean(earned), abs=0.03)
    assert run.mean_reward > 0.6  # The best single arm earns 0.5.
