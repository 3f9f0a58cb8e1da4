"""One policy shared by many threads, and forked while they use it."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import BANDITS, each, in_child, needs_fork

import cbandit as cb

BATCH = 5000  # long enough that the GIL is released


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


class Uniform(cb.Policy):
    seen = 0

    def weigh(self, arms):
        return np.ones(len(arms))

    def learn(self, arm, reward, propensity):
        self.seen += 1


def assert_no_update_is_lost(policy):
    stable = np.arange(BATCH) % 6

    def one_at_a_time():
        for _ in range(500):
            arm, propensity = policy.choose([0, 1, 2, 3, 4, 5])
            policy.update(arm, 1.0, propensity)

    def in_batches():
        for _ in range(4):
            policy.select_many(BATCH)
            policy.update_many(stable, np.ones(BATCH), np.full(BATCH, 0.5))

    def changing_arms():
        for label in range(100, 130):
            policy.add_arm(label)
            policy.select_top(7)
            if label % 2:
                policy.remove_arm(label)

    def reading():
        for _ in range(15):
            for twin in policy.copy(), cb.from_bytes(policy.to_bytes()):
                assert twin.counts.sum() == twin.rounds
            assert policy.probabilities().sum() == pytest.approx(1)

    jobs = [one_at_a_time, one_at_a_time, in_batches, in_batches, changing_arms, reading]
    with ThreadPoolExecutor(len(jobs)) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result(120)
    assert policy.rounds == policy.counts.sum() == 1000 + 8 * BATCH
    assert (policy.means[:6] == 1).all()


@each(BANDITS)
def test_any_mix_of_calls(make):
    assert_no_update_is_lost(make(6))


def test_any_mix_of_calls_on_a_python_subclass():
    policy = Uniform(6)
    assert_no_update_is_lost(policy)
    assert policy.seen == policy.rounds


def test_hedge():
    policy = cb.Hedge(3)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda _: (policy.select_many(BATCH), policy.update_all([0, 1, 1])), range(99))
        )
    assert policy.counts.tolist() == [99] * 3


@needs_fork
def test_fork_while_another_thread_is_in_a_batch():
    policy, done = cb.UCB(4), threading.Event()
    arms, rewards = np.arange(200_000) % 4, np.ones(200_000)

    def keep_learning():
        while not done.is_set():
            policy.update_many(arms, rewards)

    def in_the_child():
        counts = policy.counts
        policy.update(policy.select(), 1.0)
        return counts

    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(keep_learning)
        try:
            for _ in range(5):
                counts = in_child(in_the_child)
                assert not (counts % 50_000).any(), "the child inherited half a batch"
        finally:
            done.set()
        learning.result()


def test_hook_that_calls_back_gets_an_error_not_a_deadlock():
    class Reentrant(Uniform):
        def weigh(self, arms):
            self.add_arm("another")

    policy = Reentrant(2)
    with pytest.raises(RuntimeError, match="middle of a call"):
        policy.select()
    assert policy.arms == (0, 1)
