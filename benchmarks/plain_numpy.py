"""The few lines of NumPy that a user might write instead, behind Policy's method names.

They check nothing and track no pending selections, and `save` is neither atomic nor durable.
"""

from copy import copy

import numpy as np


class Plain:
    """Bookkeeping, which is the same for every policy. Subclasses play the largest score."""

    def __init__(self, counts, sums, discount=1.0):
        self.counts, self.sums = counts + 1e-9, sums.copy()  # so that untried arms divide
        self.rounds, self.discount = counts.sum() + 2, discount
        self.rng = np.random.default_rng(0)

    def select(self, among=None):
        if among is None:
            return int(self.scores(self.counts, self.sums).argmax())
        return int(among[self.scores(self.counts[among], self.sums[among]).argmax()])

    def select_top(self, k):
        scores = -self.scores(self.counts, self.sums)
        top = scores.argpartition(k - 1)[:k]
        return top[scores[top].argsort()].tolist()

    def choose(self):
        chances = self.probabilities()
        arm = self.draw(chances)
        return int(arm), chances[arm]

    def select_many(self, n):
        return self.draw(self.probabilities(), n)

    def choose_many(self, n):
        chances = self.probabilities()
        arms = self.draw(chances, n)
        return arms, chances[arms]

    def draw(self, weights, n=None):
        totals = weights.cumsum()
        return totals.searchsorted(self.rng.random(n) * totals[-1])

    def update(self, arm, reward, propensity=None):
        if self.discount < 1:
            self.counts *= self.discount
            self.sums *= self.discount
        self.counts[arm] += 1
        self.sums[arm] += reward
        self.rounds += 1

    def update_many(self, arms, rewards, propensities=None):
        self.add_totals(arms, 1.0, rewards)

    def revise(self, arm, old, new, propensity=None):
        self.sums[arm] += new - old

    def add_totals(self, arms, counts, sums, squares=None):
        np.add.at(self.counts, arms, counts)
        np.add.at(self.sums, arms, sums)

    def set_totals(self, arms, counts, sums, squares=None):
        self.counts[arms], self.sums[arms] = counts, sums

    def forget(self, factor):
        self.counts *= factor
        self.sums *= factor

    def add_arm(self, arm):
        self.counts, self.sums = np.append(self.counts, 1e-9), np.append(self.sums, 0)

    def remove_arm(self, arm):
        self.counts, self.sums = np.delete(self.counts, 0), np.delete(self.sums, 0)

    @property
    def means(self):
        return self.sums / self.counts

    @property
    def best_arm(self):
        return int(self.means.argmax())

    def copy(self):
        twin = copy(self)
        twin.counts, twin.sums = self.counts.copy(), self.sums.copy()
        return twin

    def save(self, path):
        with open(path, "wb") as file:
            np.savez(file, counts=self.counts, sums=self.sums)


def load(path):
    with np.load(path) as file:
        return file["counts"], file["sums"]


class UCB(Plain):
    """No batches: without pending selections it would give one arm n times."""

    select_many = choose_many = None

    def scores(self, counts, sums):
        return sums / counts + np.sqrt(2 * np.log(self.rounds) / counts)

    def indices(self):
        return self.scores(self.counts, self.sums)

    def probabilities(self):
        scores = self.indices()
        best = scores == scores.max()
        return best / best.sum()


class EpsilonGreedy(Plain):
    def scores(self, counts, sums):
        return self.rng.random(len(counts)) if self.rng.random() < 0.1 else sums / counts

    def probabilities(self):
        means = self.means
        best = means == means.max()
        return best * (0.9 / best.sum()) + 0.1 / len(means)


class Thompson(Plain):
    """Exact propensities take more than a few lines."""

    choose = choose_many = None

    def scores(self, counts, sums, size=None):
        return self.rng.beta(1 + sums, 1 + counts - sums, size)

    def select_many(self, n):
        return self.scores(self.counts, self.sums, (n, len(self.counts))).argmax(axis=1)


class Exp3(Plain):
    """`sums` holds the estimated losses."""

    def weights(self, losses):
        k = len(self.sums)
        return np.exp(np.sqrt(np.log(k) / (k * self.rounds)) * (losses.min() - losses))

    def probabilities(self):
        weights = self.weights(self.sums)
        return weights / weights.sum()

    def select(self, among=None):
        weights = self.weights(self.sums if among is None else self.sums[among])
        pick = self.draw(weights)
        self.propensity = weights[pick] / weights.sum()
        return int(pick if among is None else among[pick])

    def scores(self, counts, sums):
        return self.weights(sums) / self.rng.standard_exponential(len(sums))

    def update(self, arm, reward, propensity=None):
        self.sums[arm] += (1 - reward) / (propensity or self.propensity)
        self.rounds += 1

    def update_many(self, arms, rewards, propensities):
        np.add.at(self.sums, arms, (1 - rewards) / propensities)


POLICIES = {kind.__name__: kind for kind in (EpsilonGreedy, UCB, Thompson, Exp3)}
