"""Rejection sampling: a policy plays on those rows of a log that it could have produced.

A round's selection stands until a row shows the same arm and survives a draw with probability
floor / propensity. Whichever arm was selected, every row is then accepted with probability `floor`,
so the logger's preferences cancel. Rejected rows never reach the policy.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.learning cimport check_reward, check_single_rewards, learn_reward
from cbandit.core.engine.pending cimport latest_propensity
from cbandit.core.engine.selecting cimport select_arm
from cbandit.core.inputs.arrays cimport contiguous, data_of, float_column
from cbandit.core.locking cimport lock_policy, unlock_policy
from cbandit.core.native.pacing cimport Pacer, pace, start_pacer
from cbandit.core.random.rng cimport Rng, rng_seed_stream, rng_uniform

import numpy as np


ctypedef struct Reader:
    const int32_t* positions
    const double* rewards
    const double* propensities
    double floor
    Rng rng
    Py_ssize_t wanted  # the selection that awaits a row, or -1
    int64_t* accepted
    Py_ssize_t n_accepted


cdef int play(Learner policy, Reader* log, Py_ssize_t rows) except -1 nogil:
    cdef Py_ssize_t row
    cdef double propensity
    cdef Pacer pacer = start_pacer(policy.stats.n_arms)
    for row in range(rows):
        if log.wanted < 0:
            pace(&pacer)
            log.wanted = select_arm(policy)
        if log.positions[row] != log.wanted:
            continue
        propensity = log.propensities[row]
        if propensity > log.floor and rng_uniform(&log.rng) * propensity >= log.floor:
            continue
        check_reward(policy, log.rewards[row], row)
        # It learns with its own probability of the choice: the logger's has been cancelled.
        learn_reward(policy, log.wanted, log.rewards[row], latest_propensity(policy))
        log.accepted[log.n_accepted] = row
        log.n_accepted += 1
        log.wanted = -1
    return 0


def play_log(
    Learner policy not None, positions, rewards, propensities, double floor, uint64_t seed
):
    """Teach `policy` from the log. Return the rows accepted, and the arm left waiting or -1."""
    rewards = float_column("rewards", rewards)
    cdef Py_ssize_t rows = len(rewards)
    positions = contiguous(positions, np.int32).reshape(rows)
    propensities = float_column("propensities", propensities, rows)
    accepted = np.empty(rows, np.int64)

    cdef Reader log
    log.positions = <int32_t*>data_of(positions)
    log.rewards = <double*>data_of(rewards)
    log.propensities = <double*>data_of(propensities)
    log.accepted = <int64_t*>data_of(accepted)
    log.floor, log.wanted, log.n_accepted = floor, -1, 0
    lock_policy(policy)
    try:
        check_single_rewards(policy)
        rng_seed_stream(&policy.rng, seed, 0)  # as in a simulation's first run
        rng_seed_stream(&log.rng, seed, 1)
        with nogil:
            play(policy, &log, rows)
    finally:
        unlock_policy(policy)
    return accepted[: log.n_accepted].copy(), log.wanted
