"""One choose-and-update loop with a context, and how each library's calls go into it.

As in `players`, a library's statements are compiled into the loop. Every library gets its contexts
ready-made in the form that it likes best, so a peer is not charged for formatting or tiling them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.contextual_peers import sample, untrained_mabwiser
from benchmarks.harness import Work
from benchmarks.worlds import Floats, logistic

LOOP = """
def play(visits, {names}):
    for x, pays in visits:
        {choose}
        reward = 1.0 if pays[arm] else 0.0
        {update}
"""
PEER_VISITS = 2000  # A slow peer's cost does not change as it learns, so it cycles through these.


@dataclass(frozen=True)
class Traffic:
    contexts: Floats  # rounds by features
    pays: NDArray[np.bool_]  # rounds by arms

    def visits(self, contexts: Iterable[Any]) -> list[tuple[Any, bytes]]:
        """As many rounds as there are `contexts`, each with what every arm would pay."""
        return list(zip(contexts, map(bytes, self.pays), strict=False))


def traffic(n_arms: int, n_features: int, rounds: int) -> Traffic:
    """Dense normal features, and clicks whose log odds are linear in them."""
    luck = np.random.default_rng(0)
    contexts = luck.normal(size=(rounds, n_features))
    slopes = luck.normal(0, n_features**-0.5, (n_features, n_arms))
    return Traffic(contexts, luck.random((rounds, n_arms)) < logistic(contexts @ slopes - 1))


def loop(choose: str, update: str, *names: str) -> Callable[..., None]:
    """A function that plays a list of visits. `names` are its other arguments."""
    scope: dict[str, Any] = {}
    exec(LOOP.format(names=", ".join(names), choose=choose, update=update), scope)
    return scope["play"]


def native(make: Callable[[], Any], visits: list[Any]) -> Work:
    """Work whose unit is all the visits, from a new policy, so that its refits are counted."""
    play = loop(
        "arm, propensity = policy.choose(x)", "policy.update(arm, reward, x, propensity)", "policy"
    )
    return lambda n: [play(visits, make()) for _ in range(n)]


def numba(world: Traffic) -> Work:
    """Work whose unit is all the visits, as for `native`."""
    from benchmarks.numba_linucb import select, start, update

    play = loop(
        "arm = select(inverses, thetas, x)",
        "update(inverses, thetas, arm, reward, x)",
        "select, update, inverses, thetas",
    )
    visits, size = world.visits(world.contexts), (world.pays.shape[1], world.contexts.shape[1])
    return lambda n: [play(visits, select, update, *start(*size)) for _ in range(n)]


def endless(
    world: Traffic, prepare: Callable[[Floats], Any], choose: str, update: str, **names: Any
) -> Work:
    """Work whose unit is a round. The peer plays on from lap to lap."""
    visits = cycle(world.visits(map(prepare, world.contexts[:PEER_VISITS])))
    play = loop(choose, update, *names)
    return lambda n: play(islice(visits, n), **names)


def pymab(world: Traffic) -> Work:
    """It takes a row of features for each arm."""
    from pymab.policies import LinUCBPolicy

    n_arms = world.pays.shape[1]
    return endless(
        world,
        lambda x: np.tile(x, (n_arms, 1)),
        "arm = policy.select_action(context=x, rng=rng)",
        "policy.update(action=arm, reward=reward, context=x)",
        policy=LinUCBPolicy(n_arms=n_arms, n_features=world.contexts.shape[1]),
        rng=np.random.default_rng(0),
    )


def mabwiser(world: Traffic) -> Work:
    return endless(
        world,
        lambda x: x[None],
        "arm = policy.predict(x)",
        "policy.partial_fit([arm], [reward], x)",
        policy=untrained_mabwiser(world.pays.shape[1], world.contexts.shape[1]),
    )


def vowpalwabbit(world: Traffic) -> Work:
    """`--cb_explore`, its quickest mode, which is epsilon-greedy and keeps no uncertainty."""
    from vowpalwabbit import Workspace

    return endless(
        world,
        lambda x: "| " + " ".join(f"{i}:{value:.4f}" for i, value in enumerate(x)),
        "arm = sample(chances := policy.predict(x), draw())",
        "policy.learn(f'{arm + 1}:{-reward}:{chances[arm]} {x}')",
        policy=Workspace(f"--cb_explore {world.pays.shape[1]} --quiet"),
        sample=sample,
        draw=Random(0).random,
    )


PEERS = {"pymab": pymab, "mabwiser": mabwiser, "vowpalwabbit": vowpalwabbit}
