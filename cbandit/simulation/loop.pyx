"""The run loop: select, draw a reward, keep score, learn. It uses the driver of live calls."""

from libc.string cimport memcpy

from cbandit.core.engine.contract cimport EVERY_ARM, Learner
from cbandit.core.engine.learning cimport (
    check_reward,
    latest_propensity,
    learn_every_arm,
    learn_in_turn,
    learn_reward,
    review_lease,
)
from cbandit.core.engine.selecting cimport lease_decides, pick_by_rule, rule_decides, select_arm
from cbandit.core.native.intrinsics cimport likely
from cbandit.core.random.rng cimport Rng
from cbandit.core.structures.running_max cimport (
    running_max_changed,
    running_max_start,
    running_max_value,
)
from cbandit.environments.environment cimport flip
from cbandit.simulation.leased cimport play_out_lease
from cbandit.simulation.run cimport ArmScore, Run, keep_score


cdef inline int pay(Run run, Py_ssize_t arm, Rng* reward_rng, double* reward) except -1 nogil:
    if likely(run.flips):
        reward[0] = flip(reward_rng, run.arms[arm].mean)
        return 0
    reward[0] = run.environment.reward(run.arms[arm].slot, run.t, reward_rng)
    return check_reward(run.policy, reward[0], -1)


cdef inline bint is_greedy(Run run, Py_ssize_t arm) noexcept nogil:
    return run.best_mean.values[arm] >= running_max_value(&run.best_mean)


cdef inline int play_in_turn(Run run, Learner policy, int64_t until) except -1 nogil:
    """A pick and its reward, with nothing in between; or as many of them as a lease allows."""
    cdef Py_ssize_t arm = policy.driver.lease.arm if lease_decides(policy) else pick_by_rule(policy)
    cdef double reward = 0.0
    if policy.driver.lease.arm < 0 or not run.flips:
        pay(run, arm, &run.reward_rng, &reward)
    elif play_out_lease(run, arm, until, &reward):
        review_lease(policy, arm)
        return 0
    keep_score(run, arm, 1, is_greedy(run, arm), reward)
    learn_in_turn(policy, arm, reward, latest_propensity(policy))
    running_max_changed(&run.best_mean, arm)
    return 0


cdef double draw_row(Run run, Py_ssize_t played) except? -1e308 nogil:
    """Every arm's reward. Unless reward_rng is shared, the environment cannot tell which is played."""
    cdef ArmScore* arms = run.arms
    cdef double* row = run.row
    cdef double earned = arms[played].earned
    cdef Py_ssize_t arm, n_arms = run.policy.stats.n_arms
    cdef Rng reward_rng = run.row_rng  # a copy, which can stay in registers
    if run.flips:
        for arm in range(n_arms):
            row[arm] = flip(&reward_rng, arms[arm].mean)
            arms[arm].earned += row[arm]
        run.row_rng = reward_rng
    else:
        for arm in range(n_arms):
            pay(run, arm, &run.row_rng, row + arm)
            arms[arm].earned += row[arm]
    run.arms[played].earned = earned
    if run.keeps_reward_stream:
        pay(run, played, &run.reward_rng, row + played)
    return run.row[played]


cdef inline double* delayed_round(Run run, int64_t t) noexcept nogil:
    return run.delayed + run.delayed_width * (t % run.delayed_rounds if run.delayed_rounds > 1 else 0)


cdef int full_round(Run run) except -1 nogil:
    """The reward of round t is due after round t + delay, and comes when a batch is due."""
    cdef Py_ssize_t arm = select_arm(run.policy), n_arms = run.policy.stats.n_arms
    cdef bint learns_all = run.policy.traits.evidence == EVERY_ARM
    cdef double scale, reward = 0.0
    if run.sees_all:
        reward = draw_row(run, arm)
    else:
        pay(run, arm, &run.reward_rng, &reward)
    cdef double* outcome = delayed_round(run, run.t)
    if not learns_all:
        outcome[0], outcome[1], outcome[2] = arm, reward, latest_propensity(run.policy)
    elif run.delayed_rounds > 1:
        memcpy(outcome, run.row, n_arms * sizeof(double))
    keep_score(run, arm, 1, is_greedy(run, arm), reward)
    if run.tells_environment:
        run.environment.observe(run.arms[arm].slot, reward)

    if run.t - run.delivered < run.delay + run.batch_size:
        return 0
    for _ in range(run.batch_size):
        outcome, scale = delayed_round(run, run.delivered), run.policy.stats.scale
        if learns_all:
            learn_every_arm(run.policy, outcome if run.delayed_rounds > 1 else run.row)
        else:
            learn_reward(run.policy, <Py_ssize_t>outcome[0], outcome[1], outcome[2])
            running_max_changed(&run.best_mean, <Py_ssize_t>outcome[0])
        if learns_all or run.policy.stats.scale < scale:  # any mean may have changed
            running_max_start(&run.best_mean, run.policy.stats.mean, n_arms)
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
