"""Simulated time gives what a caller gets from set_time, update(at=) and revise(at=)."""

import heapq
import multiprocessing
import pickle
import random
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import numpy as np
import pytest
from scipy import stats

import cbandit as cb
from cbandit.simulation.chunks import Control, run_chunk
from cbandit.simulation.jobs import make_job

HOUR, DAY = 3600.0, 86_400.0
HORIZON, DURATION = 400, 10 * DAY
BEFORE, AFTER = [0.8, 0.3], [0.2, 0.6]
SWITCH = cb.Piecewise([(HORIZON // 2, cb.Bernoulli(BEFORE)), (HORIZON // 2, cb.Bernoulli(AFTER))])


def driven(policy, reward_of, lag=0.0, delay=0, batch_size=1, rng=None):
    """The arms that the policy picks when it is served through its public methods."""
    picks, unsent, clicks = [], [], []
    for t in range(HORIZON):
        now = t * (DURATION / HORIZON)
        policy.set_time(now)
        while clicks and clicks[0][0] <= now:
            _, arm, propensity, shown = heapq.heappop(clicks)
            policy.revise(arm, 0.0, 1.0, propensity, at=shown)
        if isinstance(policy, cb.Exp3):
            choice = policy.choose()
            arm, propensity = choice.arm, choice.propensity
        else:
            arm, propensity = policy.select(), None
        picks.append(arm)
        unsent.append((arm, reward_of(t, arm), propensity, now))
        if len(unsent) == delay + batch_size:
            for arm, reward, propensity, shown in unsent[:batch_size]:
                if lag and reward:
                    heapq.heappush(
                        clicks, (shown + rng.expovariate(1 / lag), arm, propensity, shown)
                    )
                policy.update(arm, 0.0 if lag else reward, propensity, at=shown)
            del unsent[:batch_size]
    return picks


def driven_regret(make, seed, **timing):
    rng = random.Random(seed)
    means = [BEFORE if t < HORIZON // 2 else AFTER for t in range(HORIZON)]
    picks = driven(make(2, seed=seed), lambda t, a: rng.random() < means[t][a], rng=rng, **timing)
    return sum(max(row) - row[arm] for row, arm in zip(means, picks, strict=True))


def regrets(policy, **timing):
    result = cb.simulate(policy, SWITCH, runs=2000, seed=0, duration=DURATION, **timing)
    return result.final_regret


def alike(first, second):
    """Regrets lie on a grid of 0.1, and rounding keeps equal ones tied."""
    same_shape = stats.ks_2samp(np.round(first, 6), np.round(second, 6)).pvalue
    return min(same_shape, stats.ttest_ind(first, second, equal_var=False).pvalue) > 1e-4


@pytest.mark.parametrize(
    ("kind", "half_life", "timing"),
    [
        (cb.Thompson, DAY, {}),
        (cb.Gittins, DAY, {}),
        (cb.Thompson, None, {"lag": DAY}),
        (cb.Exp3, None, {"lag": DAY}),
        (cb.Thompson, DAY, {"lag": 12 * HOUR}),
        (cb.KLUCB, DAY, {"lag": 12 * HOUR}),
        (cb.Thompson, DAY, {"delay": 20, "batch_size": 15}),
        (cb.Thompson, DAY, {"lag": 2 * DAY, "delay": 20, "batch_size": 15}),
    ],
)
def test_regret_is_distributed_as_in_a_python_loop(kind, half_life, timing):
    make = partial(kind, half_life=half_life) if half_life else kind
    expected = [driven_regret(make, seed, **timing) for seed in range(600)]
    assert alike(regrets(make(2), **timing), expected)
    # The comparison is sharp enough to notice a half-life or a lag that is ignored.
    if half_life:
        assert not alike(regrets(kind(2), **timing), expected)
    if "lag" in timing:
        assert not alike(regrets(make(2), **timing | {"lag": None}), expected)


def warm(kind=cb.UCB, start=0.0, **options):
    """The arms have different evidence, so that no index is tied."""
    policy = kind(3, half_life=DAY, **options)
    policy.set_time(start)
    policy.add_totals([0, 1, 2], [5, 7, 11], [2, 3, 6])
    return policy


@pytest.mark.parametrize("kind", [cb.UCB, cb.KLUCB, cb.IMED])
@pytest.mark.parametrize("timing", [{}, {"delay": 30}, {"batch_size": 25}])
def test_an_index_policy_with_a_half_life_makes_the_same_picks(kind, timing):
    table = np.random.default_rng(0).random((HORIZON, 3)) * [0.6, 1.0, 0.8]
    picks = driven(warm(kind), lambda t, arm: table[t, arm], **timing)
    result = cb.simulate(warm(kind), cb.RewardTable(table), runs=3, duration=DURATION, **timing)
    assert result.pulls.tolist() == [np.bincount(picks).tolist()] * 3
    received = table[range(HORIZON), picks].cumsum()[result.steps - 1]
    np.testing.assert_allclose(result.reward_per_round * result.steps, received)


def outcomes(comparison):
    return {name: result.to_dict() for name, result in comparison.items()}


def test_threads_and_processes_give_the_same_result():
    policies = {
        "forgets": cb.Thompson(3, half_life=DAY),
        "remembers": cb.KLUCB(3),
        "exp3": cb.Exp3(3),
        "pinned": warm(),
    }
    world = cb.Drifting([0.5, 0.4, 0.3], timescale=2 * DAY)
    plan = {"horizon": 5000, "runs": 60, "seed": 3, "duration": DURATION, "lag": HOUR}
    alone = outcomes(cb.compare(policies, world, **plan, threads=1))
    np.testing.assert_equal(outcomes(cb.compare(policies, world, **plan, threads=3)), alone)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_equal(outcomes(cb.compare(policies, world, **plan, executor=pool)), alone)


@pytest.mark.parametrize(
    "make", [partial(cb.Thompson, half_life=DAY), cb.Thompson, cb.KLUCB, cb.Gittins, cb.Exp3]
)
@pytest.mark.parametrize("delay", [0, 20])
def test_a_run_inherits_nothing_from_the_run_before(make, delay):
    job = make_job(make(2), SWITCH, HORIZON, 6, 0, delay, 1, DURATION, DAY)
    together = run_chunk(job, 0, 6, Control())[1]
    assert together.tolist() == [run_chunk(job, run, 1, Control())[1][0] for run in range(6)]


def test_the_time_on_the_policys_clock_plays_no_part():
    plan = {"horizon": HORIZON, "runs": 20, "seed": 0, "duration": DURATION, "lag": HOUR}
    policies = {str(start): warm(cb.Thompson, start) for start in (0.0, 1234.5, 1.8e9, 4e9)}
    first, *others = outcomes(cb.compare(policies, cb.Bernoulli([0.5, 0.4, 0.3]), **plan)).values()
    assert others == [first] * 3


def test_real_time_plays_no_part():
    """Many half-lives of a millisecond pass while it runs, but only the simulated ones count."""
    scale = 2.0**-26  # A power of two changes no rounding.
    plan = {"environment": SWITCH, "runs": 200, "seed": 0}
    slow = cb.simulate(cb.Thompson(2, half_life=DAY), **plan, duration=DURATION)
    fast = cb.simulate(cb.Thompson(2, half_life=DAY * scale), **plan, duration=DURATION * scale)
    assert fast.final_regret.tolist() == slow.final_regret.tolist()


def test_evidence_does_not_age_while_a_chunk_waits_to_be_sent():
    on_time = []

    class Slow(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            on_time.extend(work(*arguments)[1])
            time.sleep(0.2)  # This is four half-lives.
            return super().submit(work, *pickle.loads(pickle.dumps(arguments)))

    policy = cb.Thompson(2, half_life=0.05)
    policy.add_totals([0, 1], [20, 20], [5, 15])
    with Slow(1) as executor:
        result = cb.simulate(policy, SWITCH, runs=20, seed=0, duration=0.01, executor=executor)
    assert result.final_regret.tolist() == on_time


def test_a_lag_that_the_policy_has_learned_is_simulated():
    policy = warm(cb.Thompson)
    policy.set_time(HOUR)
    policy.revise(0, 0.0, 1.0, at=0.0)
    world, plan = cb.Bernoulli([0.5, 0.4, 0.3]), {"seed": 0, "duration": DURATION, "lag": HOUR}
    local = cb.simulate(policy, world, HORIZON, 20, **plan)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = cb.simulate(policy, world, HORIZON, 20, **plan, executor=pool)
    assert local.policy.lag == policy.lag
    assert remote.final_regret.tolist() == local.final_regret.tolist()


def test_the_policy_is_not_changed():
    policy = warm(cb.Thompson)
    before = policy.to_bytes()
    result = cb.simulate(policy, cb.Bernoulli([0.5] * 3), 500, 4, duration=DURATION, lag=HOUR)
    assert policy.to_bytes() == before
    for each in policy, result.policy:
        assert (each.counts.tolist(), each.lag) == ([5, 7, 11], warm(cb.Thompson).lag)


def test_the_policy_still_follows_the_system_clock():
    policy = cb.Thompson(2, half_life=DAY)
    result = cb.simulate(policy, SWITCH, runs=4, duration=DURATION, lag=HOUR)
    for each in policy, result.policy:
        each.update(0, 1.0, at=time.time() - 2 * DAY)
        assert each.counts.tolist() == pytest.approx([0.25, 0], rel=0.03)


@pytest.mark.parametrize("kind", [cb.Thompson, cb.UCB, cb.Exp3, cb.Hedge])
def test_a_duration_alone_changes_nothing(kind):
    timed = cb.simulate(kind(2), SWITCH, runs=10, seed=0, duration=DURATION)
    assert timed.pulls.tolist() == cb.simulate(kind(2), SWITCH, runs=10, seed=0).pulls.tolist()


@pytest.mark.parametrize(
    ("duration", "lag", "words"),
    [
        (timedelta(weeks=8), timedelta(hours=24), "over 8 weeks, mean lag 1 day"),
        (np.timedelta64(10, "D"), 36 * HOUR, "over 10 days, mean lag 36 hours"),
        (100_000, 0.25, "over 1.157 days, mean lag 0.25 seconds"),
        (60, 0, "over 1 minute"),
    ],
)
def test_the_caption_gives_the_times(duration, lag, words):
    table = cb.compare([cb.UCB(2)], SWITCH, runs=2, seed=0, duration=duration, lag=lag)
    assert table.caption() == f"2 arms, 2 runs of 400 rounds {words}, seed 0"


@pytest.mark.parametrize(
    ("policy", "timing", "error", "message"),
    [
        (cb.UCB(2, half_life=DAY), {}, ValueError, "with a half_life, give duration"),
        (cb.UCB(2), {"lag": HOUR}, ValueError, "with a lag, give duration"),
        (cb.Hedge(2), {"duration": DAY, "lag": HOUR}, TypeError, "Hedge cannot revise"),
        (cb.UCB(2, reward_range=(1, 5)), {"duration": DAY, "lag": 1}, ValueError, "records a 0"),
        (cb.UCB(2), {"duration": 0}, ValueError, "duration"),
        (cb.UCB(2), {"duration": "8w"}, TypeError, "duration must be a timedelta"),
        (cb.UCB(2), {"duration": DAY, "lag": -1}, ValueError, "lag"),
    ],
)
def test_refusals(policy, timing, error, message):
    with pytest.raises(error, match=message):
        cb.simulate(policy, SWITCH, **timing)
