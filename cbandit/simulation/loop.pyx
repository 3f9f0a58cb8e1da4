"""The run loop: select, draw a reward, keep score, learn. It uses the driver of live calls."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from cbandit.core.driver cimport lease_decides, pick_by_rule, rule_decides, select_arm
from cbandit.core.feedback cimport (
    check_reward,
    latest_propensity,
    learn_every_arm,
    learn_in_turn,
    learn_reward,
    review_lease,
)
from cbandit.core.intrinsics cimport likely, unlikely
from cbandit.core.learner cimport EVERY_ARM, Learner
from cbandit.core.lease cimport Lease, has_luck, lease_holds
from cbandit.core.peak cimport peak_changed, peak_start, peak_value
from cbandit.core.rng cimport Rng
from cbandit.core.stats cimport ArmStats, stats_count
from cbandit.environments.environment cimport flip
from cbandit.simulation.run cimport ArmScore, Run


cdef inline int pay(Run run, Py_ssize_t arm, Rng* luck, double* reward) except -1 nogil:
    if likely(run.flips):
        reward[0] = flip(luck, run.arms[arm].mean)
        return 0
    reward[0] = run.environment.reward(run.arms[arm].slot, run.t, luck)
    return check_reward(run.policy, reward[0], -1)


cdef inline bint is_greedy(Run run, Py_ssize_t arm) noexcept nogil:
    return run.best_mean.values[arm] >= peak_value(&run.best_mean)


cdef inline void keep_score(
    Run run, Py_ssize_t arm, int64_t rounds, int64_t greedy_rounds, double reward
) noexcept nogil:
    cdef ArmScore* score = run.arms + arm
    run.greedy_rounds += greedy_rounds
    run.regret += rounds * score.gap
    run.received += reward
    score.earned += reward
    score.pulls += rounds
    run.t += rounds


cdef inline int play_in_turn(Run run, Learner policy, int64_t until) except -1 nogil:
    """A pick and its reward, with nothing in between; or as many of them as a lease allows."""
    cdef Py_ssize_t arm = policy.driver.lease.arm if lease_decides(policy) else pick_by_rule(policy)
    cdef double reward = 0.0
    if policy.driver.lease.arm < 0 or not run.flips:
        pay(run, arm, &run.luck, &reward)
    elif play_out_lease(run, arm, until, &reward):
        review_lease(policy, arm)
        return 0
    keep_score(run, arm, 1, is_greedy(run, arm), reward)
    learn_in_turn(policy, arm, reward, latest_propensity(policy))
    peak_changed(&run.best_mean, arm)
    return 0


cdef inline bint play_out_lease(
    Run run, Py_ssize_t arm, int64_t until, double* uncovered
) noexcept nogil:
    """These rounds are the same as any others, but work on local copies, which the compiler keeps
    in registers. They stop early if the arm may have ceased to have the best mean.

    Returns False if they end on a reward that the lease does not cover, and which is left to do.
    """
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
    if arm == run.best_mean.top:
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
    keep_score(run, arm, played, greedy, earned)
    peak_changed(&run.best_mean, arm)
    uncovered[0] = reward
    return reward >= lease.least_reward


cdef double draw_row(Run run, Py_ssize_t played) except? -1e308 nogil:
    """Every arm's reward. Unless luck is shared, the environment cannot tell which is played."""
    cdef ArmScore* arms = run.arms
    cdef double* row = run.row
    cdef double earned = arms[played].earned
    cdef Py_ssize_t arm, n_arms = run.policy.stats.n_arms
    cdef Rng luck = run.side_luck  # a copy, which can stay in registers
    if run.flips:
        for arm in range(n_arms):
            row[arm] = flip(&luck, arms[arm].mean)
            arms[arm].earned += row[arm]
        run.side_luck = luck
    else:
        for arm in range(n_arms):
            pay(run, arm, &run.side_luck, row + arm)
            arms[arm].earned += row[arm]
    run.arms[played].earned = earned
    if run.shares_luck:
        pay(run, played, &run.luck, row + played)
    return run.row[played]


cdef inline double* letter(Run run, int64_t t) noexcept nogil:
    return run.mail + run.mail_width * (t % run.mail_rounds if run.mail_rounds > 1 else 0)


cdef int full_round(Run run) except -1 nogil:
    """The reward of round t is due after round t + delay, and comes when a batch is due."""
    cdef Py_ssize_t arm = select_arm(run.policy), n_arms = run.policy.stats.n_arms
    cdef bint learns_all = run.policy.traits.evidence == EVERY_ARM
    cdef double scale, reward = 0.0
    if run.sees_all:
        reward = draw_row(run, arm)
    else:
        pay(run, arm, &run.luck, &reward)
    cdef double* news = letter(run, run.t)
    if not learns_all:
        news[0], news[1], news[2] = arm, reward, latest_propensity(run.policy)
    elif run.mail_rounds > 1:
        memcpy(news, run.row, n_arms * sizeof(double))
    keep_score(run, arm, 1, is_greedy(run, arm), reward)
    if run.tells_environment:
        run.environment.observe(run.arms[arm].slot, reward)

    if run.t - run.delivered < run.delay + run.batch_size:
        return 0
    for _ in range(run.batch_size):
        news, scale = letter(run, run.delivered), run.policy.stats.scale
        if learns_all:
            learn_every_arm(run.policy, news if run.mail_rounds > 1 else run.row)
        else:
            learn_reward(run.policy, <Py_ssize_t>news[0], news[1], news[2])
            peak_changed(&run.best_mean, <Py_ssize_t>news[0])
        if learns_all or run.policy.stats.scale < scale:  # any mean may have changed
            peak_start(&run.best_mean, run.policy.stats.mean, n_arms)
        run.delivered += 1
    return 0


cdef int play(Run run, int64_t until) except -1 nogil:
    while not (run.plain and rule_decides(run.policy) and run.policy.stats.n_pending == 0):
        if run.t >= until:
            return 0
        full_round(run)
    run.policy.driver.selections += until - run.t  # once that holds, it holds for good
    while run.t < until:
        play_in_turn(run, run.policy, until)
    return 0
