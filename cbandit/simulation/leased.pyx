"""The rounds of a lease on Bernoulli arms.

They are the same as any others, but work on local copies, which the compiler keeps in registers.
"""

from libc.math cimport INFINITY

from cbandit.core.intrinsics cimport unlikely
from cbandit.core.lease cimport Lease, has_luck, lease_holds
from cbandit.core.peak cimport peak_changed, peak_value
from cbandit.core.rng cimport Rng
from cbandit.core.stats cimport ArmStats, stats_count
from cbandit.environments.environment cimport flip
from cbandit.simulation.run cimport keep_score


cdef bint play_out_lease(
    Run run, Py_ssize_t arm, int64_t until, double* uncovered
) noexcept nogil:
    cdef ArmStats* original = &run.policy.stats
    cdef Lease lease = run.policy.driver.lease
    cdef Rng luck = run.luck, rng = run.policy.rng
    cdef double count = original.count[arm], total = original.total[arm], mean = original.mean[arm]
    cdef double reward, chance = run.arms[arm].mean, earned = 0.0
    cdef double rival = peak_value(&run.best_mean), least = -INFINITY
    cdef int64_t played = 0, greedy = 0, allowed = until - run.t
    cdef ArmStats stats
    stats.count, stats.total, stats.mean = &count, &total, &mean
    stats.weight, stats.rounds = original.weight, original.rounds
    if arm == run.best_mean.top:  # stop if it may have ceased to be
        rival = least = run.best_mean.ceiling
    while True:
        reward = flip(&luck, chance)
        if unlikely(reward < lease.least_reward):
            break
        greedy += mean >= rival
        stats_count(&stats, 0, reward, 1.0)
        earned += reward
        played += 1
        if not (
            lease_holds(&lease, count, mean) and mean >= least and played < allowed
            and has_luck(&lease, &rng)
        ):
            break
    run.luck, run.policy.rng = luck, rng
    original.count[arm], original.total[arm], original.mean[arm] = count, total, mean
    original.weight, original.rounds = stats.weight, stats.rounds
    original.highest = max(original.highest, min(earned, 1.0) if played else -INFINITY)
    keep_score(run, arm, played, greedy, earned)
    peak_changed(&run.best_mean, arm)
    uncovered[0] = reward
    return reward >= lease.least_reward
