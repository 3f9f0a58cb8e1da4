"""Random operations on a fleet, against an oracle that keeps sets of rewards.

Each reward goes to an arm of its own, so the counts say which rewards a policy has, and how often.
"""

import os
import random
from dataclasses import dataclass, replace

import pytest
from mishaps import contents, fail, interrupted, restore
from support import by_arm, in_child, needs_fork

import cbandit as cb
from cbandit.stores import MergeError, RedisStore, StoreUnavailableError

pytestmark = [needs_fork, pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")]
SPARES = [f"spare {number}" for number in range(12)]  # Arms that get no rewards, and get removed.


@dataclass(frozen=True)
class Facts:
    rewards: frozenset = frozenset()
    added: frozenset = frozenset()
    removed: frozenset = frozenset()

    def __or__(self, other):
        return Facts(*(vars(self)[name] | theirs for name, theirs in vars(other).items()))


@dataclass
class Worker:
    policy: object
    knows: Facts = Facts()
    seen: frozenset = frozenset()  # The rewards that the store had at its latest sync.
    saves: int = 0  # Or copies or forks, by it and its ancestors since that sync.


class Fleet:
    def __init__(self, connect, seed, n_arms):
        self.connect, self.store, self.luck = connect, connect(), random.Random(seed)
        self.arms, self.unused = [*range(n_arms), *SPARES], iter(range(10**6))
        self.stored, self.workers, self.files = Facts(), [], []
        self.given_up, self.refusals = frozenset(), 0
        self.start()
        self.sync(self.workers[0])
        self.backups = [({}, Facts())]

    def note(self, worker, **facts):
        worker.knows |= Facts(**{name: frozenset([arm]) for name, arm in facts.items()})

    def start(self, _=None):
        make = self.luck.choice([cb.Thompson, cb.Gittins, cb.UCB])
        self.workers.append(Worker(make(self.arms), Facts(added=frozenset(self.arms))))

    def learn(self, worker):
        if (arm := next(self.unused)) not in worker.policy.arms:
            worker.policy.add_arm(arm)
        worker.policy.update(arm, 0.0)
        worker.policy.revise(arm, 0.0, arm % 5 / 4)
        self.note(worker, rewards=arm, added=arm)

    def remove(self, worker):
        if (arm := self.luck.choice(SPARES[1:])) in worker.policy.arms:
            worker.policy.remove_arm(arm)
            self.note(worker, removed=arm)

    def save(self, worker):
        worker.saves += 1
        self.files.append(replace(worker, policy=worker.policy.to_bytes()))

    def load(self, _):
        for file in self.luck.sample(self.files[-6:], min(len(self.files), 1)):
            self.workers.append(replace(file, policy=cb.from_bytes(file.policy)))

    def restart(self, worker):
        self.save(worker)
        worker.policy = cb.from_bytes(self.files[-1].policy)

    def copy(self, worker):
        worker.saves += 1
        self.workers.append(replace(worker, policy=worker.policy.copy()))

    def kill(self, worker):
        if len(self.workers) > 1:
            self.workers.remove(worker)

    def fork(self, worker):
        def child():
            self.learn(worker)
            self.sync(worker)
            return self.stored, self.given_up

        worker.saves += 1
        self.stored, self.given_up = in_child(child)
        next(self.unused)

    def back_up(self, _):
        self.backups.append((contents(self.store), self.stored))

    def roll_back(self, _):
        fields, self.stored = self.luck.choice(self.backups)
        restore(self.store, fields)

    def lose_request(self, worker):
        with pytest.raises(StoreUnavailableError), interrupted(self.store, before=fail):
            self.store.sync(worker.policy)

    def lose_reply(self, worker):
        before = contents(self.store)
        with pytest.raises(StoreUnavailableError), interrupted(self.store, after=fail):
            self.store.sync(worker.policy)
        if contents(self.store) != before:
            self.check_store(worker)

    def race(self, worker):
        """On Redis, another worker writes between this one's read and its write."""
        rival = self.luck.choice(self.workers)
        is_sound = self.stored.rewards >= worker.seen | rival.seen
        if rival is not worker and is_sound and isinstance(self.store, RedisStore):
            store, read = self.connect(), self.stored
            with interrupted(store, midway=lambda: self.sync(rival)):
                store.sync(worker.policy)
            self.check_store(worker)
            self.check_worker(worker, read | worker.knows)

    def sync(self, worker):
        try:
            self.store.sync(worker.policy)
        except MergeError:
            self.take_the_way_on(worker)
        self.check_store(worker)
        self.check_worker(worker, self.stored)

    def take_the_way_on(self, worker):
        """Only a history that was saved many times with no sync, and branched, may be refused."""
        assert worker.saves > 3
        assert_holds(self.store.load(), self.stored)
        self.store.sync(worker.policy, rejoin=True)
        self.given_up |= worker.knows.rewards - worker.seen - rewards_of(worker.policy)
        self.refusals += 1

    def check_store(self, worker):
        """The store gains all that the worker knows. But if it has lost some of what the worker saw
        and has gained other rewards since, the smaller of those two parts may be missing."""
        before, union = self.stored.rewards, self.stored | worker.knows
        rewards = rewards_of(policy := self.store.load())
        missing = union.rewards - rewards - self.given_up
        assert rewards <= union.rewards
        assert missing.isdisjoint(worker.knows.rewards - worker.seen)
        assert len(missing) <= min(len(worker.seen - before), len(before - worker.seen))
        self.stored = replace(union, rewards=rewards)
        assert_holds(policy, self.stored)

    def check_worker(self, worker, facts):
        assert_holds(worker.policy, facts)
        worker.knows, worker.seen, worker.saves = facts, facts.rewards, 0

    def run(self, steps, weights):
        for action in self.luck.choices([*weights], [*weights.values()], k=steps):
            getattr(self, action)(self.luck.choice(self.workers))
        for worker in self.workers * 3:
            self.sync(worker)


def rewards_of(policy):
    return frozenset(arm for arm, count in by_arm(policy).items() if count)


def assert_holds(policy, facts):
    assert by_arm(policy) == {arm: arm in facts.rewards for arm in facts.added - facts.removed}
    assert policy.rounds == len(facts.rewards)
    means = dict(zip(policy.arms, policy.means, strict=True))
    assert all(means[arm] == arm % 5 / 4 for arm in facts.rewards)


SOUND = dict(learn=30, sync=14, lose_reply=4, lose_request=3, race=4, remove=1)
SOUND |= dict(start=1, save=4, load=3, restart=4, copy=2, kill=6, fork=1)
MIXES = {
    "sound": SOUND,
    "outages": SOUND | dict(sync=1, lose_reply=1, lose_request=10, restart=15, race=0),
    "rollbacks": SOUND | dict(back_up=3, roll_back=3),
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
@pytest.mark.parametrize("n_arms", [10, 400])
@pytest.mark.parametrize("mix", MIXES)
def test_a_fleet_agrees_with_the_oracle(connect, mix, n_arms, seed):
    fleet = Fleet(connect, seed, n_arms)
    fleet.run(400, MIXES[mix])
    assert len(fleet.stored.rewards) > 10
    assert mix == "outages" or not fleet.refusals
