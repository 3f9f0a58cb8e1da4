"""Arms that come and go, masks, the floor, top-k and allocation."""

import numpy as np
import pytest
from support import (
    BANDITS,
    POLICIES,
    SPREADING,
    WEIGHTED,
    assert_frequencies,
    each,
    play,
    trained,
)

import cbandit as cb

EXPLORING = [name for name in POLICIES if name not in ("fixed", "first", "commit")]


@each(EXPLORING)
def test_added_arm_is_tried_promptly_and_does_not_take_over(make):
    policy = make(["a", "b"], seed=0)
    play(policy, 3000, [0.4, 0.6])
    policy.add_arm("new")
    assert policy.probabilities()[2] > 0.1
    assert play(policy, 3000, [0.4, 0.6, 0.1])[-1000:].count("new") < 100


@each([name for name in EXPLORING if name != "glie"])
def test_added_arm_wins_if_it_is_best(make):
    policy = make(2, seed=0)
    play(policy, 3000, [0.3, 0.4])
    policy.add_arm(2)
    assert play(policy, 3000, [0.3, 0.4, 0.8])[-1000:].count(2) > 800


def test_added_arm_takes_its_own_settings():
    fixed, thompson = cb.Fixed(2, weights=[1, 3]), cb.Thompson(1, prior=(2, 8))
    fixed.add_arm("average")
    fixed.add_arm("heavy", weight=4)
    np.testing.assert_allclose(fixed.probabilities(), [0.1, 0.3, 0.2, 0.4])
    thompson.add_arm(1)
    thompson.add_arm(2, prior=(5, 5))
    assert thompson.settings["prior"] == {0: (2, 8), 1: (2, 8), 2: (5, 5)}


@each(BANDITS)
def test_late_rewards_for_a_removed_arm_are_dropped_and_counted(make):
    policy = trained(make, 4)
    counts, means = policy.counts, policy.means
    policy.select([1])
    policy.remove_arm(1)
    policy = cb.from_bytes(policy.to_bytes())
    assert policy.arms == (0, 2, 3)
    np.testing.assert_array_equal(policy.means, np.delete(means, 1))
    policy.update(1, 1.0)
    policy.revise(1, 0, 1)
    policy.update_many([1, 3, 1], [1, 1, 1], [0.5] * 3)
    assert policy.dropped == 4
    assert (policy.counts == np.delete(counts, 1) + np.array([0, 0, 1])).all()
    assert not policy.pending.any()
    assert set(policy.select_many(50, [0, 1])) == {0}
    policy.add_arm(1)
    assert policy.counts[-1] == 0


@each(["ucb-horizon", "imed", "maillard", "thompson", "greedy", "fixed"])
def test_removal_equals_a_mask(make):
    policy = trained(make, 6, 200)
    expected = policy.probabilities([0, 1, 3, 4])[[0, 1, 3, 4]]
    policy.remove_arm(5)
    policy.remove_arm(2)
    np.testing.assert_allclose(policy.probabilities(), expected, atol=1e-9)


def test_labels_survive_churn():
    policy, world, totals = cb.Fixed(5), np.random.default_rng(0), dict.fromkeys(range(5), 0)
    for step in range(5, 400):
        leaving = policy.arms[world.integers(5)]
        policy.remove_arm(leaving)
        del totals[leaving]
        policy.add_arm(f"arm {step}")
        totals[f"arm {step}"] = 0
        lucky = policy.select()
        policy.update(lucky, 1)
        totals[lucky] += 1
        assert dict(zip(policy.arms, policy.counts, strict=True)) == totals


@each(WEIGHTED)
def test_rarely_available_bad_arm_does_not_come_to_look_best(make):
    """An arm accrues no loss while it is left out, which plain Exp3 takes for merit."""
    policy, world = make(2, seed=0), np.random.default_rng(0)
    wins = []
    for offered, luck in world.random((30_000, 2)).tolist():
        arm = policy.select(None if offered < 0.1 else [0])
        policy.update(arm, float(luck < (0.5, 0.1)[arm]))
        wins += [arm] * (offered < 0.1)
    assert np.mean(wins[-1000:]) < 0.15


@each([name for name in EXPLORING if name not in ("glie", "hedge")])
def test_best_arm_is_learned_under_changing_masks(make):
    policy, world = make(4, seed=0), np.random.default_rng(0)
    masks = [[0, 1], [0, 1, 2], [1, 2], [0, 2], [0, 3], [0, 1]]
    for luck in world.random(9000).tolist():
        arm = policy.select(masks[int(luck * 6000) % 6])
        policy.update(arm, float(luck < (0.2, 0.4, 0.3, 0.8)[arm]))
    assert play(policy, 200, [0.2, 0.4, 0.3, 0.8]).count(3) > 150


@each()
def test_floor_is_a_mixture_over_the_available_arms(make):
    plain, floored = make(4, seed=0), make(4, seed=0, min_probability=0.1)
    for policy in plain, floored:
        for t in range(40):
            if isinstance(policy, cb.Hedge):
                policy.update_all([t % 2, 0, 1, 0.5])
            else:
                policy.update(t % 4, float(t % 4 == 2 or t % 7 == 0), 0.37)
    np.testing.assert_allclose(floored.probabilities(), 0.1 + 0.6 * plain.probabilities())
    expected = np.array([0, 0.1, 0.1, 0]) + 0.8 * plain.probabilities([2, 1])
    np.testing.assert_allclose(floored.probabilities([1, 2, 2]), expected)


@each([name for name in POLICIES if name not in SPREADING])
@pytest.mark.parametrize("among", [None, range(3, 40, 2)])
def test_choose_many_follows_probabilities(make, among):
    policy = trained(make, 40, 400, min_probability=0.002)
    expected = policy.probabilities(among)
    arms, propensities = policy.choose_many(20_000, among)
    np.testing.assert_allclose(propensities, expected[arms], rtol=1e-6)
    assert_frequencies(np.bincount(arms, minlength=40), expected)


@each()
@pytest.mark.parametrize("n_arms", [5, 60])
@pytest.mark.parametrize("masked", [False, True])
def test_each_slot_is_a_selection_from_the_rest(make, n_arms, masked):
    policy = trained(make, n_arms, 4 * n_arms)
    left = list(range(masked, n_arms))
    twin = policy.copy()
    for arm, propensity in policy.choose_top(len(left), left):
        assert propensity == pytest.approx(twin.copy().probabilities(left)[arm], rel=1e-5)
        if hasattr(twin, "indices"):
            twin.select([arm])  # it is pending for the later slots
        left.remove(arm)
    assert not left


@each([name for name in EXPLORING if name not in ("glie", "hedge")])
def test_top_k_finds_the_k_best(make):
    policy, world = make(6, seed=0), np.random.default_rng(0)
    means, pages = [0.1, 0.8, 0.2, 0.1, 0.6, 0.2], []
    for _ in range(2000):
        page = policy.choose_top(2)
        for arm, propensity in page:
            policy.update(arm, float(world.random() < means[arm]), propensity)
        pages.append({arm for arm, _ in page})
    assert pages[-500:].count({1, 4}) > 300


def test_fixed_plays_a_weightless_arm_only_as_a_last_resort():
    policy = cb.Fixed(["a", "b", "c"], weights={"c": 3, "a": 1, "b": 0}, seed=0)
    assert policy.probabilities().tolist() == [0.25, 0, 0.75]
    assert policy.choose(["b"]) == ("b", 1.0)
    assert policy.select_top(3)[-1] == "b"
    assert cb.Fixed(100, weights=[1] + [0] * 99).select_top(50)[0] == 0


@each()
@pytest.mark.parametrize("floor", [0, 0.05])
def test_allocation_is_the_share_of_the_next_selections(make, floor):
    policy = trained(make, ["a", "b", "c"], min_probability=floor)
    policy.add_arm("new")
    before = policy.to_bytes()
    shares = policy.allocation(20_000)
    assert policy.to_bytes() == before
    assert min(shares.values()) >= floor
    made = policy.select_many(20_000)
    assert shares == pytest.approx({arm: (made == arm).mean() for arm in policy.arms}, abs=0.015)
