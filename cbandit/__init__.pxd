# What other Cython code may cimport: see docs/extending.md. The .pxd files below hold more, but
# only the names listed here are public. Arms are positions, from 0 to policy.stats.n_arms - 1.
#
# Who locks: you do, between lock_policy and unlock_policy. Hooks are called with the lock held.
# Who checks: the updates of one arm check their arguments, and contexts are always checked.
# Nothing else is.

cimport cbandit.core.abi  # first, so that a stale module is told to rebuild before all else

# Calls on any policy, of which only the two that lock need the GIL; and samplers.
from cbandit.core.embedding cimport (
    choose,
    choose_for,
    elapsed,
    lock_policy,
    rng_beta,
    rng_binomial,
    rng_exponential,
    rng_gamma,
    rng_normal,
    select,
    select_among,
    select_for,
    unlock_policy,
    update,
    update_all,
    update_at,
    update_for,
    update_with,
)

# The kind of policy that takes a context.
from cbandit.core.contextual cimport ContextualPolicy

# The two classes to subclass, what a policy needs to declare its state, and its `stats`.
from cbandit.core.policy cimport Policy
from cbandit.core.state.schema cimport (
    CACHE,
    HIGHEST,
    LOCAL,
    LOWEST,
    NON_NEGATIVE,
    SETTING,
    SUMMED,
    TUNING,
    Schema,
)
from cbandit.core.state.stats cimport ArmStats, exposure, unit_mean
from cbandit.environments.environment cimport Environment, draw_reward

# The generator: a plain struct, for one thread at a time. A policy's own is its `rng`.
from cbandit.core.random.rng cimport (
    Rng,
    Xoshiro256,
    rng_below,
    rng_jump,
    rng_next,
    rng_seed,
    rng_seed_stream,
    rng_uniform,
)
