"""Gittins: its formula, its values, and instances chosen to make it settle on a wrong arm."""

import numpy as np
import pytest
from scipy import optimize
from scipy.special import rel_entr
from scipy.stats import norm
from support import state_of, sync_all

import cbandit as cb
from cbandit.format import decode
from cbandit.reference import gittins as twin
from cbandit.stores import SQLiteStore

PRICES = np.array([0.1, 0.4, 1.0, 2.0, 10.0])


def fitted(policy):
    return decode(policy.to_bytes())["scalars"]


def with_totals(rates, pulls, **options):
    policy, counts = cb.Gittins(len(rates), seed=0, **options), np.full(len(rates), pulls)
    policy.add_totals(policy.arms, counts, np.random.default_rng(0).binomial(counts, rates))
    return policy


def simulated(policy, means, horizon, runs, **options):
    return cb.simulate(policy, cb.Bernoulli(means), horizon, runs, seed=0, **options)


@pytest.mark.parametrize("pulls", 10.0 ** np.arange(1, 15, 1.3))
def test_the_index_solves_its_two_equations(pulls):
    """The last arm has few pulls, so its h runs from about 100 to 1e16."""
    counts = np.array([pulls, 5.0])
    policy = cb.Gittins(2)
    policy.set_totals([0, 1], counts, 0.2 * counts)
    fit, indices = fitted(policy), policy.indices()
    weights = counts + fit["prior_pulls"] + 1
    means = (0.2 * counts + fit["prior_pulls"] * fit["prior_mean"] + 0.5) / weights
    for index, mean, weight in zip(indices, means, weights, strict=True):
        h = 25 * (counts.sum() + 20) / weight
        z = optimize.brentq(lambda z, h=h: z - h * (norm.pdf(z) - z * norm.sf(z)), 0, 12)
        x = (mean + 2 * index) / 3
        assert (index - mean) ** 2 == pytest.approx(z * z / weight * x * (1 - x), rel=1e-6, abs=0)


@pytest.mark.parametrize("mean", [0.01, 0.3, 0.9])
def test_the_quantile_is_close_to_that_of_the_divergence(mean):
    budget = 0.01 * min(mean, 1 - mean)
    q = twin.upper_quantile(mean, budget)
    assert rel_entr(mean, q) + rel_entr(1 - mean, 1 - q) == pytest.approx(budget, rel=0.002)


@pytest.mark.parametrize(("n_arms", "discount"), [(2, 1), (40, 1), (5, 0.99)])
@pytest.mark.parametrize("clicks", [True, False])
def test_every_round_plays_the_best_index_of_the_reference(n_arms, discount, clicks):
    policy, plain = (library.Gittins(n_arms, seed=0, discount=discount) for library in (cb, twin))
    world = np.random.default_rng(0)
    for step in range(1500):
        expected = np.array(plain.indices())
        if step % 100 == 0:  # Reading them every round would end every lease.
            np.testing.assert_allclose(policy.indices(), expected, rtol=1e-7)
        arm = policy.select()
        assert expected[arm] >= expected.max() * (1 - 1e-7)
        reward = world.beta(1 + arm % 5, 4)
        reward = float(world.random() < reward) if clicks else reward
        for either in policy, plain:
            either.update(arm, reward)


def test_the_prior_is_that_of_the_arms():
    fit = fitted(with_totals(np.random.default_rng(1).beta(4, 76, 5000), 300))
    assert fit["prior_mean"] == pytest.approx(0.05, rel=0.03)
    assert fit["prior_pulls"] == pytest.approx(80, rel=0.1)


def test_dispersion_is_the_variance_as_a_share_of_that_of_clicks():
    """Beta(2, 6) has 1 / 9 of the variance of clicks with its mean. Bare totals count as clicks."""
    rewards, arms = 10 + 5 * np.random.default_rng(0).beta(2, 6, 4000), np.arange(4000) % 2
    sums, squares = np.bincount(arms, rewards), np.bincount(arms, rewards**2)
    by_row, with_squares, bare = (cb.Gittins(2, reward_range=(10, 15)) for _ in range(3))
    by_row.update_many(arms, rewards)
    with_squares.add_totals([0, 1], [2000, 2000], sums, squares)
    bare.add_totals([0, 1], [2000, 2000], sums)
    found = [fitted(policy)["dispersion"] for policy in (by_row, with_squares, bare)]
    assert found == pytest.approx([1 / 9, 1 / 9, 1], rel=0.06)


def test_new_totals_of_the_same_size_are_fitted():
    policy, fresh = with_totals([0.5] * 20, 1000), cb.Gittins(20)
    for either in policy, fresh:
        either.set_totals(range(20), [1000] * 20, np.arange(20))
    assert policy.indices().tolist() == fresh.indices().tolist()


def test_a_flood_of_selections_lengthens_the_horizon():
    policy = with_totals([0.5, 0.2], 50)
    before = policy.indices()[1]
    policy.select_many(100_000, among=[0])
    assert policy.indices()[1] > before + 0.05


def test_streaks_keep_the_spread():
    """The simulator adds a streak's spread at once. A subclassed environment has no streaks."""

    class Coins(cb.Environment):
        def reward(self, arm, t, rng):
            return float(rng.random() < self.means[arm])

        def total(self, arm, n, rng):
            return rng.binomial(n, self.means[arm])

    policy, means = cb.Gittins(3, reward_range=(0, 4)), [0.6, 0.5, 0.3]
    fast = simulated(policy, means, 1500, 10)
    slow = cb.simulate(policy, Coins(3, means), 1500, 10, seed=0)
    assert fast.pulls.tolist() == slow.pulls.tolist()


@pytest.mark.parametrize(
    ("means", "horizon", "runs"),
    [
        ([0.05] * 999 + [0.1], 10**6, 4),
        ([0.0] * 999 + [0.9], 10**4, 10),
        ([0.0001, 0.0001, 0.0003], 10**6, 20),
        ([0.9997, 0.9997, 0.9999], 10**6, 20),
        ([0.0001, 0.9999], 10**4, 20),
        ([0.8, 0.9], 10**6, 100),
    ],
    ids=["one of 1,000", "one of 1,000 zeros", "rare", "near certain", "both", "a million"],
)
def test_every_run_finds_the_best_arm(means, horizon, runs):
    pulls = simulated(cb.Gittins(len(means)), means, horizon, runs).pulls
    assert (pulls[:, -1] > horizon / 2).all()


def test_equal_arms_all_go_on_being_tried():
    result = simulated(cb.Gittins(10), [0.3] * 10, 10**6, 5)
    assert result.min_pulls[-1] > 3 * result.min_pulls[np.searchsorted(result.steps, 10**5)]


def test_the_best_arm_comes_back_from_a_start_of_bad_luck():
    policy = cb.Gittins(2)
    policy.add_totals([0, 1], [1000, 20], [500, 4])  # That befalls a rate of 0.6 once in 3,000.
    assert (simulated(policy, [0.5, 0.6], 10**6, 20).pulls.argmax(axis=1) == 1).all()


@pytest.mark.parametrize("old", [[0.02] * 3, [0.02] * 1000, [0.5, 0.1]], ids=len)
def test_a_better_arm_added_late_takes_over(old):
    policy = with_totals(old, 10**6)
    policy.add_arm(len(old))
    assert simulated(policy, [*old, 1.5 * max(old)], 20_000, 10).pulls[:, -1].min() > 15_000


@pytest.mark.parametrize(("n_arms", "pulls"), [(100, 10_000), (1000, 300), (1000, 10_000)])
def test_a_late_arm_is_tried_though_one_stands_out_among_many_alike(n_arms, pulls):
    old = [0.02] * (n_arms - 1) + [0.1]
    policy = with_totals(old, pulls)
    policy.add_arm(n_arms)
    assert simulated(policy, [*old, 0.5], 200_000, 4).pulls[:, -1].min() > 100_000


def test_a_catalogue_that_turns_over():
    def earned(policy):
        world, rates, total = np.random.default_rng(0), np.random.default_rng(1).beta(2, 60, 300), 0
        for oldest in range(250):
            for _ in range(3):
                arms = policy.select_many(100)
                policy.update_many(arms, world.random(100) < rates[arms])
                total += rates[arms].mean() / rates[oldest : oldest + 50].max()
            policy.remove_arm(oldest)
            policy.add_arm(oldest + 50)
        return total / 750

    assert earned(cb.Gittins(50, seed=0)) > earned(cb.Thompson(50, seed=0)) + 0.05


def test_eight_workers_that_sync_rarely(tmp_path):
    means, world = [0.02] * 6 + [0.05] * 3 + [0.1], np.random.default_rng(0)
    workers = [cb.Gittins(10, seed=seed) for seed in range(8)]
    with SQLiteStore(tmp_path / "store.db", "bandit") as store:
        for _ in range(3):
            for worker in workers:
                for draw in world.random(1000):
                    arm = worker.select()
                    worker.update(arm, draw < means[arm])
            sync_all(store, *workers)
    assert workers[0].counts[-1] > 0.8 * 24_000
    for worker in workers:
        assert worker.indices() == pytest.approx(workers[0].indices(), rel=1e-9)


def test_values_on_an_ad_server():
    rates = [0.05, 0.02, 0.01, 0.004, 0.002]
    result = simulated(cb.Gittins(5, PRICES), rates, 20_000, 50, batch_size=100)
    assert 1 - result.regret[-1] / (20_000 * 0.02) > 0.93


def test_a_cheap_arm_is_found_by_its_rate():
    pulls = simulated(cb.Gittins(5, PRICES), [0.2, 0.02, 0.01, 0.004, 0.001], 500_000, 20).pulls
    assert (pulls.argmax(axis=1) == 0).all()


def test_the_unit_of_the_values_makes_no_difference():
    rates = [0.05, 0.02, 0.01, 0.004, 0.002]
    euros, cents = (with_totals(rates, 500, values=unit * PRICES) for unit in (1, 100))
    assert cents.indices() == pytest.approx(100 * euros.indices(), rel=1e-12)
    assert with_totals(rates, 500, values=[3] * 5).indices() == pytest.approx(
        3 * with_totals(rates, 500).indices(), rel=1e-12
    )


def test_every_policy_of_a_comparison_is_scored_in_the_values():
    world = cb.Bernoulli({"a": 0.5, "b": 0.2})
    policies = [cb.Fixed(["a", "b"], [1, 0]), cb.Gittins(["b", "a"], {"a": 2, "b": 10})]
    table = cb.compare(policies, world, 2000, 20, seed=0)
    fixed, gittins = table.values()
    assert fixed.values.tolist() == [2, 10] and "values" in table.caption()
    assert fixed.regret[-1] == pytest.approx(2000)
    assert fixed.reward_per_round[-1] == pytest.approx(1, rel=0.03)
    assert fixed.expected_reward == pytest.approx(1)
    assert fixed.realized_regret.mean() == pytest.approx(2000, rel=0.1)
    assert gittins.final_regret == pytest.approx(gittins.pulls[:, 0])
    assert gittins.greedy_share[-1] > 0.9
    with pytest.raises(ValueError, match="other values"):
        cb.compare([cb.Gittins(2, [1, 2]), cb.Gittins(2, [2, 1])], world, 10)


def test_a_table_of_rewards_is_scored_in_the_values():
    result = cb.simulate(cb.Gittins(2, [1, 3]), cb.RewardTable([[1, 0.5]] * 50), runs=3, seed=0)
    assert result.final_regret == pytest.approx(0.5 * result.pulls[:, 0])


def test_the_best_arm_and_the_winner_are_the_most_valuable():
    policy = cb.Gittins(["cheap", "dear"], {"cheap": 1, "dear": 4})
    policy.add_totals(policy.arms, [10_000, 10_000], [1000, 270])
    assert policy.best_arm == "dear" and cb.winner(policy) is None
    assert cb.winner(policy, tolerance=0.05) == "dear"
    policy.add_totals(policy.arms, [10_000, 10_000], [1000, 500])
    assert cb.winner(policy) == "dear" == cb.winner(policy, reward_range=(-0.1, 1))


def test_arms_of_equal_worth_seldom_have_a_winner():
    world, crowned = np.random.default_rng(0), 0
    for _ in range(100):
        policy = cb.Gittins(2, [1, 5])
        for _ in range(10):
            policy.add_totals([0, 1], [2000, 2000], world.binomial(2000, [0.1, 0.02]))
            if cb.winner(policy) is not None:
                crowned += 1
                break
    assert crowned <= 5


def test_values_are_kept_and_shared(tmp_path):
    first, second = (cb.Gittins(["a", "b"], {"b": 2, "a": 0.4}) for _ in range(2))
    first.add_arm("c", value=1.5)
    with SQLiteStore(tmp_path / "store.db", "bandit") as store:
        sync_all(store, first, second)
        store.sync(repriced := cb.Gittins(["a", "b"], [0.4, 3]))
        store.sync(second)
    assert repriced.settings["values"] == [0.4, 3, 1.5]
    for policy in second, second.copy(), cb.from_bytes(second.to_bytes()):
        assert policy.settings["values"] == [0.4, 2, 1.5]


def test_bad_values_are_refused():
    for values, message in [({"a": 1}, "no entry for the arm 'b'"), ([1, 0], "entry for 'b'")]:
        with pytest.raises(ValueError, match=message):
            cb.Gittins(["a", "b"], values)
    with pytest.raises(ValueError, match="reward_range must start at 0"):
        cb.Gittins(2, [1, 2], reward_range=(1, 5))
    policy = cb.Gittins(2, [1, 2], seed=0)
    before = state_of(policy)
    for settings, message in [({}, "give this one its value="), ({"value": -1}, "value must")]:
        with pytest.raises((TypeError, ValueError), match=message):
            policy.add_arm(2, **settings)
    assert state_of(policy) == before


@pytest.mark.parametrize(
    "means", [[0.9, 0.8], np.linspace(0.05, 0.95, 10), [0.1] + [0.05] * 99], ids=len
)
def test_it_loses_less_than_thompson(means):
    ours, theirs = (
        simulated(make(len(means)), means, 10_000, 400).final_regret
        for make in (cb.Gittins, cb.Thompson)
    )
    assert ours.mean() < 0.92 * theirs.mean()
