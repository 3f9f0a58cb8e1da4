"""Which results of `cbandit.theory` hold for a simulation, so that plots draw no others."""

import math
from typing import NamedTuple

import numpy as np

from cbandit import theory
from cbandit.environments import Bernoulli, Categorical, RewardTable
from cbandit.policies import UCB, EpsilonGreedy, Exp3, Hedge
from cbandit.simulation.measurements import Measurements


class Bound(NamedTuple):
    regret: float | theory.Floats  # along the result's steps
    upper: bool = True


def lai_robbins_constant(result: Measurements) -> float:
    """The C of the Lai-Robbins slope C ln t, or 0 unless the arms are plain Bernoulli."""
    if type(result.environment) is not Bernoulli or result.values is not None:
        return 0.0
    return theory.lai_robbins(result.environment.means)


def own_bound(result: Measurements) -> Bound | None:
    """The bound proved for this very policy in this setting, if there is one."""
    policy, steps, means = result.policy, result.steps, result.environment.means
    settings, k = policy.settings, len(result.arms)
    meets_assumptions = (
        k > 1
        and policy.rounds == 0
        and result.values is None
        and (result.delay, result.batch_size, result.lag) == (0, 1, None)
        and "half_life" not in settings
        and settings.get("min_probability", 0) == 0
        and settings.get("discount", 1) == 1
    )
    if not meets_assumptions:
        return None
    kind = type(policy)  # The class must match exactly, since a subclass may play differently.
    if kind is EpsilonGreedy and means is not None and settings["power"] == 0:
        epsilon = min(1.0, settings["epsilon"])
        return Bound(theory.epsilon_floor(means, steps, epsilon), upper=False)

    # The other bounds need bounded rewards, and regret measured against one fixed arm.
    if type(result.environment) not in (Bernoulli, Categorical, RewardTable):
        return None
    low, high = settings.get("reward_range", (0, 1))
    width = high - low
    horizon, rate = settings.get("horizon"), settings.get("learning_rate")
    if kind is UCB and means is not None and settings["alpha"] > 2:
        if horizon and horizon < result.horizon:
            return None
        scaled = np.clip((means - low) / width, 0, 1)
        rounds = np.full(len(steps), horizon) if horizon else steps
        return Bound(width * theory.ucb_bound(scaled, rounds, settings["alpha"]))
    if kind is Exp3 and not settings["implicit"]:
        if not (rate or horizon):
            return Bound(width * theory.exp3_bound(k, steps, anytime=True))
        # At a fixed rate eta, Exp3's regret is at most ln K / eta + eta K t / 2.
        rate = rate or math.sqrt(2 * math.log(k) / (k * horizon))
        return Bound(width * (math.log(k) / rate + rate * k * steps / 2))
    if kind is Hedge and (rate or horizon):
        # At a fixed rate eta, Hedge's regret is at most ln K / eta + eta t / 8.
        rate = rate or math.sqrt(8 * math.log(k) / horizon)
        return Bound(width * (math.log(k) / rate + rate * steps / 8))
    return None
