"""The run loop: select, draw a reward, keep score, learn. It uses the engine of live calls."""

from libc.math cimport llround
from libc.string cimport memcpy

from cbandit.core.engine.contract cimport EVERY_ARM, Learner
from cbandit.core.engine.learning cimport (
    check_reward,
    learn_every_arm,
    learn_in_turn,
    learn_reward,
    learn_reward_at,
    revise_reward,
)
from cbandit.core.engine.pending cimport latest_propensity
from cbandit.core.engine.selecting cimport select_arm
from cbandit.core.engine.streak cimport is_leased, plays_in_turn, select_in_turn
from cbandit.core.native.intrinsics cimport likely, unlikely
from cbandit.core.random.rng cimport Rng
from cbandit.core.random.samplers cimport exponential
from cbandit.core.state.decay cimport is_timed
from cbandit.core.structures.running_max cimport running_max_value
from cbandit.environments.environment cimport flip
from cbandit.simulation.revisions cimport Revision, pop_revision, push_revision, revision_is_due
from cbandit.simulation.run cimport ArmScore, Run, keep_score, mean_changed
from cbandit.simulation.streaks cimport play_streak
from cbandit.simulation.visits cimport meet_visitor, recall_visitor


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
    cdef Py_ssize_t arm = select_in_turn(policy)
    cdef double reward = 0.0
    if not (is_leased(policy) and run.streaks):
        pay(run, arm, &run.reward_rng, &reward)
    elif play_streak(run, arm, until, &reward):
        return 0
    keep_score(run, arm, 1, is_greedy(run, arm), reward)
    learn_in_turn(policy, arm, reward, latest_propensity(policy))
    mean_changed(run, arm)
    return 0


cdef double draw_row(Run run, Py_ssize_t played) except? -1e308 nogil:
    """Draw every arm's reward from `row_rng`, so that no draw depends on the pick, and return the
    played arm's. With `keeps_reward_stream`, that one is drawn again from `reward_rng`."""
    cdef ArmScore* arms = run.arms
    cdef double* row = run.row
    cdef double earned = arms[played].earned
    cdef Py_ssize_t arm, n_arms = run.policy.stats.n_arms
    cdef Rng reward_rng = run.row_rng  # A copy can stay in registers.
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
    cdef int64_t place = t % run.delayed_rounds if run.delayed_rounds > 1 else 0
    return run.delayed + run.delayed_width * place


cdef int deliver(Run run, const double* outcome) except -1 nogil:
    """With a lag, the policy records a 0 now, and any other reward comes later as a revision."""
    cdef Py_ssize_t arm = <Py_ssize_t>outcome[0]
    cdef double due, reward = outcome[1], selected = run.delivered * run.tick
    if run.lag > 0 and reward != 0:
        due = selected + run.lag * exponential(&run.lag_rng)
        push_revision(&run.revisions, Revision(due, selected, reward, outcome[2], arm))
        reward = 0.0
    if is_timed(&run.policy.stats):
        learn_reward_at(run.policy, arm, reward, outcome[2], selected)
    else:
        learn_reward(run.policy, arm, reward, outcome[2])
    mean_changed(run, arm)
    return 0


cdef int revise_those_due(Run run) except -1 nogil:
    """Revisions make the policy's steps shorter, so its clock moves with every round."""
    cdef Revision late
    run.follow_time()
    while revision_is_due(&run.revisions, run.t * run.tick):
        late = pop_revision(&run.revisions)
        if unlikely(run.has_context) and not recall_visitor(run, llround(late.selected / run.tick)):
            break
        revise_reward(run.policy, late.arm, 0.0, late.reward, late.propensity, late.selected, False)
        mean_changed(run, late.arm)
    return 0


cdef int full_round(Run run) except -1 nogil:
    """The reward of round t is due after round t + delay, and comes when a batch is due."""
    if run.has_prelude:
        if run.lag > 0:
            revise_those_due(run)
        if unlikely(run.visitors is not None):
            meet_visitor(run)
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
        elif unlikely(run.has_context) and not recall_visitor(run, run.delivered):
            break
        else:
            deliver(run, outcome)
        if learns_all or run.policy.stats.scale < scale:  # any mean may have changed
            run.rank_means()
        run.delivered += 1
    return 0


cdef inline int play_until_plain(Run run, int64_t until) except -1 nogil:
    while run.t < until and not (run.plain and plays_in_turn(run.policy)):
        full_round(run)
    run.policy.stats.selections += until - run.t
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
