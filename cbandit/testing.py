"""The contract that every policy keeps, as checks to run on your own subclass."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from cbandit.core.policy import Policy
from cbandit.core.record import from_bytes
from cbandit.environments import Categorical
from cbandit.simulation.runner import simulate

__all__ = ["check_policy"]

_Maker = Callable[..., Policy]
_ARMS = ("a", "b", "c", "d", "e")
_MASK = ("d", "a", "c")
_DRAWS = 2000


def check_policy(make: _Maker) -> None:
    """Check that a policy class keeps the contract that every policy must keep.

    The checks are seeded, so they pass or fail the same way each time.

    Args:
        make: `make(arms, seed=...)` returns a new policy for up to six arms. Pass the class, or a
            functools.partial of it.

    Raises:
        AssertionError: If a check fails. The message names the broken promise.

    Example:
        >>> cb.testing.check_policy(cb.UCB)
    """
    for check in _CHECKS:
        try:
            check(make)
        except Exception as error:
            raise AssertionError(
                f"{check.__doc__} This does not hold: {type(error).__name__}: {error}"
            ) from error


def _require(condition: object, failure: str) -> None:
    if not condition:  # An `assert` would vanish under python -O.
        raise AssertionError(failure)


def _reward_range(policy: Policy) -> tuple[float, float]:
    low, high = policy.settings.get("reward_range") or (0.0, 1.0)
    return low, high


def _play(policy: Policy, rounds: int) -> list[tuple[Any, float, float]]:
    """Play against the same seeded rewards at every call. Log (arm, reward, propensity)."""
    rng, n_arms = np.random.default_rng(0), len(policy.arms)
    low, high = _reward_range(policy)
    log = []
    for _ in range(rounds):
        rewards = np.where(rng.random(n_arms) < np.linspace(0.4, 0.6, n_arms), high, low)
        arm, propensity = policy.choose()
        reward = float(rewards[policy.arms.index(arm)])
        if hasattr(policy, "update_all"):
            policy.update_all(rewards)
        else:
            policy.update(arm, reward, propensity)
        log.append((arm, reward, propensity))
    return log


def _trained(make: _Maker, rounds: int = 40) -> Policy:
    policy = make(list(_ARMS), seed=1)
    _play(policy, rounds)
    return policy


def _require_same(policy: Policy, other: Policy, failure: str) -> None:
    """Require that both have learned the same and would play the same. Neither is changed."""
    _require(policy.arms == other.arms and policy.rounds == other.rounds, failure)
    _require(np.array_equal(policy.counts, other.counts), failure)
    _require(np.array_equal(policy.means, other.means, equal_nan=True), failure)
    _require(_play(policy.copy(), 30) == _play(other.copy(), 30), failure)


@contextmanager
def _refused(policy: Policy, mistake: str) -> Iterator[None]:
    before = policy.copy()
    try:
        yield
    except TypeError, ValueError:
        _require_same(policy, before, f"{mistake} was refused, but changed the policy")
    else:
        raise AssertionError(f"{mistake} was accepted")


def _check_distribution(policy: Policy, among: Sequence[str] | None) -> None:
    claimed = policy.probabilities(among)
    _require(claimed.min() >= 0 and abs(claimed.sum() - 1) < 1e-9, f"probabilities are {claimed}")
    times_chosen = np.zeros(len(claimed))
    for seed in range(_DRAWS):
        other = policy.copy()
        other.reseed(seed)
        arm, propensity = other.choose(among) if seed < 50 else (other.select(among), None)
        position = policy.arms.index(arm)
        times_chosen[position] += 1
        _require(among is None or arm in among, f"{arm!r} was chosen from among {among}")
        _require(claimed[position] > 0, f"{arm!r} was chosen, though its probability is 0")
        _require(
            propensity is None or np.isclose(propensity, claimed[position], 1e-6, 0),
            f"{arm!r} had probability {claimed[position]} but propensity {propensity}",
        )
    # Bernstein's inequality: a correct policy strays this far with probability below 1e-8.
    allowed = np.sqrt(40 * _DRAWS * claimed * np.abs(1 - claimed)) + 14
    _require(
        (np.abs(times_chosen - _DRAWS * claimed) <= allowed).all(),
        f"probabilities are {claimed}, but arms were chosen at the rates {times_chosen / _DRAWS}",
    )


def _check_propensities(make: _Maker) -> None:
    """Choices follow probabilities(), with and without a mask, and propensities agree."""
    for rounds in 0, 40:
        for among in None, _MASK:
            _check_distribution(_trained(make, rounds), among)


def _check_seed(make: _Maker) -> None:
    """The seed and the rewards decide every choice."""
    _require_same(_trained(make), _trained(make), "two policies with one seed went apart")


def _check_looking(make: _Maker) -> None:
    """Looking at a policy changes nothing."""
    policy = _trained(make)
    before = policy.copy()
    policy.probabilities()
    policy.probabilities(_MASK)
    shares = policy.allocation(100)
    _require(abs(sum(shares.values()) - 1) < 1e-9, f"the allocation is {shares}")
    _require_same(policy, before, "it plays differently after probabilities() and allocation()")


def _check_copies(make: _Maker) -> None:
    """A seeded policy continues identically after copying, saving and pickling."""
    policy = _trained(make)
    copies = {
        "copy": policy.copy(),
        "loaded policy": from_bytes(policy.to_bytes()),
        "unpickled policy": pickle.loads(pickle.dumps(policy)),
    }
    future = _play(policy, 60)
    for name, other in copies.items():
        _require(_play(other, 60) == future, f"the {name} plays differently from the original")
    policy.select_many(30)
    _require(
        np.array_equal(policy.probabilities(), policy.copy().probabilities()),
        "a cache is out of date while selections are pending",
    )


def _check_batches(make: _Maker) -> None:
    """Batches of selections stay within their mask, and top-k has no repeats."""
    policy = _trained(make)
    _require(set(policy.select_many(200, _MASK)) <= set(_MASK), "select_many() ignored among")
    _require(sorted(policy.select_top(5)) == sorted(_ARMS), "select_top() repeated an arm")
    _require(sorted(policy.select_top(3, _MASK)) == sorted(_MASK), "select_top() ignored among")


def _check_late_rewards(make: _Maker) -> None:
    """Rewards may come late and in any order, and update_many() equals update() row by row."""
    policy = _trained(make)
    if hasattr(policy, "update_all"):  # It learns whole rounds, never one arm's reward.
        return
    arms, propensities = (column[::-1] for column in policy.choose_many(50))
    rewards = np.resize(_reward_range(policy), 50)
    other = policy.copy()
    policy.update_many(arms, rewards, propensities)
    for arm, reward, propensity in zip(arms, rewards, propensities, strict=True):
        other.update(arm, reward, propensity)
    _require(not policy.pending.any(), "answered selections are still pending")
    _require_same(policy, other, "the batch and its rows taught different things")


def _check_bad_input(make: _Maker) -> None:
    """Bad input is refused, and leaves the policy as it was."""
    policy = _trained(make)
    low, _ = _reward_range(policy)
    with _refused(policy, "a reward of NaN"):
        policy.update("a", np.nan, 0.5)
    with _refused(policy, "a reward for an unknown arm"):
        policy.update("z", low, 0.5)
    with _refused(policy, "a batch that ends in an infinite reward"):
        policy.update_many(["a", "b"], [low, np.inf], [0.5, 0.5])
    with _refused(policy, "a second arm with the same label"):
        policy.add_arm("a")


def _check_optional_learning(make: _Maker) -> None:
    """revise(), set_totals() and forget() work, or raise TypeError and change nothing."""
    low, high = _reward_range(_trained(make, 0))
    arm, reward, propensity = _play(_trained(make, 0), 40)[-1]
    calls: dict[str, tuple[Any, ...]] = {
        "revise": (arm, reward, low if reward == high else high, propensity),
        "set_totals": (["a"], [2], [low + high], [low**2 + high**2]),
        "forget": (0.5,),
    }
    for name, arguments in calls.items():
        policy = _trained(make)
        try:
            getattr(policy, name)(*arguments)
        except TypeError:
            _require_same(policy, _trained(make), f"{name}() was refused, but changed the policy")
        else:
            future = _play(from_bytes(policy.to_bytes()), 30)
            _require(_play(policy, 30) == future, f"a cache is out of date after {name}()")


def _check_changing_arms(make: _Maker) -> None:
    """Arms can be added and removed, and the others keep what was learned about them."""
    policy = _trained(make)
    counts, probabilities = policy.counts, policy.probabilities(_MASK)
    policy.add_arm("new")
    _check_distribution(policy, None)
    policy.remove_arm("b")
    _require(policy.arms == ("a", "c", "d", "e", "new"), f"the arms are {policy.arms}")
    _require(np.allclose(policy.counts, [*np.delete(counts, 1), 0]), "the counts changed")
    _require(
        np.allclose(policy.probabilities(_MASK)[:4], np.delete(probabilities, 1), 0, 0.05),
        "the other arms' probabilities moved: is something kept by position, with no dismiss()?",
    )
    _play(policy, 30)


def _check_single_arm(make: _Maker) -> None:
    """A single arm is chosen for certain."""
    log = _play(make(["only"], seed=1), 10)
    _require(all(np.isclose(propensity, 1) for *_, propensity in log), f"the rounds were {log}")


def _check_simulation(make: _Maker) -> None:
    """Simulated runs are independent of each other, and leave the policy as it was."""
    policy = _trained(make, 10)
    env = Categorical(_reward_range(policy), [[5 - arm, 1 + arm] for arm in range(5)])
    first, second = (simulate(policy, env, 50, 4, seed=0, delay=2, threads=n) for n in (1, 2))
    _require(np.array_equal(first.pulls, second.pulls), "one seed gave two results")
    _require_same(policy, _trained(make, 10), "simulate() changed the policy")


_CHECKS = (
    _check_seed,
    _check_propensities,
    _check_looking,
    _check_copies,
    _check_batches,
    _check_late_rewards,
    _check_bad_input,
    _check_optional_learning,
    _check_changing_arms,
    _check_single_arm,
    _check_simulation,
)
