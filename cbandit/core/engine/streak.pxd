# For a loop that knows each reward at once, as the simulator does. It plays a streak of leased
# rounds on a copy of the few numbers that they change, which the compiler keeps in registers. The
# rewards of a streak are 0 or 1.

from cbandit.core.engine.caches cimport end_lease
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.engine.lateness cimport withholds
from cbandit.core.engine.lease cimport Lease, draws_within_lease, lease_holds
from cbandit.core.engine.selecting cimport lease_decides, pick_by_rule, rule_decides
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.random.rng cimport Rng
from cbandit.core.state.accumulate cimport stats_add_spread
from cbandit.core.state.decay cimport is_discounted
from cbandit.core.state.spread cimport spread_of
from cbandit.core.state.stats cimport ArmStats


ctypedef struct Streak:
    Lease lease
    Rng rng
    double count, total, mean  # Of the leased arm.
    double weight, rounds, highest


cdef inline bint plays_in_turn(Learner policy) noexcept nogil:
    """Whether select_in_turn and learn_in_turn are all that a round needs, now and from now on.
    The caller then adds to stats.selections itself."""
    cdef bint is_plain = not (is_discounted(&policy.stats) or withholds(policy))
    return rule_decides(policy) and policy.stats.n_pending == 0 and is_plain


cdef inline Py_ssize_t select_in_turn(Learner policy) except -1 nogil:
    return engine_of(policy).lease.arm if lease_decides(policy) else pick_by_rule(policy)


cdef inline bint is_leased(Learner policy) noexcept nogil:
    return engine_of(policy).lease.arm >= 0


cdef inline Streak begin_streak(Learner policy) noexcept nogil:
    """Call after a pick of the leased arm."""
    cdef const ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm = engine_of(policy).lease.arm
    cdef Streak streak
    streak.lease, streak.rng = engine_of(policy).lease, policy.rng
    streak.count, streak.total, streak.mean = stats.count[arm], stats.total[arm], stats.mean[arm]
    streak.weight, streak.rounds, streak.highest = stats.weight, stats.rounds, stats.highest
    return streak


cdef inline bint streak_takes(Streak* streak, double reward) noexcept nogil:
    """Learn the reward, if the lease covers it."""
    if unlikely(reward < streak.lease.least_reward):
        return False
    streak.count += 1.0
    streak.total += reward
    streak.mean = streak.total / streak.count
    streak.weight += 1.0
    streak.rounds += 1.0
    streak.highest = max(streak.highest, reward)
    return True


cdef inline bint streak_goes_on(Streak* streak) noexcept nogil:
    """Whether the lease picks its arm again. If so, the random word for that has been drawn."""
    return (
        lease_holds(&streak.lease, streak.count, streak.mean)
        and draws_within_lease(&streak.lease, &streak.rng)
    )


cdef inline void end_streak(Learner policy, const Streak* streak) noexcept nogil:
    cdef ArmStats* stats = &policy.stats
    cdef Py_ssize_t arm = streak.lease.arm
    cdef double count = streak.count - stats.count[arm], total = streak.total - stats.total[arm]
    stats.highest = streak.highest
    if stats.spread != NULL and count > 0:
        stats_add_spread(stats, arm, count, total / count, max(spread_of(count, total, total), 0.0))
    stats.count[arm], stats.total[arm], stats.mean[arm] = streak.count, streak.total, streak.mean
    stats.weight, stats.rounds = streak.weight, streak.rounds
    policy.rng = streak.rng
    if not lease_holds(&streak.lease, streak.count, streak.mean):
        end_lease(policy)
