"""The run loop: select, draw a reward, keep score, learn."""

cimport cython
from libc.string cimport memcpy

from cbandit.core.driver cimport select_arm
from cbandit.core.feedback cimport (
    check_reward,
    latest_propensity,
    learn_every_arm,
    learn_reward,
)
from cbandit.core.learner cimport EVERY_ARM
from cbandit.core.memory cimport free_block, resize_block
from cbandit.core.peak cimport peak_changed, peak_free, peak_start, peak_value

cdef enum:
    MAX_MAIL = 300_000_000  # numbers held for rewards that are on their way


cdef Run make_run(Learner policy, int64_t horizon, int64_t delay, int64_t batch_size):
    cdef Run run = Run.__new__(Run)
    cdef Py_ssize_t n_arms = policy.stats.n_arms
    run.policy, run.delay, run.batch_size = policy, delay, batch_size
    # A letter holds a round's (arm, reward, propensity), or every arm's reward.
    run.mail_width = n_arms if policy.traits.evidence == EVERY_ARM else 3
    run.mail_rounds = delay + batch_size if delay + batch_size <= horizon else 1
    if <double>run.mail_rounds * run.mail_width > MAX_MAIL:
        raise ValueError(
            f"delay + batch_size can be at most {MAX_MAIL // run.mail_width:,} for this policy"
        )
    resize_block(&run.arms, n_arms * sizeof(ArmRecord))
    resize_block(&run.row, n_arms * sizeof(double))
    resize_block(&run.mail, run.mail_rounds * run.mail_width * sizeof(double))
    return run


cdef inline double draw_reward(Run run, Py_ssize_t arm, Rng* luck) except? -1e308 nogil:
    cdef double reward = run.environment.reward(run.arms[arm].slot, run.t, luck)
    check_reward(run.policy, reward, -1)
    return reward


cdef inline void keep_score(Run run, Py_ssize_t arm, double reward) noexcept nogil:
    cdef ArmRecord* record = run.arms + arm
    run.greedy_rounds += run.policy.stats.mean[arm] >= peak_value(&run.best_mean)
    run.regret += record.gap
    run.received += reward
    record.earned += reward
    record.pulls += 1
    run.t += 1


cdef inline int teach(Run run, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
    learn_reward(run.policy, arm, reward, propensity)
    peak_changed(&run.best_mean, arm)
    return 0


cdef inline int plain_round(Run run) except -1 nogil:
    cdef Py_ssize_t arm = select_arm(run.policy)
    cdef double reward = draw_reward(run, arm, &run.luck)
    keep_score(run, arm, reward)
    return teach(run, arm, reward, latest_propensity(run.policy))


cdef double draw_row(Run run, Py_ssize_t played) except? -1e308 nogil:
    """Every arm's reward. Unless luck is shared, the environment cannot tell which is played."""
    cdef Py_ssize_t arm
    cdef bint aside
    for arm in range(run.policy.stats.n_arms):
        aside = run.shares_luck and arm != played
        run.row[arm] = draw_reward(run, arm, &run.side_luck if aside else &run.luck)
        if arm != played:
            run.arms[arm].earned += run.row[arm]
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
    if learns_all:
        memcpy(news, run.row, n_arms * sizeof(double))
    else:
        news[0], news[1], news[2] = arm, reward, latest_propensity(run.policy)
    keep_score(run, arm, reward)
    if run.tells_environment:
        run.environment.observe(run.arms[arm].slot, reward)

    if run.t - run.delivered < run.delay + run.batch_size:
        return 0
    for _ in range(run.batch_size):
        news, scale = letter(run, run.delivered), run.policy.stats.scale
        if learns_all:
            learn_every_arm(run.policy, news)
        else:
            teach(run, <Py_ssize_t>news[0], news[1], news[2])
        if learns_all or run.policy.stats.scale < scale:  # any mean may have changed
            peak_start(&run.best_mean, run.policy.stats.mean, n_arms)
        run.delivered += 1
    return 0


@cython.final
cdef class Run:
    def __dealloc__(self):
        free_block(self.arms)
        free_block(self.row)
        free_block(self.mail)
        peak_free(&self.best_mean)

    cdef int play(self, int64_t until) except -1 nogil:
        if self.plain:
            while self.t < until:
                plain_round(self)
        else:
            while self.t < until:
                full_round(self)
        return 0
