import json
import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support import polars_column

import cbandit as cb


def make_log(rng, rows, logging, rates):
    """Clicks under a logger with fixed weights."""
    logging = np.asarray(logging) / np.sum(logging)
    arms = rng.choice(len(logging), rows, p=logging)
    return arms, (rng.random(rows) < np.asarray(rates)[arms]).astype(float), logging[arms]


def row_by_row(shares, arms, rewards, propensities):
    """Each estimator's terms, straight from the definitions."""
    w = shares[arms] / propensities
    dr = np.empty(len(arms))
    for fold in 0, 1:
        mine = np.arange(len(arms)) % 2 == fold
        model = np.full(len(shares), rewards[~mine].mean())
        for arm in set(arms[~mine]):
            model[arm] = rewards[~mine & (arms == arm)].mean()
        dr[mine] = (shares @ model + w * (rewards - model[arms]))[mine]
    return w, w * rewards, dr


LOG = make_log(np.random.default_rng(0), 2001, [5, 3, 2], [0.2, 0.5, 0.8])
TARGET = {0: 0.1, 1: 0.2, 2: 0.7}


@pytest.mark.parametrize("rows", [7, 100_001])
@pytest.mark.parametrize("limits", [(0, 1), (1, 5), (-30, 10)])
def test_estimates_follow_their_definitions(rows, limits):
    rng = np.random.default_rng(rows)
    arms, _, propensities = make_log(rng, rows, [8, 4, 2, 1, 1], [0] * 5)
    rewards = limits[0] + (limits[1] - limits[0]) * rng.beta(1 + arms, 2)
    shares = rng.dirichlet(np.ones(5))
    result = cb.evaluate(dict(enumerate(shares)), arms, rewards, propensities, reward_range=limits)
    w, ips, dr = row_by_row(shares, arms, rewards, propensities)
    assert result.ips.value == pytest.approx(ips.mean())
    assert result.snips.value == pytest.approx(ips.sum() / w.sum())
    assert result.dr.value == pytest.approx(dr.mean())
    assert result.ess == pytest.approx(w.sum() ** 2 / (w @ w))
    assert result.logged_mean == pytest.approx(rewards.mean())
    if rows > 1000:  # with plenty of data, no wider than the normal interval
        snips = w * (rewards - result.snips.value) / w.mean()
        for (_, low, high), terms in (result.ips, ips), (result.snips, snips), (result.dr, dr):
            assert high - low == pytest.approx(3.92 * terms.std() / math.sqrt(rows), rel=0.02)


def test_open_bandit_dataset(data_folder):
    log = pd.read_csv(data_folder / "obd_bts_men.csv")
    result = cb.evaluate(cb.Fixed(34), log.item_id, log.click, log.propensity_score)
    assert result.ips.value == pytest.approx(0.00300863, abs=5e-9)
    assert result.snips.value == pytest.approx(0.00318942, abs=5e-9)
    assert result.ess == pytest.approx(655.71, abs=5e-3)
    really_earned = pd.read_csv(data_folder / "obd_random_men.csv").click.mean()
    assert all(low < really_earned < high for _, low, high in result.estimates().values())


def test_the_three_kinds_of_target_agree():
    arms, rewards, _ = LOG
    by_mapping = cb.evaluate(TARGET, *LOG)
    by_policy = cb.evaluate(cb.Fixed(3, weights=[1, 2, 7]), *LOG)
    by_row = cb.evaluate([TARGET[arm] for arm in arms], *LOG)
    assert by_policy.dr == pytest.approx(by_mapping.dr)
    for result in by_policy, by_row:
        assert result.ips == pytest.approx(by_mapping.ips)
        assert result.snips == pytest.approx(by_mapping.snips)
    w = np.array([0.1, 0.2, 0.7])[arms] / LOG[2]
    model = np.where(np.arange(len(arms)) % 2, rewards[::2].mean(), rewards[1::2].mean())
    assert by_row.dr.value == pytest.approx(np.mean(model + w * (rewards - model)))


@pytest.mark.parametrize("rows", [1, 2, 31, 32, 33, 95])
def test_a_probability_per_row_sums_as_a_single_arm_does(rows):
    rewards, propensities = np.random.default_rng(rows).uniform(0.1, 1, (2, rows))
    log = ["only"] * rows, rewards, propensities
    by_row, by_arm = cb.evaluate(np.ones(rows), *log), cb.evaluate({"only": 1}, *log)
    for name, estimate in by_row.estimates().items():
        assert estimate == pytest.approx(by_arm.estimates()[name], rel=1e-9)


@pytest.mark.parametrize("shared", [True, False])
def test_many_labels_are_told_apart_whether_rows_share_their_objects_or_not(shared):
    rng = np.random.default_rng(0)
    arms, rewards, propensities = make_log(rng, 40_000, [1] * 5000, rng.random(5000))
    names, shares = [f"item {arm}" for arm in range(5000)], rng.dirichlet(np.ones(3000))
    logged = [names[arm] if shared else f"item {arm}" for arm in arms]
    result = cb.evaluate(dict(zip(names, shares, strict=False)), logged, rewards, propensities)
    weights = np.pad(shares, (0, 2000))[arms] / propensities
    assert result.ips.value == pytest.approx(np.mean(weights * rewards), rel=1e-9)


@pytest.mark.parametrize("names", [np.arange(3), np.array(["a", "b", "c"])])
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
@pytest.mark.parametrize("judge", [cb.evaluate, partial(cb.replay, seed=0)])
def test_a_removed_arm_is_like_one_that_the_policy_never_had(names, convert, judge):
    arms, *rest = make_log(np.random.default_rng(0), 500, [4, 1, 5], [0.2, 0.9, 0.5])
    pruned, plain = cb.Thompson(names), cb.Thompson(names[[0, 2]])
    pruned.remove_arm(names[1])
    log = convert(names[arms]), *rest
    assert str(judge(pruned, *log)) == str(judge(plain, *log))


def test_a_policy_is_judged_as_it_stands_and_is_left_alone():
    policy = cb.EpsilonGreedy(3, epsilon=0.3, seed=0)
    policy.update_many([0, 1, 2], [0, 0, 1])
    before = policy.to_bytes()
    expected = cb.evaluate({0: 0.1, 1: 0.1, 2: 0.8}, *LOG)
    assert cb.evaluate(policy, *LOG).snips == pytest.approx(expected.snips)
    assert policy.to_bytes() == before


@pytest.mark.parametrize("convert", [list, tuple, np.array, pd.Series, polars_column])
def test_labels_and_column_types(convert):
    names = ["red", "green", "blue"]
    columns = [names[arm] for arm in LOG[0]], (LOG[1] > 0).tolist(), LOG[2].tolist()
    result = cb.evaluate({"blue": 0.7, "red": 0.1, "green": 0.2}, *map(convert, columns))
    assert result.dr == pytest.approx(cb.evaluate(TARGET, *LOG).dr)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, float, object])
def test_logged_arms_that_the_target_lacks_weigh_nothing(dtype):
    arms, rewards, propensities = make_log(np.random.default_rng(1), 70_000, [1] * 3, [0.5] * 3)
    arms[-1] = 9  # first seen long after the others
    result = cb.evaluate({2: 1}, arms.astype(dtype), rewards, propensities)
    assert result.snips.value == pytest.approx(rewards[arms == 2].mean())
    assert not result.warnings


HALVING = 0.5 ** np.arange(8)


@pytest.mark.parametrize(
    ("logging", "shares", "rates", "rows"),
    [
        ([93] + [1] * 7, [1 / 8] * 8, [0.005] * 8, 3000),
        (HALVING, [1 / 8] * 8, np.linspace(0.002, 0.008, 8), 8000),
        ([19, 1], [0, 1], [0.004, 0.006], 8000),
        ([999, 1], [0.5, 0.5], [0.005, 0.05], 1000),  # often never logged
    ],
)
def test_coverage_with_rare_clicks_and_heavy_weights(logging, shares, rates, rows):
    rng, trials, truth = np.random.default_rng(2), 600, np.dot(shares, rates)
    covered, normal_covered = np.zeros(3), 0
    for _ in range(trials):
        arms, clicks, propensities = make_log(rng, rows, logging, rates)
        result = cb.evaluate(dict(enumerate(shares)), arms, clicks, propensities)
        covered += [low <= truth <= high for _, low, high in result.estimates().values()]
        terms = np.array(shares)[arms] / propensities * clicks
        normal_covered += abs(terms.mean() - truth) <= 1.96 * terms.std() / math.sqrt(rows)
    assert (covered / trials >= 0.95).all()
    assert normal_covered / trials < 0.92


def test_coverage_on_an_adaptive_log():
    rates, trials, covered = np.array([0.003, 0.005, 0.02]), 200, np.zeros(3)
    rng = np.random.default_rng(3)
    for seed in range(trials):
        logger, batches = cb.Maillard(3, min_probability=0.01, seed=seed), []
        for _ in range(10):
            arms, propensities = logger.choose_many(1000)
            batches.append((arms, rng.random(1000) < rates[arms], propensities))
            logger.update_many(*batches[-1])
        result = cb.evaluate(cb.Fixed(3), *np.concatenate(batches, axis=1))
        covered += [low <= rates.mean() <= high for _, low, high in result.estimates().values()]
    assert (covered / trials >= 0.95).all()


def test_a_higher_level_widens_the_intervals():
    narrow, wide = (cb.evaluate(TARGET, *LOG, level=level).dr for level in (0.5, 0.99))
    assert wide.low < narrow.low < narrow.value < narrow.high < wide.high


def test_arms_never_logged_may_have_any_reward():
    result = cb.evaluate({0: 0.6, "new": 0.4}, *LOG)
    for _, low, high in result.estimates().values():
        assert 0.09 < low < 0.6 * 0.2 and 0.6 * 0.2 + 0.4 < high < 0.55 + 0.2
    assert "40% of its choices to arms that were never logged ('new')" in str(result)


@pytest.mark.parametrize("target", [{"0": 1.0}, np.zeros(2001)])
def test_a_log_that_says_nothing_gives_the_whole_range(target):
    result = cb.evaluate(target, *LOG)
    assert [estimate[1:] for estimate in result.estimates().values()] == [(0, 1)] * 3
    assert result.ess == 0 and "effective sample size is only 0" in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["snips"]["value"] is None


@pytest.mark.parametrize("target", [{0: 0.5, 1: 0.5}, np.full(5000, 0.5)])
def test_a_logger_that_stopped_exploring(target):
    arms, propensities = np.zeros(5000, int), np.ones(5000)
    arms[:10], propensities[:20] = 1, 0.5
    result = cb.evaluate(target, arms, arms == 1, propensities)
    assert "the weights average 0.502, not 1" in str(result)
    assert all(low < 0.01 and high > 0.49 for _, low, high in result.estimates().values())


def test_other_warnings():
    arms, rewards, propensities = LOG
    assert "Warning" not in str(cb.evaluate(TARGET, *LOG))
    assert not cb.evaluate(cb.Fixed(3), arms, rewards, np.full(2001, 0.3334)).warnings
    assert "can be trusted" in str(cb.evaluate(TARGET, arms, rewards, propensities / 2))
    assert "one row holds" in str(cb.evaluate(TARGET, arms, 0 * rewards, propensities))
    one_row = cb.evaluate({"a": 1}, ["a"], [1], [1])
    assert "effective sample size is only 1" in str(one_row)
    assert all(low < 0.05 and high == 1 for _, low, high in one_row.estimates().values())


def test_the_reward_range_comes_from_the_policy_or_is_asked_for():
    arms, clicks, propensities = LOG
    stars = 1 + 4 * clicks
    with pytest.raises(ValueError, match=r"row \d+: the reward is 5 .* pass reward_range"):
        cb.evaluate(TARGET, arms, stars, propensities)
    rated = cb.evaluate(cb.Exp3(3, reward_range=(1, 5)), arms, stars, propensities)
    assert rated.snips == pytest.approx(1 + 4 * np.array(cb.evaluate(cb.Exp3(3), *LOG).snips))


@pytest.mark.parametrize("judge", [cb.evaluate, cb.replay])
@pytest.mark.parametrize(
    ("column", "value"),
    [(2, bad) for bad in (0, -0.1, 1.01, 1e-200, math.nan, math.inf, None, "half")]
    + [(1, bad) for bad in (2, math.nan, -math.inf, None)]
    + [(0, bad) for bad in (None, math.nan, math.inf)],
)
def test_a_bad_cell_is_refused_by_row(judge, column, value):
    columns = [part.tolist() for part in LOG]
    columns[column][1234] = value
    with pytest.raises(ValueError, match="row 1234: "):
        judge(cb.UCB(3), *columns)


@pytest.mark.parametrize("judge", [cb.evaluate, cb.replay])
def test_unequal_or_empty_columns(judge):
    with pytest.raises(ValueError, match=r"propensities has 2,000 rows .* row 2000"):
        judge(cb.UCB(3), LOG[0], LOG[1], LOG[2][:-1])
    with pytest.raises(ValueError, match="no rows"):
        judge(cb.UCB(3), [], [], [])


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ({0: 0.5, 1: 0.4}, {}, "add up to 1, not 0.9"),
        ({0: 1.5, 1: -0.5}, {}, "probability of 0 must be between 0 and 1"),
        ([0.1, 0.2, 0.7], {}, "one probability for each row"),
        ("uniform", {}, "a dict from arm to probability"),
        (np.full(2001, 2.0), {}, "row 0: the target's probability is 2"),
        (TARGET, {"level": 95}, "such as 0.95"),
        (TARGET, {"reward_range": (1, 0)}, "low < high"),
        (TARGET, {"reward_range": (0, math.inf)}, "low < high"),
    ],
)
def test_bad_arguments(target, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cb.evaluate(target, *LOG, **options)


def test_shares_may_be_rounded():
    thirds = cb.evaluate(dict.fromkeys(range(3), 1 / 3), *LOG)
    for share in 0.33, 0.333, 0.334:
        assert cb.evaluate(dict.fromkeys(range(3), share), *LOG).ips == pytest.approx(thirds.ips)
    for shares in [0.32] * 3, [0.01] * 95:
        with pytest.raises(ValueError, match="add up to 1"):
            cb.evaluate(dict(enumerate(shares)), *LOG)


@pytest.mark.parametrize("judge", [cb.evaluate, partial(cb.replay, seed=0)])
def test_one_number_stands_for_equal_propensities(judge):
    expected = judge(cb.UCB(3), *LOG[:2], np.full(2001, 0.25)).to_dict()
    assert judge(cb.UCB(3), *LOG[:2], 0.25).to_dict() == expected
    with pytest.raises(ValueError, match="propensity is 25"):
        judge(cb.UCB(3), *LOG[:2], 25)


@pytest.mark.parametrize("judge", [cb.evaluate, cb.replay])
def test_rewards_of_zero_show_no_range(judge):
    log = [0, 1] * 500, np.zeros(1000), np.full(1000, 0.5)
    assert "every reward is 0" in "".join(judge(cb.Fixed(2), *log).warnings)
    assert "every reward is 0" not in "".join(judge(cb.Thompson(2), *log).warnings)
