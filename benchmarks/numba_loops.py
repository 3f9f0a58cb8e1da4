"""The simulation loops that a competent user would write in Numba.

Each plays Bernoulli arms for `runs` runs, and gives the mean pseudo-regret after every round.
Numba has two sources of random numbers, the `np.random` functions and a `Generator`, and
neither is the faster for every loop, so each loop is compiled for both.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cbandit.reference.gittins import break_even

jit = njit(fastmath=True, error_model="numpy")


@jit
def start(rng, seed):
    if rng is None:
        np.random.seed(seed)


@jit
def uniform(rng):
    if rng is None:
        return np.random.random()
    return rng.random()


@jit
def beta(rng, a, b):
    if rng is None:
        return np.random.beta(a, b)
    return rng.beta(a, b)


@jit
def ucb(means, horizon, runs, rng):
    k, gaps, regret = len(means), means.max() - means, np.zeros(horizon)
    for _ in range(runs):
        counts, sums = np.zeros(k), np.zeros(k)
        for t in range(horizon):
            arm = t
            if t >= k:
                level, top = 2 * np.log(t), -1.0
                for i in range(k):
                    index = sums[i] / counts[i] + np.sqrt(level / counts[i])
                    if index > top:
                        arm, top = i, index
            counts[arm] += 1
            sums[arm] += uniform(rng) < means[arm]
            regret[t] += gaps[arm]
    return regret.cumsum() / runs


@jit
def exp3(means, horizon, runs, rng):
    k, gaps, regret = len(means), means.max() - means, np.zeros(horizon)
    rate = np.sqrt(2 * np.log(k) / (k * horizon))
    for _ in range(runs):
        weights = np.ones(k)
        for t in range(horizon):
            total = weights.sum()
            if total < 1e-100:
                weights /= total
                total = 1.0
            arm, left = 0, uniform(rng) * total - weights[0]
            while left > 0 and arm < k - 1:
                arm += 1
                left -= weights[arm]
            if uniform(rng) >= means[arm]:
                weights[arm] *= np.exp(-rate * total / weights[arm])
            regret[t] += gaps[arm]
    return regret.cumsum() / runs


@jit
def thompson(means, horizon, runs, rng):
    k, gaps, regret = len(means), means.max() - means, np.zeros(horizon)
    for _ in range(runs):
        wins, losses = np.ones(k), np.ones(k)
        for t in range(horizon):
            arm, top = 0, -1.0
            for i in range(k):
                draw = beta(rng, wins[i], losses[i])
                if draw > top:
                    arm, top = i, draw
            if uniform(rng) < means[arm]:
                wins[arm] += 1
            else:
                losses[arm] += 1
            regret[t] += gaps[arm]
    return regret.cumsum() / runs


@jit
def kl_index(mean, level):
    """The largest q with kl(mean, q) <= level, by bisection from Pinsker's bound to 1e-5."""
    p = min(max(mean, 1e-12), 1 - 1e-12)
    least = p * np.log(p) + (1 - p) * np.log(1 - p) - level
    low, high = p, min(1.0, p + np.sqrt(level / 2))
    while high - low > 1e-5:
        q = (low + high) / 2
        if p * np.log(q) + (1 - p) * np.log(1 - q) >= least:
            low = q
        else:
            high = q
    return low


@jit
def klucb(means, horizon, runs, rng):
    k, gaps, regret = len(means), means.max() - means, np.zeros(horizon)
    for _ in range(runs):
        counts, sums = np.zeros(k), np.zeros(k)
        for t in range(horizon):
            arm = t
            if t >= k:
                level, top = np.log(t), -1.0
                for i in range(k):
                    index = kl_index(sums[i] / counts[i], level / counts[i])
                    if index > top:
                        arm, top = i, index
            counts[arm] += 1
            sums[arm] += uniform(rng) < means[arm]
            regret[t] += gaps[arm]
    return regret.cumsum() / runs


LOG_H = np.linspace(0, 32, 2049)
LEVELS = np.array([break_even(h) ** 2 / 2 for h in np.exp(LOG_H)])


@jit
def gittins_index(pulls, wins, prior_mean, prior_pulls, horizon):
    """For clicks, whose dispersion is 1. The level is interpolated in a table."""
    weight = pulls + prior_pulls + 1
    mean = (wins + prior_pulls * prior_mean + 0.5) / weight
    place = np.log(horizon / weight) / LOG_H[1]
    low = int(place)
    budget = (LEVELS[low] + (place - low) * (LEVELS[low + 1] - LEVELS[low])) / weight
    square, linear = 1 + budget * 8 / 9, budget * 2 / 3 * (1 - 2 * mean)
    return mean + (linear + np.sqrt(linear**2 + 2 * budget * mean * (1 - mean) * square)) / square


@jit
def gittins_prior(counts, sums, t):
    k = len(counts)
    mean = 0.5
    pulls = cap = max((0.5 + 1.5 * k / (k + 50)) * (t - counts.max()) / k, 0.001)
    for _ in range(4):
        weights = weighted = squares = excess = 0.0
        for i in range(k):
            weights += counts[i] / (counts[i] + pulls)
            weighted += sums[i] / (counts[i] + pulls)
        mean = (0.5 + pulls * weighted) / (1 + pulls * weights)
        variance = mean * (1 - mean)
        for i in range(k):
            scale = 1 / (counts[i] + pulls) ** 2
            squares += scale * counts[i] ** 2
            excess += scale * ((sums[i] - mean * counts[i]) ** 2 - variance * counts[i])
        between = (2 * variance / (1 + 1 / min(mean, 1 - mean)) + excess) / (2 + squares)
        pulls = min(max(variance / between - 1, 0.001), cap) if between > 0 else cap
    lead = 1e-100
    for i in range(k):
        lead = max(lead, (sums[i] - mean * counts[i]) / (counts[i] + pulls))
    x = mean + lead * 2 / 3
    return mean, max(min(pulls, 3.5**2 * x * (1 - x) / lead**2), 0.001)


@jit
def gittins(means, horizon, runs, rng):
    """It keeps the indices, and between fits computes only the played arm's."""
    k, gaps, regret = len(means), means.max() - means, np.zeros(horizon)
    for _ in range(runs):
        counts, sums, indices = np.zeros(k), np.zeros(k), np.zeros(k)
        next_fit = mean = pulls = ahead = 0.0
        first = int(uniform(rng) * k)  # Ties go to the first arm from here on.
        for t in range(horizon):
            if t >= next_fit:
                mean, pulls = gittins_prior(counts, sums, t)
                ahead, next_fit = 25.0 * (t + 10 * k), t + max(0.1 * t, min(t, k / 4))
                for i in range(k):
                    indices[i] = gittins_index(counts[i], sums[i], mean, pulls, ahead)
            arm, top = 0, -1.0
            for i in range(k):
                if indices[i] > top or (indices[i] == top and arm < first <= i):
                    arm, top = i, indices[i]
            counts[arm] += 1
            sums[arm] += uniform(rng) < means[arm]
            indices[arm] = gittins_index(counts[arm], sums[arm], mean, pulls, ahead)
            regret[t] += gaps[arm]
    return regret.cumsum() / runs


LOOPS = {"Gittins": gittins, "UCB": ucb, "Exp3": exp3, "Thompson": thompson, "KLUCB": klucb}
SOURCES = ("np.random", "Generator")


def play(name: str, source: str, means: NDArray[np.float64], horizon: int, runs: int):
    rng = np.random.default_rng(0) if source == "Generator" else None
    start(rng, 0)
    return LOOPS[name](means, horizon, runs, rng)
