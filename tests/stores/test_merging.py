"""After everyone has synced, each worker is the one policy that saw every reward."""

from functools import partial

import numpy as np
import pytest
from mishaps import interrupted
from support import POLICIES, by_arm, column, play, state_of, sync_all, taught

import cbandit as cb
from cbandit.stores import MergeError, SQLiteStore

MERGEABLE = {name: make for name, make in POLICIES.items() if name not in ("commit", "hedge")} | {
    "hedge": partial(cb.Hedge, horizon=100)
}


@pytest.mark.parametrize("make", MERGEABLE.values(), ids=list(MERGEABLE))
def test_workers_equal_one_policy(store, make):
    world = np.random.default_rng(0)
    orders = ["abc", "abc", "cab"]
    whole, workers = make(list("abc")), [make(list(order)) for order in orders]
    for _ in range(120):
        worker, arm, rewards = workers[world.integers(3)], "abc"[world.integers(3)], world.random(3)
        for policy in whole, worker:
            if isinstance(policy, cb.Hedge):
                policy.update_all(dict(zip("abc", rewards, strict=True)))
            else:
                policy.update(arm, rewards[0], 0.3)
        if world.random() < 0.1:
            store.sync(worker)
    sync_all(store, *workers)
    for worker, order in zip(workers, orders, strict=True):
        places = [order.index(arm) for arm in "abc"]
        assert (worker.arms, worker.rounds) == (tuple(order), 120)
        assert (worker.counts[places] == whole.counts).all()
        assert worker.means[places] == pytest.approx(whole.means, rel=1e-12)
        assert worker.probabilities()[places] == pytest.approx(whole.probabilities(), abs=1e-6)


def test_variance_is_accurate_at_a_large_offset(local):
    rewards = 1e9 + np.random.default_rng(0).normal(size=(30, 3, 20))
    workers = [cb.GaussianThompson(1) for _ in range(3)]
    for batches in rewards:
        for worker, batch in zip(workers, batches, strict=True):
            worker.update_many([0] * 20, batch)
            local.sync(worker)
    assert column(workers[-1], "spread")[0] == pytest.approx(rewards.var() * rewards.size, rel=1e-5)


@pytest.mark.parametrize("known", [[], [10.0], [1.0, 30.0]])
@pytest.mark.parametrize("make", [cb.GaussianThompson, partial(cb.Thompson, reward_range=(0, 50))])
def test_revision_may_reach_the_store_before_its_reward(local, make, known):
    shown, clicked, whole = make(2), make(2), make(2)
    clicked.update_many([0] * len(known), known)
    local.sync(clicked)
    shown.update(0, 2.0)
    clicked.revise(0, 2.0, 5.0)
    clicked = clicked.copy()
    local.sync(clicked)
    assert clicked.probabilities().sum() == pytest.approx(1)
    clicked.update(0, 7.0)
    sync_all(local, clicked, shown)
    whole.update_many([0] * (len(known) + 2), [*known, 5.0, 7.0])
    assert clicked.means[0] == shown.means[0] == whole.means[0]
    if make is cb.GaussianThompson:
        assert column(clicked, "spread") == pytest.approx(column(whole, "spread"))


def test_rewards_that_reach_other_workers_do_not_stay_pending(local):
    chooser, learner = cb.UCB(2), cb.UCB(2)
    arms = chooser.select_many(200)
    for _ in range(3):
        learner.update_many(arms, np.ones(200))
        sync_all(local, learner, chooser)
    assert not chooser.pending.any()


def test_totals_with_equal_means_keep_their_spread(local):
    policy = cb.GaussianThompson(2)
    policy.add_totals([0, 1], [100, 100], [500, 500], [2600, 90_000])
    local.sync(policy)
    assert column(policy, "spread").tolist() == [100, 87_500]


def test_equal_rewards_get_no_spread_from_rounding(local):
    workers = [cb.GaussianThompson(1) for _ in range(3)]
    for worker, n in zip(workers, [3, 70, 1000], strict=True):
        worker.update_many([0] * n, [0.1] * n)
    sync_all(local, *workers)
    assert column(workers[0], "spread") is None


def test_idle_syncs_change_nothing(local):
    policy = cb.GaussianThompson(3)
    policy.update_many([0, 1, 0, 0], [0.1, 0.7, 0.3, 1e6])
    local.sync(policy)
    before = policy.to_bytes()
    sync_all(local, policy)
    assert policy.to_bytes() == before


def test_arm_changes_reach_everyone(store):
    first, second = cb.Thompson(["a", "b"]), cb.Thompson(["a", "b"])
    sync_all(store, first, second)
    first.add_arm(7, prior=(3, 4))
    first.remove_arm("a")
    second.add_arm("7")
    second.update_many(["a", "b", "7"], [1, 1, 1])
    restarted = cb.Thompson(["a", "b"])
    sync_all(store, first, second, restarted)
    for worker in first, second, restarted:
        assert by_arm(worker) == {"b": 1, 7: 0, "7": 1}
        assert worker.settings["prior"][7] == (3, 4)
        worker.update("a", 1.0)
        assert worker.dropped == 1


@pytest.mark.parametrize("labels", [range(40), [f"arm {n}" for n in range(40)]], ids=["int", "str"])
def test_many_removals_arrive_at_once(local, labels):
    world = np.random.default_rng(0)
    first, second = cb.Exp3(labels, seed=0), cb.Exp3(labels, seed=1)
    counts = dict(zip(labels, range(40), strict=True))
    rows = [arm for arm, count in counts.items() for _ in range(count)]
    second.update_many(rows, np.ones(len(rows)), np.ones(len(rows)))
    for n_leaving in 13, 1, 15, 8:
        sync_all(local, first, second)
        latest = second.select()
        for arm in world.choice([arm for arm in counts if arm != latest], n_leaving, False):
            first.remove_arm(arm)
            del counts[arm]
        sync_all(local, first, second)
        second.update(latest, 1.0)  # with no propensity, so it must still be the latest
        for arm in counts:
            second.update(arm, 1.0, 0.5)
            counts[arm] += 1 + (arm == latest)
        assert list(by_arm(second).items()) == list(counts.items())
        assert not second.pending.any()


def test_an_arm_that_replaces_all_others_inherits_no_pending_selections(local):
    busy, other = cb.UCB(["old"]), cb.UCB(["old"])
    busy.select_many(5)
    other.add_arm("new")
    other.remove_arm("old")
    sync_all(local, other, busy)
    assert (busy.arms, busy.pending.tolist()) == (("new",), [0])


def test_arm_added_again_starts_afresh(local):
    first, behind = cb.UCB(2), cb.UCB(2)
    first.update(0, 1.0)
    sync_all(local, first, behind)
    behind.update(0, 1.0)
    first.remove_arm(0)
    first.add_arm(0)
    first.update(0, 0.0)
    first = cb.from_bytes(first.to_bytes())
    sync_all(local, first, behind)
    assert by_arm(behind) == by_arm(first) == {0: 1, 1: 0}
    behind.remove_arm(0)
    sync_all(local, behind, first)
    assert first.arms == (1,)


def test_new_arm_of_a_new_worker_does_not_take_over_exp3(local):
    veteran, newcomer = cb.Exp3(2, seed=0), cb.Exp3(3)
    play(veteran, 5000)
    sync_all(local, veteran, newcomer)
    chances = veteran.probabilities()
    assert chances[2] == pytest.approx(chances[:2].max())


@pytest.mark.parametrize(
    ("other", "reason"),
    [(cb.Exp3(2), "needs the evidence of Exp3"), (cb.Thompson(2, reward_range=(0, 5)), "range")],
)
def test_evidence_with_another_meaning_is_refused(connect, other, reason):
    store, other = connect(), other.copy()
    store.sync(policy := cb.Thompson(2))
    other.update(0, 1.0, 0.5)
    before = state_of(other)
    with pytest.raises(MergeError, match=reason):
        store.sync(other)
    store.sync(policy)
    assert (policy.rounds, state_of(other)) == (0, before)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (cb.Thompson, partial(cb.Thompson, min_probability=0.1)),
        (partial(cb.Thompson, prior=(2, 3)), partial(cb.Thompson, prior={1: (5, 2)})),
        (cb.UCB, partial(cb.UCB, alpha=0.5)),
        (partial(cb.Fixed, weights=[9, 1]), partial(cb.Fixed, weights=[1, 1])),
        (cb.Thompson, cb.Gittins),
        (partial(cb.Gittins, values=[3, 1]), cb.Thompson),
        (cb.Gittins, partial(cb.Gittins, values=[3, 1])),
        (cb.Thompson, cb.GaussianThompson),
        (cb.Exp3, partial(cb.Exp3, min_probability=0.2)),
    ],
)
def test_a_deploy_may_change_the_settings_and_each_worker_uses_its_own(local, old, new):
    workers, wholes = [old(2), new(2)], [old(2), new(2)]
    for step in range(60):
        for policy in workers[step // 20 % 2], *wholes:
            policy.update(step % 2, step % 3 == 0 or step % 10 == 1, 0.5)
        local.sync(workers[step // 20 % 2])
    sync_all(local, *workers)
    for worker, whole in zip([*workers, local.load()], [*wholes, wholes[1]], strict=True):
        assert (type(worker), worker.settings) == (type(whole), whole.settings)
        assert worker.means == pytest.approx(whole.means)
        assert worker.probabilities() == pytest.approx(whole.probabilities(), abs=1e-6)


def test_variances_cannot_be_made_up_for_rewards_with_no_range(local):
    local.sync(cb.EpsilonGreedy(2))
    with pytest.raises(MergeError, match="variances"):
        local.sync(cb.GaussianThompson(2))


def test_a_worker_logs_how_its_arms_differ(local, caplog):
    first = cb.UCB(["a", "b", "c"])
    first.remove_arm("c")
    sync_all(local, first, cb.UCB(["b", "a"]))
    assert not caplog.records
    sync_all(local, cb.UCB(["a", "c", "typo"]))
    (message,) = caplog.messages
    assert message.endswith("it adds ['typo'], gains ['b'], loses the removed ['c']")


@pytest.mark.parametrize("make", [cb.Exp3, cb.TsallisINF])
def test_new_arm_of_a_new_worker_is_tried_after_masks(local, make):
    veteran = make(3, seed=0)
    for among in [[0, 1], [1, 2]] * 5:
        play(veteran, 500, [0.9, 0.2, 0.2], among=among)
    assert column(veteran, "loss").min() < 0
    sync_all(local, veteran, make(4))
    chances = veteran.probabilities()
    assert chances[3] == pytest.approx(chances[:3].max())


def test_added_arm_keeps_its_handicap_when_a_new_worker_syncs_first(local):
    veteran, newcomer = cb.Exp3(2, seed=0), cb.Exp3(3)
    play(veteran, 5000)
    veteran.add_arm(2)
    play(veteran, 1000, [0.3, 0.7, 0.1])
    before = veteran.probabilities()
    sync_all(local, newcomer, veteran)
    for worker in veteran, newcomer:
        assert worker.probabilities() == pytest.approx(before)


def test_impossible_sets_of_arms_are_refused(local):
    first, second = (cb.UCB(2, min_probability=0.3) for _ in range(2))
    first.remove_arm(0)
    second.remove_arm(1)
    local.sync(first)
    with pytest.raises(MergeError, match="removed every arm"):
        local.sync(second)
    with pytest.raises(MergeError, match="too many for min_probability"):
        local.sync(cb.UCB(["a", "b", "c"], min_probability=0.3))


class Softmax(cb.Policy):
    def __init__(self, arms, heat):
        super().__init__(arms)
        self.heat = heat

    def weigh(self, arms):
        return np.exp(np.nan_to_num(self.means[arms]) / self.heat)


class Remembering(Softmax):
    def learn(self, arm, reward, propensity):
        self.last = reward


def test_subclass_that_only_weighs_is_merged(local):
    first, second = Softmax(2, 0.5), Softmax(3, 0.5)
    first.update(0, 1.0)
    sync_all(local, first, second)
    assert first.counts.tolist() == second.counts.tolist() == [1, 0, 0]
    local.sync(hotter := Softmax(2, 1.0))
    assert (hotter.rounds, hotter.heat, first.heat, local.load().heat) == (1, 1.0, 0.5, 1.0)


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        (cb.UCB(2, discount=0.9), "discount"),
        (cb.EpsilonFirst(2, 100, commit=True), "commit=True"),
        (cb.Hedge(2), "horizon or learning_rate"),
        (Remembering(2, 1.0), r"learn\(\)"),
    ],
)
def test_what_cannot_be_merged_is_refused(local, policy, reason):
    with pytest.raises(MergeError, match=reason):
        local.sync(policy)


@pytest.mark.parametrize(
    ("method", "arguments"), [("forget", [0.5]), ("set_totals", [[0], [4], [1]])]
)
def test_rewriting_history_after_joining_is_refused(local, method, arguments):
    local.sync(policy := taught(3))
    for either in policy, cb.from_bytes(policy.to_bytes()):
        before = either.to_bytes()
        with pytest.raises(ValueError, match=f"{method}.*shares a store"):
            getattr(either, method)(*arguments)
        assert either.to_bytes() == before
        local.sync(taught(1, either))
    assert local.load().rounds == 5


def test_learning_during_a_sync_is_kept(local):
    policy, other, plain = cb.UCB(2), cb.UCB(2), SQLiteStore(local.path, local.name)

    def before():
        policy.update(policy.select([0]), 1.0)  # It would raise if the policy were locked.
        plain.sync(policy)

    def after():
        policy.update(0, 1.0)
        policy.add_arm("new")

    other.update(1, 1.0)
    plain.sync(other)
    with interrupted(local, before=before, after=after):
        local.sync(policy)
    assert policy.counts.tolist() == [2, 1, 0]
    with interrupted(local, after=lambda: policy.remove_arm(1)):
        local.sync(taught(1, policy))
    sync_all(plain, policy, other)
    assert by_arm(policy) == by_arm(other) == {0: 3, "new": 0}


def test_a_synced_hedge_with_overdue_selections_can_be_loaded(local):
    waiting, busy = cb.Hedge(2, horizon=99), cb.Hedge(2, horizon=99)
    waiting.select_many(3)
    for _ in range(200):
        busy.update_all([0, 1])
    sync_all(local, busy, waiting)
    waiting.update_all([0, 1])
    assert cb.from_bytes(waiting.to_bytes()).rounds == 201


def test_a_new_worker_means_the_live_arm_by_its_label(local):
    local.sync(first := cb.Fixed(["a", "x"]))
    first.remove_arm("x")
    first.add_arm("x")
    local.sync(first)
    for night in range(1, 4):
        (job := cb.Fixed(["a", "x"], [99, 1])).update("x", 1.0)
        sync_all(local, job := job.copy())
        assert (by_arm(job), job.settings["weights"]) == ({"a": 0, "x": night}, [99, 1])


def test_a_reward_outside_the_others_range_is_refused_to_its_sender(local):
    local.sync(bounded := cb.Thompson(2))
    (free := cb.GaussianThompson(2)).update(0, 1.5)
    with pytest.raises(MergeError, match="outside"):
        local.sync(free)
    local.sync(taught(1, bounded))
    assert bounded.rounds == 1


def test_load_lowers_a_floor_that_no_longer_fits(local):
    sync_all(local, older := cb.UCB(3), cb.UCB(3, min_probability=0.3))
    older.add_arm(3)
    local.sync(older)
    assert local.load().settings["min_probability"] == 0.25
