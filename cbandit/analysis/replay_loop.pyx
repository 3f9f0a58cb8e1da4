"""Rejection sampling: a policy plays on those rows of a log that it could have produced.

A round's selection stands until a row shows the same arm and survives a draw with probability
floor / propensity. Whichever arm was selected, every row is then accepted with probability `floor`,
so the logger's preferences cancel. Rejected rows never reach the policy.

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
        check_single_rewards(policy)
        rng_seed_stream(&policy.rng, seed, 0)  # It draws as in a simulation's first run.
        rng_seed_stream(&rng, seed, 1)
        pacer = start_pacer(policy.stats.n_arms)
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
