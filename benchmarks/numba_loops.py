"""The simulation loops that a competent user would write in Numba.

Each plays Bernoulli arms for `runs` runs, and gives the mean pseudo-regret after every round.
Numba has two sources of random numbers, the `np.random` functions and a `Generator`, and
neither is the faster for every loop, so each loop is compiled for both.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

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


LOOPS = {"UCB": ucb, "Exp3": exp3, "Thompson": thompson, "KLUCB": klucb}
SOURCES = ("np.random", "Generator")


def play(name: str, source: str, means: NDArray[np.float64], horizon: int, runs: int):
    rng = np.random.default_rng(0) if source == "Generator" else None
    start(rng, 0)
    return LOOPS[name](means, horizon, runs, rng)
