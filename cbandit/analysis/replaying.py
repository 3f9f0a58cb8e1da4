"""How a learning policy would have done on logged traffic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbandit.analysis.arguments import LARGEST_REWARD, ONLY_ZEROS, checked_level, require_contexts
from cbandit.analysis.bounds import Interval, mean_interval
from cbandit.analysis.contexts import checked_contexts, refuse_outcomes
from cbandit.analysis.log import Log, checked_log
from cbandit.analysis.passes import locate
from cbandit.analysis.queues import by_queues, doubt_about_queues
from cbandit.analysis.replay_loop import play_log
from cbandit.analysis.support import FEW_ROWS, ROUNDING, listed
from cbandit.core.contextual import ContextualPolicy
from cbandit.core.policy import Policy
from cbandit.simulation.jobs import chosen_seed, copy_to_play, recorded_steps

# A round waits 1 / floor rows on average. A wait 10 times as long has a chance of about e^-10.
LONGEST_WAIT = 10
SHORTFALL = 4  # standard deviations
# Queues assume more, so they replace only a short run that has wasted most of an arm's even share.
SHORT_RUN, WASTE = 1000, 5
ASSUMPTIONS = {
    "rejection": "the propensities are right, and the rows are in the order of their traffic",
    "queues": "rates held still, and the logger chose without regard to the visitor",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Replay:
    """One run of a policy over a log, as `replay` returns it. Each row used is one round.

    Attributes:
        mean_reward: The mean over all rounds, or NaN if there were none.
        interval: An `Interval` for the true mean of the arms played in this run.
        rows, rows_used: The number of rows in the log, and of those that became rounds.
        accepted: The positions of the rows used, in the order of the rounds.
        method, assumption: "rejection" or "queues", and what must hold for it to be right.
        steps, reward_per_round: The learning curve: the mean reward so far after each number of
            rounds in `steps`.
        arms, pulls: The policy's arms, and the number of rounds that played each.
        seed: The seed that repeats this run.
        warnings: Why the log says little about this policy, if so.

    Example:
        >>> run = cb.replay(cb.UCB(["a", "b"]), ["a", "b"] * 500, [1, 0] * 500, 0.5, seed=0)
        >>> run.rows, run.rows_used == len(run.accepted)
        (1000, True)
    """

    mean_reward: float
    interval: Interval
    rows: int
    rows_used: int
    accepted: NDArray[np.int64]
    steps: NDArray[np.int64]
    reward_per_round: NDArray[np.float64]
    arms: Sequence[str | float]
    pulls: NDArray[np.int64]
    seed: int
    warnings: tuple[str, ...]
    method: str = "rejection"

    @property
    def assumption(self) -> str:
        """What must hold for the method to be right."""
        return ASSUMPTIONS[self.method]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for `json.dumps`, NaN as None, without `accepted`.

        Example:
            >>> run = cb.replay(cb.UCB(["a", "b"]), ["a", "b"] * 500, [1, 0] * 500, 0.5, seed=0)
            >>> run.to_dict()["arms"]
            ['a', 'b']
        """
        plain = {
            name: np.asarray(value, object).tolist()
            for name, value in vars(self).items()
            if name != "accepted"
        }
        mean_reward = self.mean_reward if self.rows_used else None
        return plain | {"mean_reward": mean_reward, "assumption": self.assumption}

    def __repr__(self) -> str:
        summary = (
            f"mean reward {self.mean_reward:.6g} ({self.interval}) "
            f"on {self.rows_used:,} of {self.rows:,} rows, seed {self.seed}"
        )
        method = f"By {self.method}, which is right if {self.assumption}."
        return "\n".join([summary, method, *(f"Warning: {text}" for text in self.warnings)])


def replay(
    policy: Policy | ContextualPolicy,
    arms: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike | None = None,
    *,
    contexts: Any = None,
    method: Literal["rejection", "queues"] | None = None,
    level: float = 0.95,
    seed: int | None = None,
) -> Replay:
    """Let a copy of `policy` choose and learn on a log's rows, in order.

    Rejection sampling undoes the logger's preferences, so the run is as if the policy had served a
    random share of the traffic. That share is the smallest propensity. Where it would waste the
    log, or there are no propensities, each arm's rows serve as a queue instead. The result says
    which.

    Args:
        policy: It is not changed. Each of its arms must appear in the log.
        arms: The arm shown in each row. A column may be a list, an array or a dataframe's.
        rewards: Each row's reward.
        propensities: The probability with which each row's arm was chosen, or one number for all.
            Rejection needs them, and so a contextual policy does.
        contexts: For a contextual policy, and no other: a table or a 2-D array of its features.
        method: To insist on one.
        level: The confidence level, above 0 and below 1.
        seed: Fixes the run. By default a fresh one is drawn and recorded in the result.

    Returns:
        A `Replay`, with the mean reward and the learning curve.

    Raises:
        TypeError: If the policy needs every arm's reward, as Hedge does, or if it is contextual and
            there are no `contexts`, or the reverse.
        ValueError: If one of the policy's arms was never logged, the log is empty, its columns
            differ in length, or a value is missing or out of range.

    Example:
        >>> run = cb.replay(cb.UCB(["a", "b"]), ["a", "b"] * 500, [1, 0] * 500, 0.5, seed=0)
        >>> run.mean_reward > 0.9
        True
    """
    player, level = copy_to_play(policy), checked_level(level)
    require_contexts(player, contexts)
    if contexts is not None and not isinstance(player, ContextualPolicy):
        raise TypeError(
            f"{type(player).__name__} would ignore the contexts: leave them out, or replay a "
            "contextual policy such as cbandit.AutoLinear"
        )
    if "half_life" in player.settings or player.lag:
        raise ValueError("a replayed log has no times, so its policy can have no half_life or lag")
    _check_method(method, propensities, contexts)
    seed = chosen_seed(seed)
    reward_range = player.settings.get("reward_range")
    allowed = Interval(*reward_range or (-LARGEST_REWARD, LARGEST_REWARD))
    remedy = "the policy's reward_range must cover every reward"
    log = checked_log(arms, rewards, 1.0 if propensities is None else propensities, allowed, remedy)
    own, rows = player.arms, len(log.rewards)
    labels, positions = locate(player, log.arms)
    _require_logged(labels, len(own), positions)

    queued = method == "queues" or propensities is None
    if queued:
        accepted, warnings = by_queues(player, log, positions, seed)
        if doubt := doubt_about_queues(log, positions):
            warnings += (f"{doubt}, which queues do not allow for.",)
    else:
        accepted, warnings = _by_rejection(player.copy(), log, positions, contexts, seed)
    is_wasted = len(accepted) < min(SHORT_RUN, rows / len(own) / WASTE)
    if is_wasted and not queued and method is None and contexts is None:
        longer = by_queues(player, log, positions, seed)
        if len(longer[0]) > WASTE * max(len(accepted), 1):
            if doubt := doubt_about_queues(log, positions):
                warnings += (f"queues would use more rows, but {doubt}.",)
            else:
                (accepted, warnings), queued = longer, True

    if not reward_range:
        allowed = Interval(float(log.rewards.min(initial=0)), float(log.rewards.max(initial=1)))
    earned, used = log.rewards[accepted], len(accepted)
    totals = earned.cumsum()
    steps = recorded_steps(used).copy() if used else np.zeros(0, np.int64)
    if not reward_range and not log.rewards.any():
        warnings += (ONLY_ZEROS,)
    return Replay(
        mean_reward=float(totals[-1]) / used if used else math.nan,
        interval=_interval(earned, allowed, level),
        rows=rows,
        rows_used=used,
        accepted=accepted,
        steps=steps,
        reward_per_round=totals[steps - 1] / steps,
        arms=own,
        pulls=np.bincount(positions[accepted], minlength=len(own)),
        seed=seed,
        warnings=warnings,
        method="queues" if queued else "rejection",
    )


def _check_method(method: str | None, propensities: Any, contexts: Any) -> None:
    if method not in (None, *ASSUMPTIONS):
        raise ValueError(f"method must be 'rejection' or 'queues', not {method!r}")
    if contexts is not None and method == "queues":
        raise ValueError("queues take no account of contexts: use rejection")
    if propensities is None and (method == "rejection" or contexts is not None):
        raise ValueError("replay needs propensities for rejection, and so for a contextual policy")


def _by_rejection(
    player: Any, log: Log, positions: NDArray[np.int32], contexts: Any, seed: int
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """The rows used, and any warnings."""
    own, rows = player.arms, len(positions)
    floor = float(log.propensities.min(where=positions < len(own), initial=1.0))
    coded = None if contexts is None else checked_contexts(player, contexts, log)
    if coded:
        refuse_outcomes(coded, log, positions)
    accepted, wanted = play_log(
        player, positions, log.rewards, log.propensities, floor, seed, coded.rows if coded else None
    )
    if coded:
        warnings = _shortfall(rows, len(accepted), floor) + coded.warnings()
    else:
        warnings = _stall(rows, accepted, floor, own[wanted])
    if len(accepted) < FEW_ROWS and not warnings:
        warnings = (
            "few rows could be used: rejection keeps a share equal to the smallest propensity, "
            f"here {floor:.3g}. Log more rows, or with a higher min_probability.",
        )
    return accepted, warnings


def _interval(earned: NDArray[np.float64], allowed: Interval, level: float) -> Interval:
    above = earned - allowed.low  # A large common offset would cost the variance its precision.
    limits = Interval(0.0, allowed.high - allowed.low)
    low, high = mean_interval(len(above), float(above.sum()), float(above @ above), limits, level)
    return Interval(allowed.low + low, allowed.low + high)


def _stall(
    rows: int, accepted: NDArray[np.int64], floor: float, wanted: str | float
) -> tuple[str, ...]:
    waited = rows - 1 - int(accepted.max(initial=-1))
    if waited * floor > LONGEST_WAIT:
        return (
            f"the last {waited:,} rows went unused: the policy chose {wanted!r}, which the logger "
            "had all but stopped showing. Log with a min_probability.",
        )
    return ()


def _shortfall(rows: int, used: int, floor: float) -> tuple[str, ...]:
    """If the logger could have made all the policy's choices, `used` is Binomial(rows, floor)."""
    expected = rows * floor
    if used < expected * (1 - ROUNDING) - SHORTFALL * math.sqrt(expected * (1 - floor)):
        return (
            f"{used:,} rows were used where {expected:,.0f} should have been: for some visitors "
            "the logger seldom or never made the policy's choice, so the run leaves them out. Log "
            "with a min_probability.",
        )
    return ()


def _require_logged(
    labels: Sequence[str | float], n_own: int, positions: NDArray[np.int32]
) -> None:
    """Refuse a policy with an arm that was never logged: once chosen, it would stall the run."""
    logged = np.zeros(len(labels), bool)
    logged[positions] = True
    if not logged[:n_own].all():
        raise ValueError(
            f"the log has no row for the policy's arms {listed(labels, ~logged[:n_own])}; "
            f"give the policy only arms that were logged: {listed(labels, logged)}"
        )
