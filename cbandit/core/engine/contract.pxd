# The contract between a policy and the engine: what a policy holds, and the hooks it supplies.
# Subclass Policy, which adds the Python interface to this class.
#
# Arms are positions, 0 to stats.n_arms - 1. Hooks run one at a time, on checked input.

from libc.stdint cimport uint64_t

from cbandit.core.random.rng cimport Rng
from cbandit.core.state.schema cimport Schema
from cbandit.core.state.stats cimport ArmStats

cdef enum Evidence:
    STATISTICS  # It needs only sums of rewards, so each may have any weight and come in any order.
    EACH_REWARD  # It must see rewards one by one, in `learn`.
    EVERY_ARM  # It sees every arm's reward each round, in `learn_all`.

cdef enum:
    ENGINE_WORDS = 64


ctypedef struct Traits:
    # A policy's __init__ may set these three, after Policy.__init__.
    bint needs_propensity  # `learn` must get the true propensity of each reward.
    bint heeds_pending  # Its choices depend on stats.pending.
    double trial_pulls  # Arms with fewer pulls are played first. With 1, any pull will do.

    # cbandit sets the rest.
    double min_probability  # It is 0 if each arm has its own.
    bint has_floor, floors_by_arm
    Evidence evidence
    bint built_in  # Its `pick` never returns a hidden arm, and its `learn` never fails.
    bint scripted  # It is a Python class, with attributes to copy and perhaps hooks to call.
    bint learns  # It overrides `learn`.
    bint learn_repairs  # Its `learn` also repairs its caches, unless they are stale.
    bint takes_range, takes_discount  # Its __init__ has these keywords, and so half_life.
    bint seeded
    bint has_context  # It is a ContextualPolicy, whose contexts have this many features.
    Py_ssize_t n_features
    Py_ssize_t most_arms  # A limit of its own, or 0.


cdef class Learner:
    cdef Rng rng
    cdef ArmStats stats
    cdef Traits traits

    # The rest is private, and opaque here so that changing it does not change this header.
    cdef uint64_t[ENGINE_WORDS] _engine
    cdef object labels, table, writer, ledger, numpy_rng, salt
    cdef object __weakref__

    # The one hook that a policy must supply: out[i] = the relative probability of choosing
    # arms[i] when only these n arms, in increasing order, are available.
    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil

    # Shortcuts, which must agree with `weigh`: draw from all arms; draw from some; the
    # probability that `pick` returns an arm.
    cdef Py_ssize_t pick(self) except -1 nogil
    cdef Py_ssize_t pick_among(self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil
    cdef double chance(self, Py_ssize_t arm) except -1 nogil

    # State. `declare` names every field that changes after __init__. `parameters` gives the
    # policy's own keyword arguments, from which copies are made. `admit` serves add_arm().
    cdef int declare(self, Schema schema) except -1
    cdef dict parameters(self)
    cdef int admit(self, Py_ssize_t arm, dict settings) except -1

    # Learning beyond `stats`, which the engine has already updated when it calls `learn`.
    # A policy with `learn` supports revise() through `amend`, and forget() through `age`.
    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil
    cdef int amend(self, Py_ssize_t arm, double old, double new, double propensity) except -1
    cdef int age(self, double factor) except -1

    # Caches: `refresh` rebuilds them all, and `touch` repairs them after one arm has changed. The
    # engine may skip touches and refresh later, so both must lead to the same draws.
    cdef int refresh(self) except -1 nogil
    cdef void touch(self, Py_ssize_t arm) noexcept nogil

    # A few built-in policies learn from a whole row of rewards; act when the statistics have been
    # added to in bulk, or `replaced` in any part; or heed pending selections, but know when one
    # more of this arm would change nothing.
    cdef int learn_all(self, const double* rewards) except -1 nogil
    cdef void absorb(self, bint replaced) noexcept nogil
    cdef bint selection_matters(self, Py_ssize_t arm) noexcept nogil
    cdef double unheeded_rewards(self) noexcept nogil  # How many to come `learn` would ignore.
    cdef Py_ssize_t round_cost(self) noexcept nogil  # About how many numbers a round may visit.

    # A policy with a context. `see` takes the coded row that later selections and rewards are for.
    # `add_row` adds a reward to its own sums. A revision is two rows that are not `fresh`, the
    # second with a negative weight. `fade` multiplies those sums as the statistics age.
    cdef void see(self, const double* context) noexcept nogil
    cdef void add_row(
        self, Py_ssize_t arm, double reward, double weight, bint fresh
    ) noexcept nogil
    cdef void fade(self, double factor) noexcept nogil
