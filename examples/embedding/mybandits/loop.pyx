"""A policy inside a loop of your own, without the GIL."""

from libc.stdint cimport int64_t, uint64_t

from cbandit cimport (
    Environment,
    Policy,
    Rng,
    draw_reward,
    lock_policy,
    rng_seed,
    select,
    unlock_policy,
    update,
)


def play(Policy policy not None, Environment world not None, int64_t rounds, uint64_t seed):
    """The total reward of these rounds. The policy keeps what it learns."""
    cdef Py_ssize_t arm
    cdef int64_t t
    cdef double reward, total = 0.0
    cdef Rng luck
    rng_seed(&luck, seed)

    lock_policy(policy)
    try:
        if world.n_arms != policy.stats.n_arms:
            raise ValueError("the policy and the environment must have as many arms")
        with nogil:
            for t in range(rounds):
                arm = select(policy)
                reward = draw_reward(world, arm, t, &luck)
                update(policy, arm, reward)
                total += reward
    finally:
        unlock_policy(policy)
    return total
