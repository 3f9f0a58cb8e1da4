"""Tournaments, scans and leases play an arm with the best index, as found by brute force."""

from functools import partial

import numpy as np
import pytest
from scipy.special import rel_entr
from support import INDEXED, assert_frequencies

import cbandit as cb


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def ucb(means, pulls, t, alpha=4.0, horizon=None):
    return means + np.sqrt(alpha * np.log(horizon or t) / (2 * pulls))


def klucb(means, pulls, t, plus=False):
    """By bisection."""
    budget = np.log(np.maximum(t / pulls if plus else t, 1)) / pulls
    low, high = means.copy(), np.minimum(means + np.sqrt(budget / 2), 1)  # Pinsker's inequality
    for _ in range(36):
        middle = (low + high) / 2
        within = kl(means, middle) <= budget
        low, high = np.where(within, middle, low), np.where(within, high, middle)
    return low


def imed(means, pulls, t):
    return -(pulls * kl(means, means.max(axis=-1, keepdims=True)) + np.log(pulls))


def greedy(means, pulls, t):
    return means


RULES = {
    "ucb": (cb.UCB, ucb),
    "ucb-horizon": (partial(cb.UCB, alpha=0.5, horizon=99), partial(ucb, alpha=0.5, horizon=99)),
    "klucb": (cb.KLUCB, klucb),
    "klucb-plus": (partial(cb.KLUCB, plus=True), partial(klucb, plus=True)),
    "imed": (cb.IMED, imed),
    "greedy": (partial(cb.EpsilonGreedy, epsilon=0), greedy),
}
each_rule = pytest.mark.parametrize("rule", RULES)


class Referee:
    """Keeps its own statistics beside a policy, and judges every choice."""

    def __init__(self, rule, means, pulls_each=0, discount=1.0, floor=0.0):
        make, self.score = RULES[rule]
        self.policy = make(len(means), seed=3, discount=discount, min_probability=floor)
        self.world = np.random.default_rng(len(means))
        self.true_means, self.discount, self.floor = np.asarray(means), discount, floor
        self.everyone = np.arange(len(means))
        self.counts, self.sums, self.pending = np.zeros((3, len(means)))
        if pulls_each:
            counts = self.world.integers(pulls_each, 2 * pulls_each, len(means))
            self.counts += counts
            self.sums += self.world.binomial(counts, means)
            self.policy.add_totals(self.everyone, self.counts, self.sums)

    def best_arms(self, among):
        """Those within rounding of the best index, and whether they are certain to tie."""
        counts, sums, pulls = (
            x[among] for x in (self.counts, self.sums, self.counts + self.pending)
        )
        if (pulls == 0).any():
            return among[pulls == 0], True
        unrewarded = -np.inf if self.score is greedy else 0.0
        means = np.divide(sums, counts, out=np.full(len(among), unrewarded), where=counts > 0)
        if isinstance(self.policy, cb.KLUCB | cb.IMED):  # they doubt a perfect arm that is pending
            means = np.minimum(means, np.where(pulls > counts, (counts + 0.5) / (counts + 1), 1))
        scores = self.score(means, pulls, max(self.counts.sum() + self.pending.sum(), 1))
        noise = 1e-14 * pulls.max() if self.score is imed else 0
        best = scores >= scores.max() - 1e-10 - noise
        alike = len(set(means[best])) == 1 and (self.score is greedy or np.ptp(pulls[best]) == 0)
        return among[best], best.sum() == 1 or (alike and self.discount == 1)

    def judge(self, arm, propensity, among):
        best, certain = self.best_arms(among)
        assert arm in (among if self.floor else best)
        if certain and propensity is not None:
            share = (arm in best) / len(best)
            expected = self.floor + (1 - len(among) * self.floor) * share
            assert abs(propensity - expected) < 1e-12
        self.pending[arm] += 1

    def choose(self, among=None):
        arm, propensity = self.policy.choose(among)
        self.judge(arm, propensity, self.everyone if among is None else among)
        return arm

    def select(self):
        arm = self.policy.select()
        self.judge(arm, None, self.everyone)
        return arm

    def choose_many(self, n, among=None):
        arms, propensities = self.policy.choose_many(n, among)
        for arm, propensity in zip(arms, propensities, strict=True):
            self.judge(arm, propensity, self.everyone if among is None else among)
        return list(arms)

    def choose_top(self, k, among=None):
        left = self.everyone if among is None else among
        choices = self.policy.choose_top(k, among)
        for arm, propensity in choices:
            self.judge(arm, propensity, left)
            left = left[left != arm]
        return [arm for arm, _ in choices]

    def reward(self, arms):
        for arm in arms:
            reward = float(self.world.random() < self.true_means[arm])
            self.policy.update(arm, reward)
            self.counts *= self.discount
            self.sums *= self.discount
            self.counts[arm] += 1
            self.sums[arm] += reward
            self.pending[arm] -= 1

    def some_arms(self):
        size = self.world.integers(2, len(self.everyone))
        return np.sort(self.world.choice(self.everyone, size, replace=False))


WORLDS = {
    "two": ([0.9, 0.8], 0, 500),
    "seven": (np.linspace(0.2, 0.8, 7), 0, 500),
    "identical": (np.full(37, 0.5), 0, 400),
    "extremes": ([0.0, 0.0, 0.5, 0.97, 1.0, 1.0], 0, 100),
    "all-zero": (np.zeros(5), 0, 60),
    "fresh-many": (np.linspace(0.01, 0.3, 300), 0, 700),
    "trained-close": (np.linspace(0.49, 0.51, 21), 300, 400),
    "trained-many": (np.linspace(0.3, 0.6, 1001), 8, 200),
    "rare-clicks": (np.linspace(1e-4, 2e-4, 12), 20_000, 200),
    "billions": (np.linspace(0.3, 0.30001, 9), 10**10, 100),
}


@each_rule
@pytest.mark.parametrize("world", WORLDS)
def test_alternation(rule, world):
    means, pulls_each, rounds = WORLDS[world]
    referee = Referee(rule, means, pulls_each)
    for t in range(rounds):  # select() has shortcuts that choose() does not take
        referee.reward([referee.choose() if t % 50 < 15 else referee.select()])


@each_rule
@pytest.mark.parametrize(("n_arms", "pulls_each"), [(5, 0), (70, 0), (70, 30)])
@pytest.mark.parametrize("floor", [0.0, 0.003])
def test_pending_masks_and_top_k(rule, n_arms, pulls_each, floor):
    referee = Referee(rule, np.linspace(0.2, 0.7, n_arms), pulls_each, floor=floor)
    for turn in range(18):
        among = referee.some_arms() if turn % 3 else None
        size = n_arms if among is None else len(among)
        arms = [referee.choose(among), referee.choose()]
        arms += referee.choose_many(20 if turn % 6 == 1 else 3, among)  # hidden, or scanned
        arms += referee.choose_top(min(size, 14 if turn % 6 in (0, 2) else 2), among)
        referee.reward(referee.world.permutation(arms))
        for _ in range(6):
            referee.reward([referee.select()])
    assert not referee.policy.pending.any()


@each_rule
@pytest.mark.parametrize(("n_arms", "discount"), [(3, 0.6), (9, 0.99), (90, 0.999)])
def test_discount(rule, n_arms, discount):
    """At 0.6 the statistics are rescaled within these rounds."""
    referee = Referee(rule, np.linspace(0.2, 0.7, n_arms), discount=discount)
    referee.reward(list(referee.choose_top(n_arms)))
    for turn in range(380 if n_arms == 3 else 150):
        if turn % 25 == 24:
            referee.reward(referee.choose_top(min(n_arms, 5)))
        referee.reward(
            [referee.choose(referee.some_arms()) if turn % 10 == 9 else referee.select()]
        )


LONG_RUNS = {  # true means, pulls of each arm beforehand, rounds
    "two": ([0.9, 0.8], 1, 30_000),
    "close": (np.linspace(0.45, 0.5, 10), 1, 30_000),
    "clear": (np.linspace(0.1, 0.9, 9), 1, 30_000),
    "low": ([0.1, 0.05, 0.05, 0.02, 0.01], 1, 30_000),
    "high": ([0.999, 0.99, 0.95], 1, 30_000),
    "most-scanned": (np.linspace(0.1, 0.02, 64), 1, 12_000),
    "many": (np.linspace(0.1, 0.7, 70), 3, 12_000),
}


@each_rule
@pytest.mark.parametrize("world", LONG_RUNS)
@pytest.mark.parametrize("binary", [True, False])
def test_long_run_of_select_and_update(rule, world, binary):
    """Here a verdict may be kept, or a leader promised, for thousands of rounds. Near the end the
    arms swap means, so that the leader falls. Every round is judged, all at once."""
    means, head_start, rounds = LONG_RUNS[world]
    make, score = RULES[rule]
    n_arms, luck = len(means), np.random.default_rng(1)
    rounds //= 1 if binary else 3
    table = np.where(np.arange(rounds)[:, None] < 0.9 * rounds, means, np.roll(means, 1))
    table = 1.0 * (luck.random(table.shape) < table) if binary else luck.beta(table, 1 - table)
    policy, played = make(n_arms, seed=0), list(range(n_arms)) * head_start
    start, steps = len(played), np.arange(rounds)
    policy.update_many(played, table[steps[:start], played])
    for row in table[start:].tolist():
        played.append(policy.select())
        policy.update(played[-1], row[played[-1]])

    chosen = np.eye(n_arms)[played]
    pulls = chosen.cumsum(axis=0)[start - 1 : -1]
    means = (chosen * table).cumsum(axis=0)[start - 1 : -1] / pulls
    t, picks = steps[start:, None], np.array(played)[start:, None]
    if rule.startswith("klucb"):  # to spare solving for all: no arm's bound reaches past the pick's
        own = (np.take_along_axis(cells, picks, 1) for cells in (means, pulls))
        beyond = score(*own, t) + 1e-9
        level = np.log(t / pulls if rule == "klucb-plus" else t)
        assert ((beyond >= 1) | ((means < beyond) & (pulls * kl(means, beyond) > level))).all()
    else:
        scores = score(means, pulls, t)
        assert (scores <= np.take_along_axis(scores, picks, 1) + 1e-9).all()


@each_rule
@pytest.mark.parametrize("n_arms", [3, 13, 100])
def test_ties_break_uniformly(rule, n_arms):
    policy = RULES[rule][0](n_arms, seed=0)
    tied = np.arange(n_arms) % 3 != 1
    policy.add_totals(np.arange(n_arms), np.full(n_arms, 10), np.where(tied, 6, 2))
    tally = np.zeros(n_arms)
    for seed in range(3000):
        twin = policy.copy()
        twin.reseed(seed)
        tally[twin.select()] += 1
    assert_frequencies(tally, tied / tied.sum())


@pytest.mark.parametrize("rule", INDEXED)
def test_indices(rule):
    make, score = RULES[rule]
    pulls = np.array([1, 3, 7, 50, 1e4, 1e6, 1e6, 1e9])
    means = np.array([0, 2 / 3, 1 / 7, 0.98, 0, 1e-4, 0.5, 0.25])
    policy = make(8, reward_range=(-1, 3))
    assert (np.abs(policy.indices()) == np.inf).all()
    policy.add_totals(range(8), pulls, pulls * (4 * means - 1))
    expected = score(means, pulls, pulls.sum()) * (-1 if rule == "imed" else 1)
    np.testing.assert_allclose(policy.indices(), expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("n_arms", [3, 40])
def test_propensity_agrees_with_the_pick_where_the_bonus_swamps_the_mean(n_arms):
    policy = cb.UCB(n_arms, discount=0.5)
    policy.add_totals(range(n_arms), [40] * n_arms, range(n_arms))
    policy.update_many([0] * 200, [0] * 200)
    chances = policy.probabilities()
    for seed in range(20):
        twin = policy.copy()
        twin.reseed(seed)
        arm, propensity = twin.choose()
        assert propensity == chances[arm] > 0
