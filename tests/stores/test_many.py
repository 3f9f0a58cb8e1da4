"""Many bandits in one store, and looking at a store without joining it."""

import asyncio
import os
import threading
import time

import numpy as np
import pytest
from mishaps import contents
from support import POLICIES, by_arm, state_of, taught, trained, wait_until

import cbandit as cb
from cbandit.stores import MergeError

KEYS = ["de", "", "1", 1, -5, "a\nb:", "é\0"]


def test_each_key_is_a_bandit_of_its_own(store):
    store.sync(taught(100))
    first, second = ({key: taught(n) for n, key in enumerate(KEYS)} for _ in range(2))
    for worker in first, second, first:
        store.sync(worker)
    assert [policy.rounds for policy in first.values()] == [0, 2, 4, 6, 8, 10, 12]
    assert store.keys() == [-5, 1, "", "1", "a\nb:", "de", "é\0"]
    store.reset(1)
    store.delete("1")
    store.delete()
    assert (store.load(1).rounds, store.load(-5).rounds, len(store.keys())) == (0, 8, 6)
    for key in "1", None:
        with pytest.raises(KeyError, match="no bandit"):
            store.load(key)


def test_one_that_is_refused_does_not_stop_the_others(store):
    store.sync({"fr": cb.Exp3(2)})
    with pytest.raises(MergeError) as caught:
        store.sync({"de": taught(), "fr": taught(), "it": cb.UCB(2, discount=0.9), "nl": taught()})
    assert "2 that failed" in caught.value.__notes__[0]
    assert [store.load(key).rounds for key in store.keys()] == [1, 0, 1]  # noqa: SIM118


def test_bandits_come_and_go_on_one_thread(store):
    policies, threads = {key: taught() for key in range(50)}, threading.active_count()
    with store.keep_synced(policies, 0.005):
        assert threading.active_count() == threads + 1
        policies["new"] = taught(7)
        wait_until(lambda: len(store.keys()) == 51)
    with store.keep_synced(policies, 1000):
        taught(2, policies.pop("new"))
        taught(2, policies[0])
        policies[0] = taught(10)
    assert (store.load("new").rounds, store.load(0).rounds) == (9, 13)


@pytest.mark.parametrize("name", [name for name in POLICIES if name not in ("commit", "hedge")])
def test_load_gives_the_policy_and_writes_nothing(local, name):
    local.sync(policy := trained(POLICIES[name]))
    before, loaded = contents(local), local.load()
    assert (type(loaded), loaded.settings) == (type(policy), policy.settings)
    assert by_arm(loaded) == by_arm(policy)
    assert loaded.probabilities() == pytest.approx(policy.probabilities(), abs=1e-6)
    assert contents(local) == before
    loaded.update(loaded.arms[0], 1.0, 0.5)
    local.sync(loaded)
    assert local.load().rounds == policy.rounds + 1


def test_looking_makes_no_file(local):
    assert local.keys() == []
    with pytest.raises(KeyError):
        local.load()
    assert not os.path.exists(local.path)


def test_an_idle_sync_writes_nothing(store):
    store.sync(policy := taught())
    before = contents(store), state_of(policy)
    store.sync(policy)
    store.sync(cb.UCB(2))
    assert (contents(store), state_of(policy)) == before


def test_async_with_and_last_synced(store):
    async def serve():
        async with background:
            assert start <= (first := background.last_synced) <= time.time()
            taught(1, policy)
            await asyncio.sleep(0.02)
        assert background.last_synced > first

    background, start = store.keep_synced(policy := taught(), 1000), time.time()
    assert background.last_synced is None
    asyncio.run(serve())
    assert store.load().rounds == 2


def test_a_bandit_that_has_left_can_be_deleted_at_once(local):
    with local.keep_synced(policies := {"de": taught(), "fr": taught()}, 1000):
        del policies["de"]
        local.delete("de")
    assert local.keys() == ["fr"]


def test_keys_from_numpy_and_one_that_is_no_key(local):
    with pytest.raises(TypeError, match="str or an int"):
        local.sync({1.5: taught(), np.int64(7): taught(), np.str_("de"): taught()})
    assert local.keys() == [7, "de"]
