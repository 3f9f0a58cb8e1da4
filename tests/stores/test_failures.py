"""Stores that are down, lose replies, come back with less or hold something else."""

import pytest
from mishaps import contents, fail, interrupted, restore
from support import by_arm, in_child, needs_fork, play, state_of, sync_all, taught

import cbandit as cb
from cbandit.core.history import receipts
from cbandit.format import VERSION
from cbandit.stores import (
    MergeError,
    SQLiteStore,
    StoreError,
    StoreResetError,
    StoreUnavailableError,
)


@pytest.mark.parametrize("rolled_back", [False, True])
def test_survivors_refill_the_store_with_what_departed_workers_sent(store, rolled_back, caplog):
    warm = taught(100)
    first, second = warm.copy(), warm.copy()
    store.sync(first)
    backup = contents(store) if rolled_back else {}
    store.sync(taught(1000))
    for worker in first, second, first, second:
        store.sync(taught(1, worker))
    restore(store, backup)
    sync_all(store, first, second)
    assert first.rounds == second.rounds == store.load().rounds == 1104
    assert "has lost what this worker saw" in caplog.text


@pytest.mark.parametrize("rolled_back", [False, True])
def test_a_loss_is_noticed_after_others_have_written(store, rolled_back):
    store.sync(survivor := taught(1))
    backup = contents(store) if rolled_back else {}
    store.sync(taught(1000))
    store.sync(survivor)
    restore(store, backup)
    newcomer = cb.UCB(2)
    for _ in range(5):
        store.sync(taught(1, newcomer))
    sync_all(store, survivor, newcomer)
    assert survivor.rounds == newcomer.rounds == 1006


def test_a_refill_has_the_arms_and_their_settings(store):
    survivor, departed = cb.Thompson(["a", "old"]), cb.Thompson(["a", "old"])
    departed.add_arm("new", prior=(3, 4))
    departed.remove_arm("old")
    departed.update("new", 1.0)
    sync_all(store, survivor, departed)
    restore(store, {})
    store.sync(survivor)
    store.sync(restarted := cb.Thompson(["a", "old"]))
    assert by_arm(restarted) == {"a": 0, "new": 1}
    assert restarted.settings["prior"]["new"] == (3, 4)


def test_a_checkpoint_refills_a_store(store):
    store.sync(taught(50))
    store.sync(worker := taught(5))
    checkpoint = taught(2, worker).to_bytes()
    restore(store, {})
    sync_all(store, cb.from_bytes(checkpoint), cb.from_bytes(checkpoint))
    assert store.load().rounds == 57


def test_running_workers_and_old_files_respect_a_reset(store):
    running, idle, warm = taught(10), taught(5), taught(100).to_bytes()
    sync_all(store, running, idle, cb.from_bytes(warm))
    backup, checkpoint = contents(store), taught(3, running).to_bytes()
    store.reset()
    everyone = taught(2, running), idle, cb.from_bytes(checkpoint), cb.from_bytes(warm)
    sync_all(store, *everyone)
    assert [worker.rounds for worker in everyone] == [0, 0, 0, 0]
    store.sync(taught(1, running))
    restore(store, backup)
    sync_all(store, running, idle)
    assert idle.rounds == store.load().rounds == 1


def test_another_bandit_is_joined_only_on_request(connect):
    first, second = connect(), connect(f"{connect().name} too")
    first.sync(taught(7))
    first.sync(policy := taught(1))
    second.sync(taught(20))
    with pytest.raises(StoreResetError, match="rejoin=True"):
        second.sync(policy)
    second.sync(policy, rejoin=True)
    assert (first.load().rounds, second.load().rounds) == (8, 28)


@pytest.mark.parametrize("moment", ["before", "midway", "after"])
def test_a_failed_sync_changes_nothing_and_counts_once(store, moment):
    store.sync(taught(10))
    policy = taught(1)
    for _ in range(40):
        before = state_of(taught(1, policy))
        with pytest.raises(StoreUnavailableError), interrupted(store, **{moment: fail}):
            store.sync(policy)
        assert state_of(policy) == before
    store.sync(policy)
    assert policy.rounds == store.load().rounds == 51


def test_names_and_labels_are_only_data(connect):
    names = ["'); DROP TABLE cbandit; --", "]] redis.call('FLUSHALL') --", "{é}\n*", "summary"]
    for rewards, name in enumerate(names, 1):
        policy = cb.UCB([*names, "\0\ud800", -(10**30)])
        policy.update_many([name] * rewards, [1] * rewards)
        connect(name).sync(policy)
    for rewards, name in enumerate(names, 1):
        connect(name).sync(reader := cb.UCB([name]))
        assert (set(reader.arms), reader.counts[0]) == (set(policy.arms), rewards)


def test_damaged_foreign_and_newer_contents_are_refused(store):
    store.sync(policy := taught())
    sound = contents(store)
    summary = sound[b"summary"]
    for value, reason in [
        (summary[:-1] + bytes([summary[-1] ^ 1]), "damaged"),
        (b"someone else's data", "something else"),
        (summary[:7] + bytes([VERSION + 1]) + summary[8:], "upgrade cbandit"),
    ]:
        restore(store, {b"stamp": b"another", b"summary": value})
        with pytest.raises(StoreError, match=reason):
            store.sync(policy)
    restore(store, sound)
    store.sync(policy)
    assert policy.rounds == 1


def test_earlier_releases_find_the_version_where_they_look(store):
    """They read this field, and ask for an upgrade if its eighth byte is above 1."""
    store.sync(taught())
    assert contents(store)[b"summary"][:8] == b"CBSTORE" + bytes([VERSION])


def test_bad_arguments(tmp_path, local):
    with pytest.raises(TypeError, match="must be a str"):
        SQLiteStore(tmp_path / "db", 7)
    with pytest.raises(TypeError, match="takes a policy"):
        local.sync(cb.UCB)
    with pytest.raises(TypeError, match="str or an int"):
        local.sync({("de", 1): cb.UCB(2)})
    with pytest.raises(ValueError, match="interval"):
        local.keep_synced(cb.UCB(2), 0)


@needs_fork
def test_sync_from_a_signal_handler_during_a_sync_does_not_hang(local):
    def handler():
        with pytest.raises(StoreUnavailableError, match="signal handler"):
            local.sync(policy)

    def work():
        with interrupted(local, midway=handler):
            local.sync(policy)
        return local.load().rounds

    policy = taught()
    assert in_child(work, 10) == 1


def test_what_is_learned_after_a_reset_counts_though_its_file_is_from_before(local):
    local.sync(job := taught(7))
    file = job.to_bytes()
    local.reset()
    for _ in range(30):
        file = (job := taught(100, cb.from_bytes(file))).to_bytes()
        local.sync(job)
    assert local.load().rounds == 3000


def test_an_old_reset_that_comes_back_with_a_refill_is_no_new_one(local):
    local.sync(survivor := cb.UCB(2))
    local.reset()
    sync_all(local, survivor)
    local.sync(taught(10, survivor))
    restore(local, {})
    local.sync(newcomer := cb.UCB(2))
    sync_all(local, survivor, taught(500, newcomer))
    assert survivor.rounds == 510


def test_a_reset_that_is_refilled_clears_handicaps(local):
    play(policy := cb.Exp3(2, seed=0), 3000)
    policy.add_arm(2)
    local.sync(policy)
    backup = contents(local)
    local.reset()
    local.sync(policy)
    restore(local, backup)
    local.sync(policy)
    assert [*policy.probabilities(), *local.load().probabilities()] == pytest.approx([1 / 3] * 6)


@pytest.mark.parametrize(("n_arms", "saves"), [(2, False), (2, True), (2000, True)])
def test_a_store_that_flaps_and_forgets_its_writers(local, monkeypatch, n_arms, saves):
    monkeypatch.setattr(receipts, "RECENT_MICROSECONDS", 0)
    monkeypatch.setattr(receipts, "FEWEST_RECENT", 3)
    local.sync(policy := cb.UCB(n_arms))
    for moment in ["midway", "after", *["midway"] * 20, "after", "after", *["midway"] * 20]:
        policy.update_many(range(n_arms), [1.0] * n_arms)
        if saves:
            policy.to_bytes()
        with pytest.raises(StoreUnavailableError), interrupted(local, **{moment: fail}):
            local.sync(policy)
        local.sync(taught(1, cb.UCB(n_arms)))
    local.sync(policy)
    assert policy.counts.tolist() == [88] + [44] * (n_arms - 1)


def test_a_fleet_moves_without_its_resets_and_removals(connect):
    old, new = connect(), connect(f"{connect().name} new")
    workers, resident = [cb.UCB(3), cb.UCB(3)], cb.UCB(3)
    for store, policy in (old, workers[0]), (new, resident):
        store.sync(policy)
        store.reset()
        store.sync(policy)
    workers[0].remove_arm(2)
    sync_all(old, *(taught(100, worker) for worker in workers))
    resident.update(2, 1.0)
    new.sync(resident)
    for worker in workers:
        new.sync(taught(10, worker), rejoin=True)
    new.sync(taught(5, resident))
    assert by_arm(resident) == {0: 225, 1: 0, 2: 1}


def test_a_move_that_could_overwrite_rewards_is_refused(connect):
    old, new, warm = connect(), connect(f"{connect().name} new"), taught(10)
    old.sync(mover := taught(1000, warm.copy()))
    new.sync(taught(700, warm.copy()))
    with pytest.raises(MergeError, match="add_totals"):
        new.sync(mover, rejoin=True)
    assert (mover.rounds, new.load().rounds) == (1010, 710)
