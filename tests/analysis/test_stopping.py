import math
from functools import partial

import numpy as np
import pytest

import cbandit as cb
from cbandit.stores import SQLiteStore


def nights(rates, seed, visitors, count, floor=0.0):
    """A Thompson policy after each night of traffic, split as it asked the night before."""
    rng = np.random.default_rng(seed)
    policy = cb.Thompson(len(rates), min_probability=floor, seed=seed)
    for _ in range(count):
        shown = rng.multinomial(visitors, policy.probabilities())
        policy.add_totals(policy.arms, shown, rng.binomial(shown, rates))
        yield policy


def with_totals(counts, sums, policy=None):
    policy = policy or cb.UCB(len(counts))
    policy.add_totals(policy.arms, counts, sums)
    return policy


def test_nightly_looks_at_identical_arms_rarely_crown_one():
    months, crowned, missed, naive = 200, 0, 0, 0
    for seed in range(months):
        looks = [
            (
                cb.winner(policy) is not None,
                any(not low <= 0.005 <= high for low, high in cb.intervals(policy).values()),
                max(policy.probability_best()) > 0.95,
            )
            for policy in nights([0.005, 0.005], seed, 10_000, 30)
        ]
        crowned, missed, naive = np.any(looks, axis=0) + np.array([crowned, missed, naive])
    assert crowned / months <= 0.05 and missed / months <= 0.05
    assert naive / months > 0.25


@pytest.mark.parametrize(
    ("rates", "tolerance"), [([0.3, 0.3], 0), ([0.3, 0.3, 0.3], 0), ([0.3, 0.35], 0.05)]
)
def test_a_look_after_every_reward_keeps_the_level(rates, tolerance):
    runs, wrong = 30, 0
    for seed in range(runs):
        rng, policy = (
            np.random.default_rng(seed),
            cb.EpsilonGreedy(len(rates), epsilon=0.5, seed=seed),
        )
        for luck in rng.random(600):
            arm = policy.select()
            policy.update(arm, luck < rates[arm])
            if (best := cb.winner(policy, 0.7, tolerance)) is not None:
                wrong += not tolerance or best == 0
                break
    assert wrong / runs <= 0.3


def test_a_real_difference_is_found():
    """It takes a floor: once a rival has no traffic, there is nothing to compare the leader to."""
    for seed in range(20):
        answers = map(cb.winner, nights([0.005, 0.01, 0.005], seed, 30_000, 30, floor=0.02))
        assert next(answer for answer in answers if answer is not None) == 1


@pytest.mark.parametrize("rate", [0.0005, 0.005, 0.05])
def test_intervals_are_tight_at_low_rates(rate):
    count = 500 / rate
    low, high = cb.intervals(with_totals([count], [500]))[0]
    looking_once = 2 * 1.96 * math.sqrt(rate * (1 - rate) / count)
    hoeffding = 2 * math.sqrt(math.log(2 / 0.05) / (2 * count))
    assert looking_once < high - low < 1.8 * looking_once
    assert high - low < 2.6 * math.sqrt(rate) * hoeffding


def test_a_winner_can_be_settled_while_intervals_overlap():
    policy = with_totals([100_000] * 2, [500, 660], cb.Thompson(["old", "new"]))
    bounds = cb.intervals(policy)
    assert bounds["old"].high > bounds["new"].low
    assert cb.winner(policy) == "new"
    assert cb.winner(policy, level=0.9999) is None


def test_tolerance_settles_a_tie_in_the_unit_of_the_rewards():
    stars = with_totals([10**5] * 2, [300_000, 300_100], cb.UCB(2, reward_range=(1, 5)))
    assert [cb.winner(stars, tolerance=t) for t in (0, 0.02, 0.06, 9)] == [None, None, 1, 1]
    unit = cb.intervals(with_totals([10**5] * 2, [50_000, 50_025]))
    assert cb.intervals(stars)[1] == pytest.approx(1 + 4 * np.array(unit[1]))


def test_an_untried_arm_could_be_anything():
    policy = with_totals([1000, 1000], [900, 10])
    assert cb.winner(policy) == 0
    policy.add_arm("new")
    assert cb.intervals(policy)["new"] == (0, 1)
    assert cb.winner(policy) is None
    assert cb.winner(cb.UCB(2)) is None and cb.winner(cb.UCB(["only"])) == "only"


def test_a_prior_is_not_evidence():
    policy = cb.Thompson(2, prior={0: (9000, 1), 1: (1, 9000)})
    assert cb.winner(policy) is None and cb.intervals(policy) == {0: (0, 1), 1: (0, 1)}


def test_full_information_allows_for_arms_that_move_against_each_other():
    runs, crowned, as_if_independent = 300, 0, 0
    for seed in range(runs):
        rng, hedge, fixed = np.random.default_rng(seed), cb.Hedge(2), cb.Fixed(2)
        looks = []
        for _ in range(12):
            for click in rng.integers(2, size=10).tolist():
                hedge.update_all([click, 1 - click])
                fixed.update_many([0, 1], [click, 1 - click])
            looks.append([cb.winner(policy) is not None for policy in (hedge, fixed)])
        crowned += any(look[0] for look in looks)
        as_if_independent += any(look[1] for look in looks)
    assert crowned <= 0.05 * runs and crowned < as_if_independent


@pytest.mark.parametrize("ask", [cb.intervals, cb.winner])
def test_statistics_that_cannot_support_an_answer_are_refused(ask):
    forgetful = with_totals([10, 10], [1, 2])
    forgetful.forget(0.5)
    for policy in forgetful, cb.UCB(2, discount=0.99):
        with pytest.raises(ValueError, match="aged"):
            ask(policy)
    revenue = cb.EpsilonGreedy(2)
    revenue.update_many([0, 1] * 50, [0.5, 0.0] * 49 + [40, 0])
    for policy in revenue, with_totals([10, 10], [1, 25], cb.Fixed(2)):
        with pytest.raises(ValueError, match="pass reward_range"):
            ask(policy)
    with pytest.raises(ValueError, match=r"such as 0\.95"):
        ask(cb.UCB(2), level=1)
    with pytest.raises(TypeError, match="policy"):
        ask({"a": 1})


def test_an_unbounded_policy_takes_a_range():
    policy = with_totals([5000, 5000], [100_000, 50_000], cb.EpsilonGreedy(2))
    assert cb.winner(policy, reward_range=(0, 100)) == 0
    low, high = cb.intervals(policy, reward_range=(0, 100))[0]
    assert 17 < low < 20 < high < 23
    with pytest.raises(ValueError, match="tolerance"):
        cb.winner(policy, tolerance=-1)


@pytest.mark.parametrize("ask", [cb.intervals, cb.winner])
@pytest.mark.parametrize("method", ["add_totals", "set_totals"])
@pytest.mark.parametrize("make", [cb.Fixed, partial(cb.EpsilonGreedy, min_probability=0.5)])
def test_revenue_totals_are_not_taken_for_clicks(ask, method, make):
    policy, orders = make(2), np.array([45, 55])  # of 33 each, which chance alone explains
    getattr(policy, method)([0, 1], [5000, 5000], 33 * orders, 33**2 * orders)
    for either in policy, cb.from_bytes(policy.to_bytes()):
        with pytest.raises(ValueError, match="pass reward_range"):
            ask(either)
    assert cb.winner(policy, reward_range=(0, 33)) is None


def test_totals_from_another_worker_are_not_taken_for_clicks(tmp_path):
    reader = cb.Fixed(2)
    with SQLiteStore(tmp_path / "store.db", "test") as store:
        store.sync(with_totals([5000, 5000], [1485, 1815], cb.Fixed(2)))
        store.sync(reader)
    with pytest.raises(ValueError, match="learned from totals"):
        cb.winner(reader)


def test_squares_show_or_refute_a_range():
    clicks, orders = cb.GaussianThompson(2), cb.GaussianThompson(2)
    clicks.add_totals([0, 1], [5000, 5000], [1485, 1815], [1485, 1815])
    assert cb.winner(clicks) == 1
    orders.add_totals([0, 1], [5000, 5000], [1485, 1815], [33 * 1485, 33 * 1815])
    with pytest.raises(ValueError, match="vary too much to lie between 0 and 10"):
        cb.winner(orders, reward_range=(0, 10))


def test_click_totals_need_only_their_range():
    policy = with_totals([1000, 1000], [900, 10], cb.Fixed(2))
    with pytest.raises(ValueError, match=r"\(0, 1\) for clicks"):
        cb.winner(policy)
    assert cb.winner(policy, reward_range=(0, 1)) == 0
    policy.update(1, 40.0)
    with pytest.raises(ValueError, match="not all between 0 and 1"):
        cb.winner(policy, reward_range=(0, 1))


def test_rewards_of_zero_show_no_range():
    policy = cb.Fixed(2)
    policy.update_many([0, 1] * 1000, np.zeros(2000))
    assert cb.intervals(policy)[0] == (-math.inf, math.inf)
    assert cb.winner(policy, tolerance=0.05) is None
    assert cb.winner(policy, tolerance=0.05, reward_range=(0, 1)) == 0
    policy.update_many([0, 1] * 1000, [0.0, 0.8] * 1000)
    assert cb.winner(policy) == 1


@pytest.mark.parametrize("make", [cb.Gittins, cb.GaussianThompson])
def test_scores_settle_by_their_variance(make):
    needed, crowned = [], 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        apart, equal, answers, false = make(2), make(2), [], []
        for _ in range(20):
            noise = rng.normal(0, 0.05, 40).clip(-0.18, 0.18)
            apart.update_many([0, 1] * 20, noise + [0.8, 0.82] * 20)
            equal.update_many([0, 1] * 20, noise + 0.8)
            answers.append(cb.winner(apart))
            false.append(cb.winner(equal) is not None)
        assert 0 not in answers
        needed.append(20 * ([*answers, 1].index(1) + 1))
        crowned += any(false)
    assert np.median(needed) <= 200 and np.mean(np.less_equal(needed, 400)) >= 0.9 and crowned <= 2


@pytest.mark.parametrize("as_totals", [False, True])
def test_revenue_needs_no_range(as_totals):
    def days(rates, seed):
        rng, policy = np.random.default_rng(seed), cb.GaussianThompson(2)
        for _ in range(14):
            orders = (rng.random((5000, 2)) < rates) * rng.lognormal(3, 1, (5000, 2))
            if as_totals:
                policy.add_totals([0, 1], [5000] * 2, orders.sum(0), (orders**2).sum(0))
            else:
                policy.update_many(np.tile([0, 1], 5000), orders.ravel())
            yield policy

    runs, crowned, missed, mean = 40, 0, 0, 0.01 * math.exp(3.5)
    for seed in range(runs):
        looks = [(cb.winner(policy), *cb.intervals(policy)[0]) for policy in days(0.01, seed)]
        crowned += any(best is not None for best, _, _ in looks)
        missed += any(not low < mean < high for _, low, high in looks)
    assert crowned <= 0.05 * runs and missed <= 0.05 * runs
    *_, policy = days([0.03, 0.045], 0)
    assert cb.winner(policy) == cb.winner(policy, reward_range=(0, 1e5)) == 1
    low, high = cb.intervals(policy)[0]
    assert 0.75 * 3 * mean < low < 3 * mean < high < 1.25 * 3 * mean
