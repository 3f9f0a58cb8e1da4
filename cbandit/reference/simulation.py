"""The simulation loop: select, draw a reward, update."""

import copy
import random
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

from cbandit.reference.adversarial import Hedge, LossPolicy
from cbandit.reference.environments import Contextual, Environment


@dataclass
class Result:
    final_regret: list[float]  # pseudo-regret, per run
    pulls: list[list[int]]  # runs by arms


def takes_context(policy: Any) -> bool:
    return "context" in signature(policy.select).parameters


def simulate(
    policy: Any,
    environment: Environment,
    horizon: int,
    runs: int = 100,
    *,
    seed: int | None = None,
    delay: int = 0,
    batch_size: int = 1,
) -> Result:
    """Play copies of `policy`, whose arms are matched with the environment's by position."""
    if len(policy.arms) != len(environment.arms):
        raise ValueError(
            f"the policy has {len(policy.arms)} arms and the environment {len(environment.arms)}"
        )
    if takes_context(policy) and not isinstance(environment, Contextual):
        raise TypeError(f"the policy needs contexts, and {type(environment).__name__} has none")
    seeds = random.Random(seed)
    best_total = 0.0 if isinstance(environment, Contextual) else environment.best_total(horizon)
    result = Result([], [])
    for _ in range(runs):
        player = copy.deepcopy(policy)
        player.rng.seed(seeds.getrandbits(64))
        rng = random.Random(seeds.getrandbits(64))
        if isinstance(environment, Contextual):
            environment.start(horizon, rng)
            best_total = environment.best_total(horizon)
        earned, pulls = play(player, environment, horizon, rng, delay, batch_size)
        result.final_regret.append(best_total - earned)
        result.pulls.append(pulls)
    return result


def compare(
    policies: Mapping[str, Any],
    environment: Environment,
    horizon: int,
    runs: int = 100,
    *,
    seed: int | None = None,
    delay: int = 0,
    batch_size: int = 1,
) -> dict[str, Result]:
    return {
        name: simulate(
            policy, environment, horizon, runs, seed=seed, delay=delay, batch_size=batch_size
        )
        for name, policy in policies.items()
    }


def play(
    policy: Any,
    environment: Environment,
    horizon: int,
    rng: random.Random,
    delay: int,
    batch_size: int,
) -> tuple[float, list[int]]:
    """One run: the summed means of the arms played, and each arm's pulls."""
    pulls = [0] * len(policy.arms)
    earned = 0.0
    waiting: deque[Callable[[], None]] = deque()  # updates that are not yet due
    positions = {arm: i for i, arm in enumerate(policy.arms)}
    contexts = None
    if isinstance(environment, Contextual) and takes_context(policy):
        contexts = environment.contexts
    for t in range(horizon):
        arm = policy.select() if contexts is None else policy.select(contexts[t])
        i = positions[arm]
        if contexts is not None:
            waiting.append(partial(policy.update, arm, environment.reward(i, t, rng), contexts[t]))
        elif isinstance(policy, Hedge):
            rewards = [environment.reward(j, t, rng) for j in range(len(pulls))]
            waiting.append(partial(policy.update_all, rewards))
        elif delay == 0 and batch_size == 1:
            policy.update(arm, environment.reward(i, t, rng))
        else:
            propensity = policy.distribution[i] if isinstance(policy, LossPolicy) else None
            waiting.append(partial(policy.update, arm, environment.reward(i, t, rng), propensity))
        if len(waiting) == delay + batch_size:
            for _ in range(batch_size):
                waiting.popleft()()
        pulls[i] += 1
        earned += environment.mean(i, t)
    return earned, pulls
