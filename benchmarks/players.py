"""One select-and-update loop, and how each library's calls go into it.

As in `timeit`, a library's two statements are compiled into the loop, so that none pays for
an adapter. Peers get their fastest public route, and are imported only when asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Work
from benchmarks.roster import ADVERSARIAL, make

LOOP = """
def work(n, draws=draws, means=means, {names}):
    for draw in islice(draws, n):
        arm = {select}
        reward = 1.0 if draw < means[arm] else 0.0
        {update}

def teach(history, {names}):
    for arm, reward in history:
        {update}
"""
DRAWS = np.random.default_rng(1).random(2**16).tolist()
OPENING_PULLS = 2  # of each arm: enough to end every policy's try-each-arm phase

Means = NDArray[np.float64]


def opening(name: str, means: Means) -> list[tuple[int, float]]:
    """The rewards that a policy has seen before it is timed."""
    if name in ADVERSARIAL:  # they have no such phase, and learn only from their own choices
        return []
    arms = np.tile(np.arange(len(means)), OPENING_PULLS)
    rewards = np.random.default_rng(2).random(len(arms)) < means[arms]
    return list(zip(arms.tolist(), rewards.astype(float).tolist(), strict=True))


def loop(
    means: Any,
    select: str = "policy.select()",
    update: str = "policy.update(arm, reward)",
    history: Any = (),
    **names: Any,
) -> Work:
    """Work whose unit is a round. `means` is indexed by arm; `names` are the statements' locals."""
    chances = means.tolist() if isinstance(means, np.ndarray) else means
    scope = {"islice": islice, "draws": cycle(DRAWS), "means": chances, **names}
    defaults = ", ".join(f"{name}={name}" for name in names)
    exec(LOOP.format(names=defaults, select=select, update=update), scope)
    scope["teach"](history)
    return scope["work"]


def native(library: ModuleType, name: str, means: Means) -> Work:
    """cbandit or cbandit.reference."""
    policy = make(name, len(means), library)
    if name != "Hedge":
        return loop(means, history=opening(name, means), policy=policy)
    rounds = max(4, 100_000 // len(means))
    table = (np.random.default_rng(2).random((rounds, len(means))) < means).astype(float)
    rows = cycle(table if library.__name__ == "cbandit" else table.tolist())
    return loop(means, update="policy.update_all(next(rows))", policy=policy, rows=rows)


def pymab_policy(name: str, n_arms: int) -> Any:
    from pymab import policies

    return {
        "EpsilonGreedy": policies.EpsilonGreedyPolicy,
        "UCB": policies.UCBPolicy,
        "Exp3": policies.EXP3Policy,
        "Thompson": policies.BernoulliThompsonSamplingPolicy,
        "KLUCB": policies.KLUCBPolicy,
    }[name](n_arms=n_arms)


def pymab(name: str, means: Means) -> Work:
    return loop(
        means,
        "policy.select_action(rng=rng)",
        "policy.update(action=arm, reward=reward)",
        opening(name, means),
        policy=pymab_policy(name, len(means)),
        rng=np.random.default_rng(0),
    )


def gittins(name: str, means: Means) -> Work:
    """A contextual engine: with no features it is epsilon-greedy over hashed arm names."""
    from gittins import create, decide, learn

    return loop(
        means,
        "(record := decide(state, context, arms, 0.0, 'a')).chosen",
        "learn(state, record.decision_id, reward, 0.0)",
        state=create(bits=len(means).bit_length() + 1, horizon=3600.0, epsilon=0.1),
        context={},
        arms=[(str(arm), {}) for arm in range(len(means))],
        decide=decide,
        learn=learn,
    )


def rovingbandit(name: str, means: Means) -> Work:
    from rovingbandit import UCB1, EpsilonGreedy, ThompsonSampling

    kind = {"EpsilonGreedy": EpsilonGreedy, "UCB": UCB1, "Thompson": ThompsonSampling}[name]
    policy = kind(len(means), seed=0)
    return loop(means, "policy.select_arm()", history=opening(name, means), policy=policy)


def mabby(name: str, means: Means) -> Work:
    """Its strategies, without the Agent that wraps them."""
    from mabby.strategies import BetaTSStrategy, EpsilonGreedyStrategy, UCB1Strategy

    policy = {
        "EpsilonGreedy": EpsilonGreedyStrategy(0.1),
        "UCB": UCB1Strategy(2**0.5),
        "Thompson": BetaTSStrategy(),
    }[name]
    policy.prime(len(means), 10**9)
    return loop(
        means,
        "policy.choose(rng)",
        "policy.update(arm, reward, rng)",
        opening(name, means),
        policy=policy,
        rng=np.random.default_rng(0),
    )


def river(name: str, means: Means) -> Work:
    from river import bandit

    policy = {
        "EpsilonGreedy": bandit.EpsilonGreedy(0.1, seed=0),
        "UCB": bandit.UCB(1, seed=0),
        "Exp3": bandit.Exp3(0.001, seed=0),  # with a larger gamma its weights soon overflow
        "Thompson": bandit.ThompsonSampling(seed=0),
    }[name]
    arms = list(range(len(means)))
    return loop(means, "policy.pull(arms)", history=opening(name, means), policy=policy, arms=arms)


def mabwiser(name: str, means: Means) -> Work:
    from mabwiser.mab import MAB, LearningPolicy

    rule = {
        "EpsilonGreedy": LearningPolicy.EpsilonGreedy(0.1),
        "UCB": LearningPolicy.UCB1(1),
        "Thompson": LearningPolicy.ThompsonSampling(),
    }[name]
    policy = MAB(list(range(len(means))), rule, seed=0)
    policy.fit(*map(list, zip(*opening(name, means), strict=True)))
    return loop(means, "policy.predict()", "policy.partial_fit([arm], [reward])", policy=policy)


def xbandits(name: str, means: Means) -> Work:
    from xbandits.algo import ucb

    totals = np.zeros(len(means))
    for arm, reward in opening(name, means):
        totals[arm] += reward
    counts = np.full(len(means), float(OPENING_PULLS))
    return loop(
        means,
        "ucb.select_arm(next(clock), *state)",
        "state[:] = ucb.update(arm, array(reward), *state)",
        ucb=ucb,
        array=np.array,
        clock=iter(range(int(counts.sum()), 10**12)),
        state=[totals / counts, counts],
    )


@dataclass(frozen=True)
class Peer:
    play: Callable[[str, Means], Work]
    policies: tuple[str, ...]
    max_arms: int = 100_000


COMMON = ("EpsilonGreedy", "UCB", "Thompson")
PEERS = {
    "pymab": Peer(pymab, (*COMMON, "Exp3", "KLUCB")),
    "gittins": Peer(gittins, ("EpsilonGreedy",)),
    "rovingbandit": Peer(rovingbandit, COMMON),
    "mabby": Peer(mabby, COMMON),
    "river": Peer(river, (*COMMON, "Exp3")),
    "mabwiser": Peer(mabwiser, COMMON, 1000),  # fitting takes time quadratic in the arms
    "xbandits": Peer(xbandits, ("UCB",), 1000),  # each update builds an arms-by-arms matrix
}
