"""The run loop: select, draw a reward, keep score, learn. It uses the driver of live calls."""

from libc.string cimport memcpy

from cbandit.core.driver cimport pick_by_rule, rule_decides, select_arm
from cbandit.core.feedback cimport (
    check_reward,
    latest_propensity,
    learn_every_arm,
    learn_in_turn,
    learn_reward,
)
from cbandit.core.learner cimport EVERY_ARM, Lease, lease_holds, spend_lease
from cbandit.core.peak cimport peak_changed, peak_start, peak_value
from cbandit.core.rng cimport Rng
from cbandit.core.stats cimport ArmStats, stats_add
from cbandit.environments.stochastic cimport flip
from cbandit.simulation.run cimport ArmScore, Run


cdef inline double draw_reward(Run run, Py_ssize_t arm, Rng* luck) except? -1e308 nogil:
    if run.flips:
        return flip(luck, run.arms[arm].mean)
    cdef double reward = run.environment.reward(run.arms[arm].slot, run.t, luck)
    check_reward(run.policy, reward, -1)
    return reward


cdef inline void keep_score(Run run, Py_ssize_t arm, double reward) noexcept nogil:
    cdef ArmScore* score = run.arms + arm
    run.greedy_rounds += run.policy.stats.mean[arm] >= peak_value(&run.best_mean)
    run.regret += score.gap
    run.received += reward
    score.earned += reward
    score.pulls += 1
    run.t += 1


cdef inline Py_ssize_t round_in_turn(Run run) except -1 nogil:
    """A pick and its reward, with nothing in between. Returns the arm."""
    cdef Py_ssize_t arm = pick_by_rule(run.policy)
    cdef double reward = draw_reward(run, arm, &run.luck)
    keep_score(run, arm, reward)
    learn_in_turn(run.policy, arm, reward, latest_propensity(run.policy))
    peak_changed(&run.best_mean, arm)
    return arm


cdef inline void play_out_lease(Run run, Py_ssize_t arm, int64_t until) noexcept nogil:
    """The rounds of a lease on the arm with the best mean. They are the same as any others, but
    work on local copies, which the compiler keeps in registers."""
    cdef ArmStats* original = &run.policy.stats
    cdef ArmScore* score = run.arms + arm
    cdef Lease lease = run.policy.driver.lease
    cdef Rng luck = run.luck
    cdef double count = original.count[arm], total = original.total[arm], mean = original.mean[arm]
    cdef double reward, earned = 0.0, rival = run.best_mean.ceiling
    cdef Py_ssize_t allowed = <Py_ssize_t>min(lease.rounds, until - run.t), played
    cdef ArmStats stats
    stats.count, stats.total, stats.mean, stats.spread = &count, &total, &mean, NULL
    stats.low, stats.per_unit, stats.scale = original.low, original.per_unit, 1.0
    stats.weight, stats.rounds = original.weight, original.rounds
    stats.lowest = stats.highest = 0.0
    lease.rounds = allowed
    while lease_holds(&lease, &stats, mean) and mean >= rival:
        reward = flip(&luck, score.mean)
        stats_add(&stats, 0, reward)
        spend_lease(&lease)
        earned += reward
    played = allowed - lease.rounds
    lease.rounds = run.policy.driver.lease.rounds - played
    run.policy.driver.lease, run.luck = lease, luck
    original.count[arm], original.total[arm], original.mean[arm] = count, total, mean
    original.weight, original.rounds = stats.weight, stats.rounds
    peak_changed(&run.best_mean, arm)
    run.greedy_rounds += played
    run.regret += played * score.gap
    run.received += earned
    score.earned += earned
    score.pulls += played
    run.t += played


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
            row[arm] = draw_reward(run, arm, &run.side_luck)
            arms[arm].earned += row[arm]
    run.arms[played].earned = earned
    if run.shares_luck:
        run.row[played] = draw_reward(run, played, &run.luck)
    return run.row[played]


cdef inline double* letter(Run run, int64_t t) noexcept nogil:
    return run.mail + run.mail_width * (t % run.mail_rounds if run.mail_rounds > 1 else 0)


cdef int full_round(Run run) except -1 nogil:
    """The reward of round t is due after round t + delay, and comes when a batch is due."""
    cdef Py_ssize_t arm = select_arm(run.policy), n_arms = run.policy.stats.n_arms
    cdef bint learns_all = run.policy.traits.evidence == EVERY_ARM
    cdef double scale, reward
    reward = draw_row(run, arm) if run.sees_all else draw_reward(run, arm, &run.luck)
    cdef double* news = letter(run, run.t)
    if not learns_all:
        news[0], news[1], news[2] = arm, reward, latest_propensity(run.policy)
    elif run.mail_rounds > 1:
        memcpy(news, run.row, n_arms * sizeof(double))
    keep_score(run, arm, reward)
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
    cdef Py_ssize_t arm
    while not (run.plain and rule_decides(run.policy) and run.policy.stats.n_pending == 0):
        if run.t >= until:
            return 0
        full_round(run)
    run.policy.driver.selections += until - run.t  # once that holds, it holds for good
    while run.t < until:
        arm = round_in_turn(run)
        if run.policy.driver.lease.arm == run.best_mean.top and run.flips:
            play_out_lease(run, arm, until)
    return 0
