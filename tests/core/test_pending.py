"""Selections that await a reward, and rewards that come late or never."""

import numpy as np
import pytest
from support import COUNTING, INDEXED, WEIGHTED, each, play, state_of, trained

import cbandit as cb


@each([*INDEXED, "greedy", "maillard", "gaussian"])
def test_untried_arms_are_spread_before_any_feedback(make):
    pulls = 2 if make is cb.GaussianThompson else 1
    assert (np.bincount(make(50, seed=0).select_many(50 * pulls)) == pulls).all()
    assert np.bincount(make(5, seed=0).select_many(1000)).min() > 150


@each(INDEXED)
def test_selections_spread_out_while_rewards_are_awaited(make):
    policy = make(3, seed=0)
    policy.add_totals([0, 1, 2], [20, 20, 20], [12, 11, 10])
    twin = policy.copy()
    batch = policy.select_many(1000)
    assert batch.tolist() == [twin.select() for _ in range(1000)]
    assert np.bincount(batch, minlength=3).min() > 40
    assert (policy.pending == np.bincount(batch)).all()


@each([*INDEXED, "maillard"])
def test_a_lucky_first_click_does_not_take_all_the_traffic(make):
    policy = make(3, seed=0)
    policy.update_many([0, 1, 2], [1, 0, 0])
    shares = policy.allocation(1000)
    tally = np.bincount(policy.select_many(1000), minlength=3)
    assert tally.min() >= 3
    np.testing.assert_allclose(tally / 1000, list(shares.values()), atol=0.05)


def test_maillard_doubts_a_perfect_arm_only_while_it_is_pending():
    policy = cb.Maillard(2, seed=0)
    policy.update_many([0, 1], [1, 0])
    assert policy.select() == 0
    np.testing.assert_allclose(policy.probabilities(), [0.8, 0.2])  # exp(-kl(0, 3/4)) = 1/4
    policy.update(0, 1)
    assert policy.probabilities().tolist() == [1, 0]


def test_pending_counts():
    policy = cb.UCB(["a", "b"])
    policy.select(["a"])
    assert policy.pending.tolist() == [1, 0]
    policy.select_many(3, ["b"])
    policy.update("b", 1)
    assert policy.pending.tolist() == [1, 2]
    policy.update_many(["a", "a"], [0, 0])  # one more than was selected
    assert policy.pending.tolist() == [0, 2]
    policy.add_totals(["b"], [1], [0])
    assert policy.pending.tolist() == [0, 1]
    policy.select_many(5, ["b"])
    policy.set_totals(["b"], [3], [1])
    assert policy.pending.tolist() == [0, 0]


@each([*INDEXED, "greedy", "maillard", "gaussian", "thompson"])
def test_lost_rewards_do_not_starve_an_arm(make):
    """The best arm's first 300 rewards never come."""
    policy = make(3, seed=0)
    policy.select_many(300, [2])
    played = play(policy, 3000, [0.3, 0.4, 0.8])
    assert played[-500:].count(2) > 400


@each(INDEXED)
def test_an_arm_that_is_no_longer_played_has_its_selections_written_off(make):
    policy = make(2, seed=0)
    policy.select_many(300, [1])
    play(policy, 400, among=[0])
    assert policy.pending.tolist() == [0, 300]  # they may just be slow
    play(policy, 100, among=[0])
    assert policy.pending.tolist() == [0, 0]
    assert policy.select() == 1


@pytest.mark.parametrize("delay", [1, 99, 700])
def test_rewards_that_come_in_order_are_never_written_off(delay):
    policy = cb.UCB(4, seed=0)
    waiting = policy.select_many(delay).tolist()
    for t in range(4000):
        waiting.append(policy.select())
        policy.update(waiting[t], float(waiting[t] == t // 1000))
        assert policy.pending.sum() == delay


@each(INDEXED)
@pytest.mark.parametrize("route", ["add_totals", "set_totals", "update_many"])
def test_rewards_that_reach_another_worker(make, route):
    """This worker selects; it hears of only a tenth of the results, in bulk."""
    policy, world = make(3, seed=0), np.random.default_rng(0)
    counts, sums = np.zeros((2, 3))
    for _ in range(60):
        arms = policy.select_many(200)
        heard = arms[world.random(200) < 0.1]
        rewards = world.random(len(heard)) < np.array([0.3, 0.4, 0.8])[heard]
        new = np.bincount(heard, minlength=3), np.bincount(heard, rewards, 3)
        counts, sums = counts + new[0], sums + new[1]
        if route == "update_many":
            policy.update_many(heard, rewards)
        else:
            getattr(policy, route)(range(3), *(new if route == "add_totals" else (counts, sums)))
    assert (arms == 2).mean() > 0.8


@each(COUNTING)
def test_order_of_late_rewards_does_not_matter(make):
    policy = trained(make)
    arms = policy.select_many(200)
    rewards = np.arange(200) % 3 == 0
    twin = policy.copy()
    policy.update_many(arms, rewards)
    twin.update_many(arms[::-1], rewards[::-1])
    np.testing.assert_allclose(policy.probabilities(), twin.probabilities(), atol=1e-9)


def test_exp3_weighs_a_late_reward_by_its_own_propensity():
    """Each loss of 1, less the first baseline of 1/2, is divided by 0.05 or by 0.5."""
    policy = cb.Exp3(2, learning_rate=0.1, seed=0)
    arm, propensity = policy.choose()
    policy.update(1 - arm, 0.0, 0.05)
    policy.update(arm, 0.0, propensity)
    chances = policy.probabilities()
    assert chances[arm] / chances[1 - arm] == pytest.approx(np.exp(0.1 * (10 - 1)))


@each(WEIGHTED)
@pytest.mark.parametrize("among", [None, [1, 3]])
def test_propensity_of_the_latest_selection_is_known(make, among):
    policy = trained(make, min_probability=0.05)
    twin = policy.copy()
    arm, propensity = policy.choose(among)
    assert twin.select(among) == arm
    for either in policy, twin:
        either.update((arm + 1) % 4, 0.0, 0.2)  # today's probability moves on
    policy.update(arm, 0.0, propensity)
    twin.update(arm, 0.0)
    assert state_of(policy) == state_of(twin)


@each(WEIGHTED)
@pytest.mark.parametrize("selections", [[], [1], [0, 1], [0, 0]])
def test_unknown_propensity_is_demanded(make, selections):
    policy = trained(make)
    for arm in selections:
        policy.select([arm])
    before = policy.to_bytes()
    for call in lambda: policy.update(0, 1), lambda: policy.update_many([0], [1]):
        with pytest.raises(ValueError, match=r"choose\(\)"):
            call()
    assert policy.to_bytes() == before


@each(WEIGHTED)
@pytest.mark.parametrize("tiny", [1e-12, 5e-324])
def test_tiny_propensity_does_not_corrupt_the_state(make, tiny):
    policy = trained(make, 3)
    policy.update(0, 0.0, tiny)
    policy = cb.from_bytes(policy.to_bytes())
    assert np.isfinite(policy.probabilities()).all()
    assert play(policy, 3000, [0.1, 0.8, 0.2])[-500:].count(1) > 450
