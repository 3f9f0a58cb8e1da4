"""The rounds of a lease on Bernoulli arms.

They are the same as any others, but work on local copies, which the compiler keeps in registers.
"""

from libc.math cimport INFINITY

from cbandit.core.engine.lease cimport Lease, draws_within_lease, lease_holds
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.random.rng cimport Rng
from cbandit.core.state.stats cimport ArmStats, stats_count
from cbandit.core.structures.running_max cimport running_max_changed, running_max_value
from cbandit.environments.environment cimport flip
from cbandit.simulation.run cimport keep_score


cdef bint play_out_lease(
    Run run, Py_ssize_t arm, int64_t until, double* uncovered
) noexcept nogil:
    cdef ArmStats* original = &run.policy.stats
    cdef Lease lease = run.policy.driver.lease
    cdef Rng reward_rng = run.reward_rng, rng = run.policy.rng
    cdef double count = original.count[arm], total = original.total[arm], mean = original.mean[arm]
    cdef double reward, chance = run.arms[arm].mean, earned = 0.0
    cdef double rival = running_max_value(&run.best_mean), least = -INFINITY
    cdef int64_t played = 0, greedy = 0, allowed = until - run.t
    cdef ArmStats stats
    stats.count, stats.total, stats.mean = &count, &total, &mean
    stats.weight, stats.rounds = original.weight, original.rounds
    if arm == run.best_mean.top:  # stop if it may have ceased to be
        rival = least = run.best_mean.ceiling
    while True:
        reward = flip(&reward_rng, chance)
        if unlikely(reward < lease.least_reward):
            break
        greedy += mean >= rival
        stats_count(&stats, 0, reward, 1.0)
        earned += reward
        played += 1
        if not (
            lease_holds(&lease, count, mean) and mean >= least and played < allowed
            and draws_within_lease(&lease, &rng)
        ):
            break
    run.reward_rng, run.policy.rng = reward_rng, rng
    original.count[arm], original.total[arm], original.mean[arm] = count, total, mean
    original.weight, original.rounds = stats.weight, stats.rounds
    original.highest = max(original.highest, min(earned, 1.0) if played else -INFINITY)
    keep_score(run, arm, played, greedy, earned)
    running_max_changed(&run.best_mean, arm)
    uncovered[0] = reward
    return reward >= lease.least_reward
