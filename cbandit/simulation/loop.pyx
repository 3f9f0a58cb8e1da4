"""The run loop: select, draw a reward, keep score, learn. It uses the driver of live calls."""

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
from cbandit.core.intrinsics cimport likely
from cbandit.core.learner cimport EVERY_ARM, Learner
from cbandit.core.peak cimport peak_changed, peak_start, peak_value
from cbandit.core.rng cimport Rng
from cbandit.environments.environment cimport flip
from cbandit.simulation.leased cimport play_out_lease
from cbandit.simulation.run cimport ArmScore, Run, keep_score


cdef inline int pay(Run run, Py_ssize_t arm, Rng* luck, double* reward) except -1 nogil:
    if likely(run.flips):
        reward[0] = flip(luck, run.arms[arm].mean)
        return 0
    reward[0] = run.environment.reward(run.arms[arm].slot, run.t, luck)
    return check_reward(run.policy, reward[0], -1)


cdef inline bint is_greedy(Run run, Py_ssize_t arm) noexcept nogil:
    return run.best_mean.values[arm] >= peak_value(&run.best_mean)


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


cdef inline int play_until_plain(Run run, int64_t until) except -1 nogil:
    """Once rounds need nothing but the rule, that holds for good."""
    while run.t < until and not (
        run.plain and rule_decides(run.policy) and run.policy.stats.n_pending == 0
    ):
        full_round(run)
    run.policy.driver.selections += until - run.t
    return 0


cdef int play(Run first, Run second, int64_t until) except -1 nogil:
    cdef void* run = <void*>first
    cdef void* other = <void*>second
    play_until_plain(first, until)
    if second is not first:
        play_until_plain(second, until)
    while True:
        if likely((<Run>run).t < until):
            play_in_turn(<Run>run, (<Run>run).policy, until)
        elif (<Run>other).t == until:
            return 0
        run, other = other, run
