"""What the tests of the policies share."""

import multiprocessing
import os
import signal
import time
import warnings
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

import cbandit as cb
from cbandit.format import decode, encode

POLICIES = {
    "fixed": cb.Fixed,
    "first": partial(cb.EpsilonFirst, horizon=300, epsilon=0.1),
    "commit": partial(cb.EpsilonFirst, horizon=300, epsilon=0.1, commit=True),
    "greedy": cb.EpsilonGreedy,
    "glie": partial(cb.EpsilonGreedy, power=1),
    "ucb": cb.UCB,
    "ucb-horizon": partial(cb.UCB, alpha=1, horizon=1000),
    "klucb": cb.KLUCB,
    "klucb-plus": partial(cb.KLUCB, plus=True),
    "imed": cb.IMED,
    "maillard": cb.Maillard,
    "gittins": cb.Gittins,
    "thompson": cb.Thompson,
    "gaussian": cb.GaussianThompson,
    "exp3": cb.Exp3,
    "exp3-ix": partial(cb.Exp3, horizon=1000, implicit=True),
    "tsallis": cb.TsallisINF,
    "hedge": cb.Hedge,
}
WEIGHTED = ("exp3", "exp3-ix", "tsallis")  # they need propensities
BANDITS = tuple(name for name in POLICIES if name != "hedge")
COUNTING = tuple(name for name in BANDITS if name not in WEIGHTED)  # they learn from totals
DISCOUNTING = tuple(name for name in COUNTING if name != "fixed")
BOUNDED = tuple(name for name in POLICIES if "reward_range" in POLICIES[name](2).settings)
INDEXED = ("ucb", "ucb-horizon", "klucb", "klucb-plus", "imed")
SPREADING = (*INDEXED, "gittins")  # each selection changes the distribution of the next

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
needs_duckdb = pytest.mark.skipif(not find_spec("duckdb"), reason="some platforms have no DuckDB")


def each(names=POLICIES):
    """Run a test with `make` set to each of these policies' constructors."""
    return pytest.mark.parametrize("make", [POLICIES[name] for name in names], ids=list(names))


def play(policy, rounds, means=None, seed=0, among=None):
    """Alternate select and update on Bernoulli arms, and return the arms played."""
    world, position = np.random.default_rng(seed), {arm: i for i, arm in enumerate(policy.arms)}
    means = np.linspace(0.3, 0.7, len(position)) if means is None else np.asarray(means)
    played = []
    for luck in world.random(rounds).tolist():
        arm = policy.select(among)
        if isinstance(policy, cb.Hedge):
            policy.update_all(world.random(len(means)) < means)
        else:
            policy.update(arm, float(luck < means[position[arm]]))
        played.append(arm)
    return played


def trained(make, arms=4, rounds=60, **options):
    policy = make(arms, seed=1, **options)
    play(policy, rounds)
    return policy


def state_of(policy):
    """All that is saved, but for who learned it: that differs between a policy and its copy."""
    return encode(decode(policy.to_bytes()) | {"lineage": None})


def assert_frequencies(tally, probabilities):
    """A chi-squared test at the level 1e-6, in which rare outcomes are pooled."""
    tally, probabilities = np.asarray(tally, float), np.asarray(probabilities)
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)
    assert not tally[probabilities == 0].any(), "an impossible outcome occurred"
    expected = tally.sum() * probabilities / probabilities.sum()
    rare = expected < 10
    observed, expected = (np.append(cells[~rare], cells[rare].sum()) for cells in (tally, expected))
    assert observed[-1] <= stats.poisson.isf(1e-7, expected[-1] + 1e-9), "too many rare outcomes"
    kept = expected >= 10
    statistic = ((observed - expected)[kept] ** 2 / expected[kept]).sum()
    assert stats.chi2.sf(statistic, max(kept.sum() - 1, 1)) > 1e-6, (observed, expected)


def in_child(work, seconds=60):
    """The result of work() in a forked process, so that a crash or a hang fails only one test."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # forking with threads is the point
        child.start()
    sender.close()
    try:
        assert receiver.poll(seconds), "the child hung"
        return receiver.recv()  # EOFError if it raised or crashed
    finally:
        child.kill()
        child.join()


@contextmanager
def signal_soon(handler):
    usual = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)


def sync_all(store, *workers):
    for worker in workers * 2:
        store.sync(worker)


def by_arm(policy):
    return dict(zip(policy.arms, policy.counts.tolist(), strict=True))


def column(policy, name):
    return decode(policy.to_bytes())["columns"][name]


def polars_column(values):
    """Polars has no release for free-threaded Python."""
    return pytest.importorskip("polars").Series(values)


def taught(rewards=1, policy=None):
    """With this many more rewards of 1 for the arm 0."""
    policy = policy or cb.UCB(2)
    policy.update_many([0] * rewards, [1.0] * rewards)
    return policy


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
