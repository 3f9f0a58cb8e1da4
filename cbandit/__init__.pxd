# What other Cython code may cimport: see docs/extending.md. The .pxd files below hold more, but
# only the names listed here are public. Arms are positions, from 0 to policy.stats.n_arms - 1.
#
# Who locks: you do, between lock_policy and unlock_policy. Hooks are called with the lock held.
# Who checks: update and update_with check their arguments. Nothing else here does.

cimport cbandit.core.abi  # first, so that a stale module is told to rebuild before all else

# Calls on any policy. Only the two locking functions need the GIL.
from cbandit.core.engine.selecting cimport select_among, select_arm as select
from cbandit.core.embedding cimport choose, update, update_with
from cbandit.core.engine.learning cimport learn_every_arm as update_all
from cbandit.core.lifecycle cimport lock_policy, unlock_policy

# The two classes to subclass, and what a policy needs to declare its state.
from cbandit.core.policy cimport Policy
from cbandit.core.state.table cimport CACHE, LOCAL, SETTING, SUMMED, Schema
from cbandit.environments.environment cimport Environment, draw_reward

# A policy's `stats`.
from cbandit.core.state.stats cimport ArmStats, elapsed, exposure, unit_mean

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
from cbandit.core.random.samplers cimport (
    beta as rng_beta,
    binomial as rng_binomial,
    exponential as rng_exponential,
    gamma as rng_gamma,
    normal as rng_normal,
)
