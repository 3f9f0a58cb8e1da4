"""The simulation loop: select, draw a reward, update."""

import copy
import random
from collections.abc import Mapping
from dataclasses import dataclass

from cbandit.reference.adversarial import Hedge
from cbandit.reference.environments import Environment
from cbandit.reference.policy import Policy


@dataclass
class Result:
    final_regret: list[float]  # pseudo-regret, per run
    pulls: list[list[int]]  # runs by arms


def simulate(
    policy: Policy,
    environment: Environment,
    horizon: int,
    runs: int = 1,
    seed: int | None = None,
) -> Result:
    """Play copies of `policy`, whose arms are matched with the environment's by position."""
    if len(policy.arms) != len(environment.arms):
        raise ValueError(
            f"the policy has {len(policy.arms)} arms and the environment {len(environment.arms)}"
        )
    seeds = random.Random(seed)
    best_total = environment.best_total(horizon)
    result = Result([], [])
    for _ in range(runs):
        player = copy.deepcopy(policy)
        player.rng.seed(seeds.getrandbits(64))
        earned, pulls = play(player, environment, horizon, random.Random(seeds.getrandbits(64)))
        result.final_regret.append(best_total - earned)
        result.pulls.append(pulls)
    return result


def compare(
    policies: Mapping[str, Policy],
    environment: Environment,
    horizon: int,
    runs: int = 1,
    seed: int | None = None,
) -> dict[str, Result]:
    return {
        name: simulate(policy, environment, horizon, runs, seed)
        for name, policy in policies.items()
    }


def play(
    policy: Policy, environment: Environment, horizon: int, rng: random.Random
) -> tuple[float, list[int]]:
    """One run: the summed means of the arms played, and each arm's pulls."""
    pulls = [0] * len(policy.arms)
    earned = 0.0
    for t in range(horizon):
        arm = policy.select()
        i = policy.positions[arm]
        if isinstance(policy, Hedge):
            policy.update_all([environment.reward(j, t, rng) for j in range(len(pulls))])
        else:
            policy.update(arm, environment.reward(i, t, rng))
        pulls[i] += 1
        earned += environment.mean(i, t)
    return earned, pulls
