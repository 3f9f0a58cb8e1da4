# Rewards for arms that a shared policy does not know, but that another worker may just have added.

from cbandit.core.engine.contract cimport Learner

cdef enum:
    UNKNOWN = -3  # In place of a position.


# Labels.look_up, but a shared policy that has room to hold a reward gives UNKNOWN for a stranger.
cdef Py_ssize_t look_up_shared(Learner policy, object label) except -2
cdef list strangers_among(Learner policy, object labels)  # The rows of those that were never arms.
# Each row is (label, reward, propensity, the reward that it revises, time, coded context). NaN
# stands for no number, and None for no context.
cdef int hold(Learner policy, list rows) except -1
cdef int check_room(Learner policy, Py_ssize_t rows, object error) except -1
cdef list settle_held(Learner policy)  # Returns the labels of the rewards that it gave up on.
