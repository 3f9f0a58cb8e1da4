"""Masks, floors, top-k, keys, propensities, threads and Ctrl-C, with a context."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from contextual.cases import ARMS, CATALOGUE, batch, cases, each_policy, play, teach
from contextual.dense import assert_solves
from support import assert_frequencies, signal_soon, state_of

import cbandit as cb


def tally(arms):
    return [list(arms).count(arm) for arm in ARMS]


@cases()
@pytest.mark.parametrize(("among", "floor"), [(None, 0), (["d", "a", "b"], 0), (["c", "a"], 0.1)])
def test_propensities_are_true(case, among, floor):
    policy, (visitor,) = case.trained(25, min_probability=floor), case.visitors(1, seed=7)
    chances = policy.probabilities(visitor, among)
    assert_frequencies(tally(policy.select_many([visitor] * 4000, among)), chances)
    assert_frequencies(tally([policy.select(visitor, among) for _ in range(2000)]), chances)
    arms, propensities = policy.choose_many([visitor] * 500, among)
    assert_frequencies(tally(arms), chances)
    assert propensities == pytest.approx(chances[[ARMS.index(arm) for arm in arms]])
    assert policy.pending.sum() == 6500


@cases()
def test_each_row_of_a_batch_has_its_own_context(case):
    policy, visitors = case.trained(), case.visitors(40, seed=7)
    twin, other = policy.copy(), policy.copy()
    choices, chances = [twin.choose(v) for v in visitors], policy.probabilities_many(visitors)
    assert list(zip(*policy.choose_many(visitors), strict=True)) == choices
    assert other.select_many(visitors).tolist() == [arm for arm, _ in choices]
    assert chances.tolist() == [policy.probabilities(v).tolist() for v in visitors]
    assert policy.expected_many(visitors).tolist() == [twin.expected(v).tolist() for v in visitors]
    for row, (arm, propensity) in zip(chances, choices, strict=True):
        assert propensity == pytest.approx(row[ARMS.index(arm)])


@cases()
def test_a_floor_is_mixed_in(case):
    visitors, among = case.visitors(10, seed=7), ["a", "b", "d"]
    free = case.trained().probabilities_many(visitors, among)
    floored = case.trained(min_probability=0.05).probabilities_many(visitors, among)
    assert floored == pytest.approx(0.05 * np.isin(ARMS, among) + 0.85 * free)


@cases()
def test_top_picks_are_conditional_on_the_earlier_ones(case):
    policy = case.trained(25)
    for visitor in case.visitors(10, seed=7):
        left, twin = ["a", "c", "d"], policy.copy()
        choices = policy.choose_top(3, visitor, left)
        assert twin.select_top(3, visitor, left) == [arm for arm, _ in choices]
        for arm, propensity in choices:
            assert propensity == pytest.approx(policy.probabilities(visitor, left)[ARMS.index(arm)])
            left.remove(arm)


@cases()
def test_a_key_fixes_the_choice_and_keys_follow_the_probabilities(case):
    policy, other = (case.trained(25, seed=seed, salt="shop") for seed in (1, 2))
    (visitor,) = case.visitors(1, seed=7)
    arms = [policy.select(visitor, key=f"user {i}") for i in range(600)]
    assert_frequencies(tally(arms), chances := policy.probabilities(visitor))
    for i, arm in enumerate(arms[:50]):
        assert other.choose(visitor, key=f"user {i}") == (
            arm,
            pytest.approx(chances[ARMS.index(arm)]),
        )


@cases()
def test_late_rewards_are_learned_with_their_own_contexts(case):
    policy, visitors = case.make(), case.visitors(100)
    arms, rewards = [policy.select(visitor) for visitor in visitors], case.log(100)[1]
    for row in reversed(range(100)):
        policy.update(arms[row], rewards[row], visitors[row])
    assert not policy.pending.any()
    policy.forget(0.5)
    assert_solves(case, policy, arms, rewards, visitors, weights=[0.5] * 100)


@cases()
def test_looking_changes_no_later_choice(case):
    policy, watched, choices = case.make(), case.make(), []
    visitors = case.visitors(120)
    for visitor in visitors:
        watched.expected(visitors[0])
        watched.probabilities_many(visitors[:2])
        watched.coefficients() if len(choices) % 20 == 0 else repr(watched)
        choices += play(watched, [visitor], len(choices))
    assert choices == [play(policy, [visitor], i)[0] for i, visitor in enumerate(visitors)]


@cases()
def test_empty_batches(case):
    policy = case.trained()
    before = state_of(policy)
    policy.update_many([], [], [])
    assert policy.select_many([]).shape == (0,)
    assert policy.expected_many([]).shape == policy.probabilities_many([]).shape == (0, 4)
    assert state_of(policy) == before


@cases(["attributes"])
def test_a_new_arm_is_good_from_its_first_visitor(case):
    policy, visitors = batch(case.make(), *case.log(3000)), case.visitors(50, seed=7)
    policy.set_arms(["b", "new", "c"], attributes={"new": CATALOGUE["c"]})
    expected = policy.expected_many(visitors)
    assert policy.arms == ("b", "c", "new")
    assert expected[:, 2].std() > 0.4
    assert expected[:, 2] == pytest.approx(expected[:, 1], abs=0.05)
    assert policy.settings["attribute_values"]["new"] == CATALOGUE["c"]


@each_policy
def test_top_k_ranks_a_catalogue_of_thousands(make):
    rng = np.random.default_rng(0)
    sizes, tastes, shown = (
        rng.normal(size=3000),
        rng.normal(size=20_000),
        rng.integers(3000, size=20_000),
    )
    policy = make(3000, {"taste": float}, attribute_values={"size": sizes}, seed=0)
    policy.update_many(shown, sizes[shown] * tastes + rng.normal(0, 0.3, 20_000), {"taste": tastes})
    for taste in -1, 1:
        page = policy.select_top(10, {"taste": taste})
        assert len(set(page)) == 10
        assert np.median(taste * sizes[page]) > 2


@cases()
def test_threads_keep_their_contexts_apart(case):
    policy, logs = case.make(), [case.log(300, seed) for seed in range(4)]

    def work(log):
        for row in zip(*(column[:200] for column in log), strict=True):
            policy.choose(row[2])
            policy.update(*row)
        policy.select_many(log[2])
        policy.update_many(*(column[200:] for column in log))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, logs))
    arms, rewards, visitors = ([cell for log in logs for cell in log[i]] for i in range(3))
    policy.forget(0.5)
    assert_solves(case, policy, arms, np.array(rewards), visitors, weights=[0.5] * 1200)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@each_policy
@pytest.mark.parametrize("method", ["update_many", "choose_many", "expected_many"])
def test_ctrl_c_leaves_the_policy_as_it_was(make, method):
    """A wide model is slow enough that the signal comes in the middle."""
    rng, names = np.random.default_rng(0), [f"f{i}" for i in range(8)]
    policy = make(4, dict.fromkeys(names, range(60)) | {"x": float}, seed=0)
    rows = rng.integers(60, size=(400_000, 9)).astype(float)
    log = np.arange(len(rows)) % 4, rng.random(len(rows)), rows
    policy.update_many(*(column[:60] for column in log))
    policy.select(rows[0])
    twin = policy.copy()
    log[2][:, :8] = np.nan  # An unknown category fills all of its columns.
    table = dict(zip([*names, "x"], rows.T, strict=True))
    arguments = (*log[:2], table) if method == "update_many" else (table,)
    with pytest.raises(KeyboardInterrupt), signal_soon(signal.default_int_handler):
        getattr(policy, method)(*arguments)
    assert state_of(policy) == state_of(twin)
    for each in policy, twin:
        teach(each, *(column[:3] for column in log))
    assert policy.choose_top(4, rows[0]) == twin.choose_top(4, rows[0])


def test_a_policy_without_a_context_refuses_one():
    policy = cb.Thompson(["a", "b"])
    with pytest.raises((TypeError, cb.UnknownArmError)):
        policy.select({"age": 31})
    with pytest.raises(TypeError):
        policy.update("a", 1.0, {"age": 31})
