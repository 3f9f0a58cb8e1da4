"""Whether personalising would pay, on made-up logs where the answer is known."""

import numpy as np
import pytest

from cbandit.analysis.personalising import judge_personalising


def judged(seed, rows, rates, logging=None, effect=0.0, **options):
    """Arm 0 gains `effect` where the first feature is 1, and loses it where that is -1."""
    rng, rates = np.random.default_rng(seed), np.array(rates)
    logging = np.full(len(rates), 1 / len(rates)) if logging is None else np.array(logging)
    contexts = np.column_stack([rng.choice([-1.0, 1.0], rows), rng.normal(size=(rows, 3))])
    shown = rng.choice(len(rates), rows, p=logging)
    rewards = 1.0 * (rng.random(rows) < rates[shown] + effect * contexts[:, 0] * (shown == 0))
    return judge_personalising(
        range(len(rates)), shown, rewards, logging[shown], contexts, **options
    )


@pytest.mark.parametrize(
    ("rates", "logging"),
    [([0.3, 0.3], None), ([0.05] * 5, None), ([0.2, 0.3, 0.35], [0.85, 0.1, 0.05])],
)
def test_noise_is_not_taken_for_a_gain(rates, logging):
    claims = sum(judged(seed, 1000, rates, logging).pays for seed in range(150))
    assert claims <= 7  # At the nominal 2.5%, more has a chance of 3%.


def test_a_real_gain_is_found_and_measured():
    answers = [judged(seed, 4000, [0.3, 0.3, 0.2], effect=0.2) for seed in range(40)]
    assert all(answer.pays for answer in answers)
    assert sum(answer.gain.low < 0.1 < answer.gain.high for answer in answers) >= 35
    assert np.mean([answer.gain.value for answer in answers]) == pytest.approx(0.1, abs=0.01)


def test_a_feature_that_never_changes_the_best_arm_is_no_gain():
    answers = [judged(seed, 2000, [0.7, 0.2], effect=0.2) for seed in range(20)]
    assert {(answer.pays, answer.best_arm) for answer in answers} == {(False, 0)}


def test_a_rival_picked_by_a_confounded_mean_is_no_gain():
    """A is better for everyone, but the logger mostly shows B to those who click more."""
    rng = np.random.default_rng(0)
    keen = rng.integers(2, size=5000)
    usual = rng.random(5000) < 0.9
    shown = np.where(usual, keen, 1 - keen)
    rewards = 1.0 * (rng.random(5000) < 0.2 + 0.5 * keen - 0.1 * shown)
    assert rewards[shown == 1].mean() > rewards[shown == 0].mean()
    answer = judge_personalising([0, 1], shown, rewards, np.where(usual, 0.9, 0.1), {"keen": keen})
    assert (answer.pays, answer.best_arm) == (False, 0)


def test_wrong_propensities_give_no_answer():
    rng = np.random.default_rng(0)
    side, shown = rng.integers(2, size=(2, 2000))
    log = shown, 1.0 * (side == shown)
    assert judge_personalising([0, 1], *log, 0.5, {"side": side}).pays
    answer = judge_personalising([0, 1], *log, 0.25, {"side": side})
    assert not answer.pays and "the weights average" in answer.warnings[0]


def test_a_log_that_is_too_small():
    with pytest.raises(ValueError, match="2 arms and 100 rows at least; this one has 2 and 99"):
        judged(0, 99, [0.5, 0.5])
