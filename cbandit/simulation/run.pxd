# The state and the score of one simulated run. loop.pyx plays its rounds.

from libc.stdint cimport int64_t, uint64_t

from cbandit.core.engine.contract cimport Learner
from cbandit.core.random.rng cimport Rng
from cbandit.core.structures.running_max cimport RunningMax, running_max_changed
from cbandit.environments.environment cimport Environment
from cbandit.environments.visitors cimport Visitors
from cbandit.simulation.revisions cimport Revisions


ctypedef struct ArmScore:  # in the policy's order of arms
    Py_ssize_t slot  # the environment's position for the same arm
    double value  # what a reward of 1 is worth
    double mean, gap  # the gap is the best worth of a mean, less this arm's
    double earned  # its rewards so far; in hindsight, also those it would have given
    int64_t pulls


cdef class Run:
    cdef char[64] margin  # Padding, so that two threads' runs share no cache line.
    cdef Learner policy
    cdef Environment environment
    cdef Rng reward_rng, row_rng  # for the played arm, and for whole rows
    cdef int64_t t
    cdef ArmScore* arms
    cdef double regret, received
    cdef int64_t greedy_rounds
    cdef RunningMax best_mean
    cdef double* worth  # each arm's sample mean times its value; NULL if all values are 1
    cdef int64_t* earlier_pulls  # at the start of this phase
    cdef int64_t least_pulls
    cdef Py_ssize_t least_pulled

    cdef bint sees_all  # every arm's reward is drawn in every round
    cdef bint keeps_reward_stream  # the played arm's reward comes from `reward_rng` even so
    cdef bint tells_environment
    cdef bint flips  # the environment is Bernoulli, and the policy accepts its rewards
    cdef bint streaks  # it flips, and the arms have no values
    cdef bint plain  # only the played arm's reward is drawn, and it is learned at once
    cdef double* row  # this round's rewards, if it sees all

    cdef int64_t delay, batch_size, delivered
    cdef double* delayed  # a ring of the rounds whose rewards are on their way
    cdef Py_ssize_t delayed_rounds, delayed_width

    cdef double tick  # The seconds that a round takes, or 0 if time stands still.
    cdef double lag  # The mean seconds until a recorded 0 is revised, or 0 for no revisions.
    cdef Rng lag_rng
    cdef Revisions revisions

    cdef bint has_prelude  # Revisions or a visitor come before each selection.
    cdef bint has_context  # The policy reads the visitors' contexts.
    cdef Visitors visitors  # The environment again if it has contexts, and otherwise None.
    cdef uint64_t visitor_key
    cdef int64_t shown_round  # The round whose context the policy last saw.
    cdef double best_expected, best_received  # By the best arm for each visitor so far.
    cdef int64_t* stopped  # It is set when the simulation is given up.

    cdef int start(self, Learner template, uint64_t seed, int64_t number) except -1 nogil
    cdef int enter_phase(self, Environment environment, bint hindsight_known) except -1
    cdef int leave_phase(self, int64_t length) except -1 nogil
    cdef int rank_means(self) except -1 nogil  # after any of them may have changed
    cdef int64_t follow_time(self) except -1 nogil  # Returns the round of the policy's next step.
    cdef double best_total(self) noexcept nogil
    cdef int64_t min_pulls(self) noexcept nogil

cdef Run make_run(
    Learner policy, const Py_ssize_t* slots, const double* values, int64_t horizon, int64_t delay,
    int64_t batch_size, double duration, double lag,
)


cdef inline void keep_score(
    Run run, Py_ssize_t arm, int64_t rounds, int64_t greedy_rounds, double reward
) noexcept nogil:
    cdef ArmScore* score = run.arms + arm
    run.greedy_rounds += greedy_rounds
    run.regret += rounds * score.gap
    run.received += reward * score.value
    score.earned += reward
    score.pulls += rounds
    run.t += rounds


cdef inline void mean_changed(Run run, Py_ssize_t arm) noexcept nogil:
    if run.worth:
        run.worth[arm] = run.policy.stats.mean[arm] * run.arms[arm].value
    running_max_changed(&run.best_mean, arm)
