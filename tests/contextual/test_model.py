"""What the policies learn, against a dense solve. Probabilities depend on the variances too."""

import numpy as np
import pytest
from contextual.cases import (
    ARMS,
    CATALOGUE,
    TOWNS,
    batch,
    cases,
    each_policy,
    mean_reward,
    play,
    teach,
)
from contextual.dense import Dense, assert_solves

import cbandit as cb
from cbandit.format import decode

T, HOUR = 1.8e9, 3600.0
TEXTBOOK = cb.LinUCB, cb.LinearThompson


@cases()
@pytest.mark.parametrize("rows", [12, 400])
def test_a_batch(case, rows):
    log = case.log(rows)
    policy = batch(case.make(), *log)
    assert_solves(case, policy, *log)
    assert_solves(case, policy, *log, among=["d", "b"])


@cases(["plain", "named", "segments"])
def test_single_rows_between_refits(case):
    log = case.log(480)
    policy = batch(case.make(), *(column[:400] for column in log))
    teach(policy, *(column[400:] for column in log))
    assert_solves(case, policy, *log, surveyed=400)


@cases(["attributes"])
def test_a_reward_between_refits_moves_its_own_arm_exactly(case):
    """The other arms' offsets wait for their own next reward, or for a refit."""
    log, (visitor,) = case.log(480), case.visitors(1, seed=9)
    policy = batch(case.make(), *(column[:400] for column in log))
    teach(policy, *(column[400:] for column in log))
    exact, last = (
        Dense(case, policy, *log, surveyed=400).predict(visitor)[0],
        ARMS.index(log[0][-1]),
    )
    assert policy.expected(visitor)[last] == pytest.approx(exact[last], abs=1e-9)
    assert policy.expected(visitor) == pytest.approx(exact, abs=0.05)


@cases(["segments", "attributes"], [cb.AutoLinear])
@pytest.mark.parametrize("rows", [40, 1000])
def test_the_ridge_is_the_last_at_which_the_evidence_rises(case, rows):
    """test_twins.py shows this for the other contexts. A number or a segment has the variance 1."""

    def impurity(values):
        return 1 - np.sum((np.unique(values, return_counts=True)[1] / rows) ** 2)

    log, shared = case.log(rows), case.shape == "attributes"
    total = 3 + impurity([visitor["country"] for visitor in log[2]])
    total *= 2 + impurity([CATALOGUE[arm]["kind"] for arm in log[0]]) if shared else 1
    policy, guess, slopes = batch(case.make(), *log), (total - 1) / 4, []
    for stretch in 1, 2**0.5:
        dense = Dense(case, policy, *log, stretch=stretch)
        slope = -6 * np.log(dense.ridge / guess)
        for theta, inverse, *_ in dense.models[: 1 if shared else None]:
            slope += np.sum(1 - dense.ridge * (inverse.diagonal() + theta**2 / dense.noise)[1:])
        slopes.append(slope)
    assert slopes[0] >= 0 > slopes[1]


@pytest.mark.parametrize("spread", [0.15, 0.4])
def test_the_ridge_of_the_offsets_is_the_ratio_of_the_variances(spread):
    rng = np.random.default_rng(0)
    (sizes, own), shown = rng.normal(size=(2, 500)), np.arange(40_000) % 500
    rewards = (sizes + spread * own)[shown] + rng.normal(size=40_000)
    policy = cb.AutoLinear(500, 1, attribute_values={"size": sizes})
    batch(policy, shown, rewards, rng.normal(size=(40_000, 1))).expected([0])
    ridge = decode(policy.to_bytes())["scalars"]["offset_ridge"]
    assert ridge == pytest.approx(1 / spread**2, rel=0.3)


@cases(policies=[cb.LinUCB])
@pytest.mark.parametrize(("alpha", "ridge"), [(0, 1), (3, 0.1), (30, 7)])
def test_alpha_and_ridge(case, alpha, ridge):
    log = case.log(100)
    assert_solves(case, batch(case.make(alpha=alpha, ridge=ridge), *log), *log)


@each_policy
def test_mostly_empty_columns(make):
    class Sparse:
        policy, shape = make, "named"
        context = {"age": float, "town": TOWNS[:60], "street": TOWNS[:40]}  # noqa: RUF012

        def visitors(n, seed):
            draws = np.random.default_rng(seed).integers([90, 60, 40], size=(n, 3))
            return [{"age": a / 30, "town": TOWNS[t], "street": TOWNS[s]} for a, t, s in draws]

    log = ARMS * 100, np.random.default_rng(0).normal(size=400), Sparse.visitors(400, 1)
    assert_solves(Sparse, batch(make(ARMS, Sparse.context), *log), *log)


@cases()
def test_forget(case):
    log = case.log(300)
    policy = batch(case.make(), *(column[:200] for column in log))
    policy.forget(0.25)
    weights = [0.25] * 200 + [1] * 100
    policy.update_many(*(column[200:] for column in log))
    assert policy.counts.sum() == pytest.approx(150)
    assert_solves(case, policy, *log, weights=weights)


@cases()
def test_forgetting_everything(case):
    policy, log = case.trained(), case.log(100, seed=5)
    policy.forget(0)
    assert not policy.expected(log[2][0]).any()
    assert_solves(case, batch(policy, *log), *log)


@cases()
def test_half_life_and_rewards_with_times(case):
    log, policy = case.log(300), case.make(half_life=HOUR)
    ages = np.random.default_rng(0).integers(3, size=300)
    policy.set_time(T)
    policy.update_many(*(column[:200] for column in log), at=T - HOUR * ages[:200])
    for *row, age in zip(*(column[200:] for column in (*log, ages)), strict=True):
        policy.update(*row, at=T - HOUR * age)
    policy.set_time(T + HOUR)
    assert_solves(case, policy, *log, weights=0.5 ** (ages + 1))


@cases()
@pytest.mark.parametrize("rows", [20, 300])
def test_revising_is_like_having_known(case, rows):
    arms, rewards, visitors = case.log(rows)
    policy = teach(case.make(), arms, np.zeros(rows), visitors)
    for row in np.random.default_rng(0).permutation(rows):
        policy.revise(arms[row], 0.0, rewards[row], visitors[row])
    assert policy.rounds == rows
    policy.forget(0.5)
    assert_solves(case, policy, arms, rewards, visitors, weights=[0.5] * rows)


@cases(["plain", "named", "segments"], TEXTBOOK)
def test_a_revision_counts_at_once(case):
    arms, rewards, visitors = case.log(200)
    policy = batch(case.make(), arms, rewards, visitors)
    policy.revise(arms[7], rewards[7], 9.0, visitors[7])
    rewards[7] = 9.0
    dense = Dense(case, policy, arms, rewards, visitors)
    assert policy.expected(visitors[7]) == pytest.approx(dense.predict(visitors[7])[0], abs=1e-9)


@cases()
def test_a_revision_with_a_time_has_the_weight_of_its_row(case):
    (arms, rewards, visitors), policy = case.log(200), case.make(half_life=HOUR)
    policy.set_time(T)
    policy.update_many(arms, rewards + 5, visitors)
    policy.set_time(T + HOUR)
    for arm, reward, visitor in zip(arms, rewards, visitors, strict=True):
        policy.revise(arm, reward + 5, reward, visitor, at=T)
    policy.set_time(T + 2 * HOUR)
    assert_solves(case, policy, arms, rewards, visitors, weights=[0.25] * 200)


@cases(["named", "segments", "attributes"])
def test_a_learned_lag_spares_an_arm_whose_clicks_are_still_to_come(case):
    """Both arms earn 0.3, two hours late on average, and "b" has only just begun."""
    rng, policy, due = np.random.default_rng(0), case.make(["a", "b"]), []
    for hour in range(30):
        policy.set_time(now := T + hour * HOUR)
        for _, arm, visitor, shown in (click for click in due if now - HOUR < click[0] <= now):
            policy.revise(arm, 0.0, 1.0, visitor, at=shown)
        arms, visitors = ["a", "b" if hour > 26 else "a"] * 150, case.visitors(300, hour)
        policy.update_many(arms, np.zeros(300), visitors)
        for row in np.flatnonzero(rng.random(300) < 0.3):
            due.append((now + rng.exponential(2 * HOUR), arms[row], visitors[row], now))
    assert policy.lag == pytest.approx(2.5 * HOUR, rel=0.2)
    assert policy.means[1] < 0.15
    assert policy.expected_many(visitors).mean(0) == pytest.approx([0.3, 0.3], abs=0.08)


@cases()
def test_changing_arms_keeps_each_model_with_its_arm(case):
    log, later = case.log(200), case.log(100, seed=3, arms=("a", "c", "d", "new"))
    policy = batch(case.make(), *log)
    policy.add_arm("new", **case.settings("new"))
    assert policy.probabilities(log[2][0]).sum() == pytest.approx(1)
    policy.update_many(*later)
    log = log[0] + later[0], np.append(log[1], later[1]), log[2] + later[2]
    assert_solves(case, policy, *log)
    before = policy.expected_many(log[2][:9])
    policy.remove_arm("b")
    policy.update("b", 1e6, log[2][0])
    assert (policy.arms, policy.dropped) == (("a", "c", "d", "new"), 1)
    assert policy.expected_many(log[2][:9]) == pytest.approx(np.delete(before, 1, 1), abs=0.1)


@cases(["plain", "named", "segments"])
@pytest.mark.parametrize("rows", [30, 300])
def test_an_arm_that_returns_starts_afresh(case, rows):
    arms, rewards, visitors = case.log(rows)
    policy = batch(case.make(), arms, rewards, visitors)
    policy.set_arms(["d", "c", "a"])
    policy.set_arms(ARMS)
    policy.forget(0.5)
    kept = [row for row, arm in enumerate(arms) if arm != "b"]
    log = [arms[row] for row in kept], rewards[kept], [visitors[row] for row in kept]
    assert policy.arms == ("a", "c", "d", "b")
    assert_solves(case, policy, *log, weights=[0.5] * len(kept))


@cases()
def test_coefficients_are_the_changes_in_the_prediction(case):
    policy, (visitor,) = case.trained(300), case.visitors(1, seed=4)
    effects = policy.coefficients()
    declared = dict.fromkeys(range(3), float) if case.shape == "plain" else case.context
    assert list(effects) == list(ARMS)
    for name, kind in declared.items():
        start, end = visitor.copy(), visitor.copy()
        start[name], end[name] = (0.0, 1.0) if kind is float else (None, kind[1])
        found = [
            effects[arm][name] if kind is float else effects[arm][name][kind[1]] for arm in ARMS
        ]
        assert found == pytest.approx(policy.expected(end) - policy.expected(start), abs=1e-9)


@cases()
def test_playing_earns_most_of_what_the_context_offers(case):
    visitors = case.visitors(3000)
    played = [ARMS.index(choice.arm) for choice in play(case.make(), visitors)][1500:]
    means = np.array([[mean_reward(arm, visitor) for arm in ARMS] for visitor in visitors[1500:]])
    blind, best = means.mean(0).max(), means.max(1).mean()
    wide = case.shape == "segments" and case.policy in TEXTBOOK  # A ridge of 1 for every town.
    assert (means[range(1500), played].mean() - blind) / (best - blind) > (0.4 if wide else 0.75)


@each_policy
@pytest.mark.parametrize("among", [None, range(1, 40, 2)])
def test_a_wide_batch_has_the_bits_of_its_rows(make, among):
    rng = np.random.default_rng(0)
    x, policy = rng.normal(size=(500, 20)), make(40, 20, seed=0, min_probability=0.01)
    policy.update_many(rng.integers(40, size=500), x[:, 0], x)
    x, twin = np.where(rng.random((23, 20)) < 0.05, np.nan, x[:23]), policy.copy()
    chances = [policy.probabilities(row, among) for row in x]
    assert (policy.probabilities_many(x, among) == chances).all()
    arms, propensities = policy.choose_many(x, among)
    assert list(zip(arms, propensities, strict=True)) == [twin.choose(row, among) for row in x]
