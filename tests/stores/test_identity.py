"""What several workers inherited counts once."""

import pickle
from collections import Counter, defaultdict
from functools import reduce
from operator import or_

import numpy as np
import pytest
from mishaps import interrupted
from support import by_arm, column, sync_all, taught

import cbandit as cb
from cbandit.stores import MergeError

REPLICATE = {
    "copy": lambda policy: policy.copy(),
    "load": lambda policy: cb.from_bytes(policy.to_bytes()),
    "pickle": lambda policy: pickle.loads(pickle.dumps(policy)),
}


@pytest.mark.parametrize("replicate", REPLICATE.values(), ids=list(REPLICATE))
@pytest.mark.parametrize("parent_first", [False, True])
def test_warm_start_counts_once(store, replicate, parent_first):
    parent = cb.Thompson(2, prior=(2, 5), seed=0)
    parent.add_totals([0, 1], [100, 200], [10, 30])
    children = [replicate(parent), replicate(parent)]
    family = [parent, *children, replicate(children[0])]
    for policy in family:
        policy.update(0, 1.0)
    sync_all(store, *(family if parent_first else family[::-1]))
    whole = cb.Thompson(2, prior=(2, 5))
    whole.add_totals([0, 1], [104, 200], [14, 30])
    for policy in family:
        assert policy.probabilities() == pytest.approx(whole.probabilities(), abs=1e-9)


@pytest.mark.parametrize("predecessor_syncs", [False, True])
def test_restart_from_a_checkpoint_with_an_unsent_part(store, predecessor_syncs):
    worker = cb.UCB(2)
    worker.update(0, 0.0)
    store.sync(worker)
    worker.update(1, 1.0)
    checkpoint = worker.to_bytes()
    worker.revise(0, 0.0, 1.0)
    if predecessor_syncs:
        store.sync(worker)
    restarted = cb.from_bytes(checkpoint)
    store.sync(restarted)
    assert restarted.counts.tolist() == [1, 1]
    assert restarted.means.tolist() == [predecessor_syncs, 1]


def test_any_mix_of_learning_copying_and_syncing(local):
    world, workers, counts = np.random.default_rng(1), [cb.UCB(3)], np.zeros(3)
    for step in range(400):
        worker = workers[world.integers(len(workers))]
        worker.update(step % 3, 1.0)
        counts[step % 3] += 1
        if world.random() < 0.08:
            workers.append(REPLICATE["load" if step % 2 else "copy"](worker))
        elif world.random() < 0.3:
            local.sync(worker)
    sync_all(local, *workers)
    assert all((worker.counts == counts).all() for worker in workers)


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_arm_changes_too(local, seed):
    """The answer is a list of rewards for each arm, which is a label and its removals so far."""
    world, workers = np.random.default_rng(seed), [cb.GaussianThompson(["kept", 0, 1])]
    removals, rewards = [Counter()], defaultdict(list)
    stored = Counter()
    local.sync(workers[0])
    for _ in range(300):
        place, label, action = world.integers(len(workers)), int(world.integers(4)), world.random()
        worker, known = workers[place], removals[place]
        if label not in worker.arms:
            worker.add_arm(label)
        if action < 0.02:
            worker.remove_arm(label)
            known[label] += 1
        elif action < 0.05:
            workers.append(REPLICATE["load"](worker))
            removals.append(known.copy())
        elif action < 0.3:
            local.sync(worker)
            stored |= known
            known |= stored
        else:
            worker.update(label, -1.0)
            worker.revise(label, -1.0, action)
            rewards[label, known[label]].append(action)
    sync_all(local, *workers)
    stored = reduce(or_, removals)
    for worker in workers:
        assert set(worker.arms) == set(workers[0].arms)
        samples = [rewards[arm, stored[arm]] for arm in worker.arms]
        assert worker.counts.tolist() == list(map(len, samples))
        spreads = [np.var(sample or 0) * len(sample) for sample in samples]
        assert column(worker, "spread") == pytest.approx(spreads, abs=1e-9)


def test_every_arm_of_a_worker_may_be_replaced_at_once(local):
    current, restarted = cb.UCB(1), cb.UCB(1)
    current.add_arm("new")
    current.remove_arm(0)
    restarted.select()
    sync_all(local, current, restarted)
    assert restarted.select() == "new"


def nightly_chain(nights, store=None):
    files = [cb.UCB(3).to_bytes()]
    for _ in range(nights):
        policy = taught(1, cb.from_bytes(files[-1]))
        if store:
            store.sync(policy)
        files.append(policy.to_bytes())
    return files


def test_every_file_of_a_chain_that_syncs_can_join(local):
    for file in nightly_chain(30, local):
        local.sync(policy := cb.from_bytes(file))
        assert policy.rounds == 30


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_arms", [3, 1000])
@pytest.mark.parametrize("syncs", [0.02, 0.3])
def test_any_order_of_load_learn_save_and_sync(local, n_arms, syncs, seed):
    """One job has one file. It may end at any point, and workers may start from the file."""
    world, file, in_file = np.random.default_rng(seed), cb.UCB(n_arms).to_bytes(), set()
    job, held, stored = cb.from_bytes(file), set(), set()
    for step in range(400):
        if world.random() >= syncs:
            action = world.choice(["load", "learn", "save"])
        else:
            action = world.choice(["sync", "start a worker"])
        if action == "load":
            job, held = cb.from_bytes(file), set(in_file)
        elif action == "learn":
            job.update_many(range(n_arms), np.ones(n_arms))
            held.add(step)
        elif action == "save":
            file, in_file = job.to_bytes(), set(held)
        else:
            policy = job if action == "sync" else cb.from_bytes(file)
            local.sync(policy)
            stored |= held if action == "sync" else in_file
            assert (policy.counts == len(stored)).all()


def test_a_history_that_cannot_be_merged_has_a_way_on(local):
    """The store has night 3, and night 40 has long since joined that with others."""
    files = nightly_chain(40)
    branch = taught(1, cb.from_bytes(files[3])).copy()
    local.sync(branch)
    latest = cb.from_bytes(files[40])
    with pytest.raises(MergeError, match="rejoin=True"):
        local.sync(latest)
    assert (latest.rounds, local.load().rounds) == (40, 4)
    local.sync(latest, rejoin=True)
    sync_all(local, latest, branch, *(cb.from_bytes(file) for file in files[::13]))
    assert 4 + 14 <= latest.rounds == branch.rounds <= 41


def test_different_totals_keep_the_larger_row(local):
    workers = [cb.UCB(2) for _ in range(3)]
    for worker, trials in zip(workers, [[10, 20], [10, 20], [30, 5]], strict=True):
        worker.set_totals([0, 1], trials, [1, 2])
        worker.update(0, 1.0)
    sync_all(local, *workers[:2])
    assert workers[0].counts.tolist() == [12, 20]
    local.sync(workers[2])
    assert (workers[2].counts.tolist(), workers[2].rounds) == ([31, 20], 51)


def test_equal_totals_count_once_whatever_the_list_of_arms(local):
    workers = [cb.UCB(list(arms)) for arms in ("ab", "ba", "cab")]
    for worker in workers:
        worker.set_totals(["a", "b"], [10, 20], [1, 2])
    sync_all(local, *workers)
    assert all(by_arm(worker) == {"a": 10, "b": 20, "c": 0} for worker in workers)


def test_rewards_after_set_totals_are_not_hidden_by_an_earlier_copy(local):
    policy = cb.UCB(2)
    policy.select_many(100)
    earlier = policy.copy()
    policy.set_totals([0, 1], [10, 20], [1, 2])
    policy.update(1, 1.0)
    sync_all(local, earlier, policy)
    assert earlier.counts.tolist() == policy.counts.tolist() == [10, 21]


def test_set_totals_during_the_first_sync_is_kept(local):
    policy, other = cb.UCB(2), cb.UCB(2)
    with interrupted(local, midway=lambda: policy.set_totals([0, 1], [10, 20], [1, 2])):
        local.sync(policy)
    sync_all(local, policy, other)
    assert other.counts.tolist() == policy.counts.tolist() == [10, 20]


def test_a_pickled_store_is_the_same_bandit(local):
    first, second = cb.UCB(2), cb.UCB(2)
    first.update(0, 1.0)
    local.sync(first)
    with pickle.loads(pickle.dumps(local)) as twin:
        twin.sync(second)
    assert second.rounds == 1
