"""Two ways for a policy to play on a log: rejection sampling, and a queue of rows for each arm.

Rejection keeps the rows that the policy could have produced. A round's selection stands until a row
shows the same arm and survives a draw with probability floor / propensity. Whichever arm was
selected, every row is then accepted with probability `floor`, so the logger's preferences cancel.
Rejected rows never reach the policy.

A selection that depends on a context cannot wait for another visitor's row. So a contextual policy
selects afresh for each row that survives the draw, and the row is accepted if the arms match.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.learning cimport check_reward, check_single_rewards, learn_reward
from cbandit.core.engine.pending cimport answer_one, latest_propensity
from cbandit.core.engine.selecting cimport select_arm
from cbandit.core.inputs.arrays cimport contiguous, data_of, float_column
from cbandit.core.locking cimport writing
from cbandit.core.native.pacing cimport Pacer, pace, start_pacer
from cbandit.core.random.rng cimport Rng, rng_seed_stream, rng_uniform

import numpy as np


cdef inline bint survives(Rng* rng, double propensity, double floor) noexcept nogil:
    return propensity <= floor or rng_uniform(rng) * propensity < floor


cdef Pacer start(Learner policy, uint64_t seed) except *:
    check_single_rewards(policy)
    rng_seed_stream(&policy.rng, seed, 0)  # It draws as in a simulation's first run.
    return start_pacer(policy.round_cost())


def play_log(
    Learner policy not None, positions, rewards, propensities, double floor, uint64_t seed,
    contexts=None,
):
    """Teach `policy` from the log. Return the rows accepted, and the arm left waiting or -1.

    A contextual policy needs `contexts`, as coded rows.
    """
    rewards = float_column("rewards", rewards)
    cdef Py_ssize_t rows = len(rewards)
    positions = contiguous(positions, np.int32).reshape(rows)
    propensities = float_column("propensities", propensities, rows)
    accepted = np.empty(rows, np.int64)

    cdef const double* context = NULL
    cdef Py_ssize_t width = policy.traits.n_features
    if policy.traits.has_context:
        contexts = contiguous(contexts, np.float64).reshape(rows, width)
        context = <double*>data_of(contexts)

    cdef const int32_t* shown = <int32_t*>data_of(positions)
    cdef const double* reward = <double*>data_of(rewards)
    cdef const double* propensity = <double*>data_of(propensities)
    cdef int64_t* used = <int64_t*>data_of(accepted)
    cdef Py_ssize_t row, n_used = 0, wanted = -1  # `wanted` is the selection that awaits a row.
    cdef Pacer pacer
    cdef Rng rng
    with writing(policy):
        pacer = start(policy, seed)
        rng_seed_stream(&rng, seed, 1)
        with nogil:
            for row in range(rows):
                if context:
                    if not survives(&rng, propensity[row], floor):
                        continue
                    policy.see(context + row * width)
                if wanted < 0:
                    pace(&pacer)
                    wanted = select_arm(policy)
                if context:
                    if shown[row] != wanted:
                        answer_one(policy, wanted)  # No reward will come, so it must not wait.
                        wanted = -1
                        continue
                elif shown[row] != wanted or not survives(&rng, propensity[row], floor):
                    continue
                check_reward(policy, reward[row], row)
                # It learns with its own probability of the choice: the logger's has been cancelled.
                learn_reward(policy, wanted, reward[row], latest_propensity(policy))
                used[n_used] = row
                n_used += 1
                wanted = -1
    return accepted[:n_used].copy(), wanted


def play_queues(Learner policy not None, positions, rewards, uint64_t seed):
    """Give each selection the next row of its arm, until one has none (Mandel, Liu, Brunskill and
    Popovic, 2016). Return the rows used, in the order of the rounds, and that arm."""
    rewards = float_column("rewards", rewards)
    cdef Py_ssize_t row, arm = 0, n_used = 0, rows = len(rewards)
    positions = contiguous(positions, np.int32).reshape(rows)
    accepted, links = np.empty(rows, np.int64), np.empty(rows, np.int64)
    cdef const int32_t* shown = <int32_t*>data_of(positions)
    cdef const double* reward = <double*>data_of(rewards)
    cdef int64_t* used = <int64_t*>data_of(accepted)
    cdef int64_t* next_row = <int64_t*>data_of(links)  # Of the same arm, or -1.
    cdef int64_t* first_row
    cdef Pacer pacer
    with writing(policy):
        pacer, heads = start(policy, seed), np.full(policy.stats.n_arms, -1, np.int64)
        first_row = <int64_t*>data_of(heads)
        with nogil:
            for row in reversed(range(rows)):
                if 0 <= shown[row] < policy.stats.n_arms:
                    next_row[row], first_row[shown[row]] = first_row[shown[row]], row
            while True:
                arm = select_arm(policy)
                row = first_row[arm]
                if row < 0:
                    break
                pace(&pacer)
                check_reward(policy, reward[row], row)
                learn_reward(policy, arm, reward[row], latest_propensity(policy))
                first_row[arm], used[n_used] = next_row[row], row
                n_used += 1
    return accepted[:n_used].copy(), arm
