# One simulated run at a time, through the same driver that serves live calls.

from libc.stdint cimport int64_t

from cbandit.core.learner cimport Learner
from cbandit.core.peak cimport Peak
from cbandit.core.rng cimport Rng
from cbandit.environments.environment cimport Environment


ctypedef struct ArmRecord:  # in the policy's order of arms
    Py_ssize_t slot  # the environment's position for the same arm
    double gap  # the best mean less this arm's
    double earned  # its rewards so far; in hindsight, also those it would have given
    int64_t pulls


cdef class Run:
    cdef Learner policy
    cdef Environment environment
    cdef Rng luck, side_luck  # for the played arm, and for the others
    cdef int64_t t
    cdef ArmRecord* arms
    cdef double regret, received
    cdef int64_t greedy_rounds
    cdef Peak best_mean

    cdef bint sees_all  # every arm's reward is drawn in every round
    cdef bint shares_luck  # ... the played arm's from the stream that other policies use
    cdef bint tells_environment
    cdef bint plain  # none of those, no late rewards and no discount
    cdef double* row  # this round's rewards, if it sees all

    cdef int64_t delay, batch_size, delivered
    cdef double* mail  # a ring of the rounds whose rewards are on their way
    cdef Py_ssize_t mail_rounds, mail_width

    cdef int play(self, int64_t until) except -1 nogil

cdef Run make_run(Learner policy, int64_t horizon, int64_t delay, int64_t batch_size)
