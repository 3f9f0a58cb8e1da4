"""Leased rounds on Bernoulli arms. Compiled apart from the run loop, they keep to registers."""

from libc.math cimport INFINITY

from cbandit.core.engine.streak cimport (
    Streak,
    begin_streak,
    end_streak,
    streak_goes_on,
    streak_takes,
)
from cbandit.core.random.rng cimport Rng
from cbandit.core.structures.running_max cimport running_max_value
from cbandit.environments.environment cimport flip
from cbandit.simulation.run cimport keep_score, mean_changed


cdef bint play_streak(Run run, Py_ssize_t arm, int64_t until, double* uncovered) noexcept nogil:
    cdef Streak streak = begin_streak(run.policy)
    cdef Rng reward_rng = run.reward_rng
    cdef double reward, chance = run.arms[arm].mean, earned = 0.0
    cdef double rival = running_max_value(&run.best_mean), least = -INFINITY
    cdef int64_t played = 0, greedy = 0, allowed = until - run.t
    cdef bint covered, is_best
    if arm == run.best_mean.top:  # Stop as soon as its mean may have ceased to be the best.
        rival = least = run.best_mean.ceiling
    while True:
        reward, is_best = flip(&reward_rng, chance), streak.mean >= rival
        covered = streak_takes(&streak, reward)
        if not covered:
            break
        greedy += is_best
        earned += reward
        played += 1
        if not (streak.mean >= least and played < allowed and streak_goes_on(&streak)):
            break
    end_streak(run.policy, &streak)
    run.reward_rng, uncovered[0] = reward_rng, reward
    keep_score(run, arm, played, greedy, earned)
    mean_changed(run, arm)
    return covered
