"""Sizes follow the live arms and the recent writers."""

import numpy as np
import pytest
from mishaps import size_of
from support import by_arm, sync_all, taught

import cbandit as cb
from cbandit.core.history import receipts
from cbandit.stores import MergeError


def test_traffic_adds_nothing(store):
    workers, sizes = [cb.UCB(2), cb.UCB(2)], []
    for _ in range(20):
        sync_all(store, *(taught(1000, worker) for worker in workers))
        sizes.append(size_of(store))
    assert max(sizes) <= sizes[0] + 8


def test_departed_workers_are_forgotten_but_not_their_rewards(local, monkeypatch):
    local.sync(sleeper := taught(1, cb.UCB(100)))
    first = size_of(local)
    for _ in range(200):
        local.sync(taught(1, cb.UCB(100)))
    assert size_of(local) <= first + 16 * 200 + 8
    monkeypatch.setattr(receipts, "RECENT_MICROSECONDS", 0)
    local.sync(taught(1, cb.UCB(100)))
    assert size_of(local) <= first + 16 * receipts.FEWEST_RECENT
    sync_all(local, taught(1, sleeper))
    assert sleeper.rounds == local.load().rounds == 203


def test_a_file_that_the_store_has_forgotten_is_not_counted_again(local, monkeypatch):
    monkeypatch.setattr(receipts, "MOST_COPIED", 4)
    old, in_use = taught(100).to_bytes(), taught(1000).to_bytes()
    local.sync(cb.from_bytes(old))
    for _ in range(10):
        local.sync(cb.from_bytes(in_use))
        local.sync(taught().copy())
    with pytest.raises(MergeError, match="so old"):
        local.sync(cb.from_bytes(old))
    local.sync(cb.from_bytes(old), rejoin=True)
    assert local.load().rounds == 1110


@pytest.mark.parametrize(("n_arms", "growth"), [(3, 32_000), (1000, 105_000)])
def test_a_file_that_is_never_shared_stays_small(n_arms, growth):
    """It gains the sums over periods, and keeps 16 changes of 2 kB or 3 of 32 bytes an arm."""
    files = [cb.Thompson(n_arms).to_bytes()]
    for _ in range(60):
        policy = cb.from_bytes(files[-1])
        policy.update_many(range(n_arms), np.ones(n_arms))
        files.append(policy.to_bytes())
    assert len(files[60]) <= len(files[1]) + growth
    assert len(files[60]) <= len(files[30]) + 24 * 30 + 256  # The digits of its numbers vary.


def test_turnover(local):
    """Far more arms come and go than a policy or a store remembers."""
    keeper, follower, sizes = cb.Thompson(["kept"]), cb.Thompson(["kept"]), []
    for day in range(10, 22):
        for hour in range(10):
            keeper.set_arms(["kept", *(f"{day}.{hour}.{n:03}" for n in range(1000))])
            keeper.update("kept", 1.0)
        sync_all(local, keeper, follower)
        sizes.append((len(keeper.to_bytes()), len(follower.to_bytes()), size_of(local)))
    assert by_arm(follower) == by_arm(keeper)
    assert follower.rounds == 120
    assert (np.max(sizes[6:], axis=0) <= 1.6 * np.max(sizes[:6], axis=0)).all()
    keeper.update("20.0.000", 1.0)
    assert keeper.dropped == 1


def test_a_later_file_of_a_forgotten_writer_is_not_counted_again(local, monkeypatch):
    monkeypatch.setattr(receipts, "MOST_COPIED", 4)
    local.sync(worker := cb.UCB(2))
    files = [taught(rewards, worker).to_bytes() for rewards in (10, 1000)]
    sync_all(local, worker, *(taught().copy() for _ in range(5)))
    sync_all(local, *map(cb.from_bytes, files))
    assert local.load().rounds == 1015
