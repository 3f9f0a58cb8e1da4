# The contract between a policy and the driver: what a policy holds, and the hooks it supplies.
# Subclass Policy, which adds the Python interface to this class.
#
# Arms are positions, 0 to stats.n_arms - 1. Hooks run one at a time, on checked input.

from libc.stdint cimport uint64_t

from cbandit.core.engine.lease cimport Lease
from cbandit.core.inputs.labels cimport Labels
from cbandit.core.random.rng cimport Rng
from cbandit.core.state.lock cimport Lock
from cbandit.core.state.stats cimport ArmStats
from cbandit.core.state.table cimport Schema, Table
from cbandit.core.structures.sumtree cimport SumTree


cpdef enum Evidence:
    STATISTICS  # `stats` is all it needs, so it can learn from totals
    EACH_REWARD  # it must see rewards one by one, in `learn`
    EVERY_ARM  # it sees every arm's reward each round, in `learn_all`


ctypedef struct Traits:  # a policy's __init__ may change these after Policy.__init__
    Evidence evidence
    bint needs_propensity
    bint heeds_pending  # its choices depend on stats.pending
    bint heeds_only_doubt  # ... only through capped_mean
    bint built_in  # its `pick` never returns a hidden arm, and its `learn` never fails
    bint learns  # it overrides `learn`
    bint learn_touches  # its `learn` also repairs its caches, unless they are stale
    bint notes_chance  # its `pick` writes the pick's probability to driver.latest_propensity
    bint scripted  # it is a Python class, with attributes to copy and perhaps hooks to call
    bint takes_range, takes_discount  # its __init__ has these keywords
    double trial_pulls  # arms with fewer are played first, in random order; 1 means any at all


ctypedef struct Driver:  # private to driver.pyx and feedback.pyx
    Py_ssize_t latest  # the latest selection, until its reward or the next selection; or -1
    bint latest_is_pending, has_floor
    bint stale  # `refresh` must run before the policy is asked anything
    Lease lease
    Py_ssize_t n_untried  # -1 if it must be counted again
    double floor, latest_propensity, selections, dropped
    SumTree untried
    char* flags  # kept from call to call, and all false between them
    char* hidden  # `flags` during a call that hides arms; otherwise NULL
    const Py_ssize_t* pool  # then, a list that includes every visible arm, or NULL for all
    Py_ssize_t n_flags, pool_size, n_hidden
    Py_ssize_t* scratch_arms
    double* scratch_weights
    Py_ssize_t scratch_size
    double discount
    bint seeded, shared  # shared: rewards may have gone to other workers


ctypedef struct Writer:  # private to lineage.pyx
    uint64_t process, serial
    double revisions


cdef class Learner:
    cdef Rng rng
    cdef ArmStats stats
    cdef Traits traits

    cdef Driver driver
    cdef Lock lock
    cdef Table table
    cdef Schema schema
    cdef Labels labels
    cdef Writer writer
    cdef object ledger
    cdef object numpy_rng
    cdef object __weakref__

    # The one hook that a policy must supply: out[i] = the relative probability of choosing
    # arms[i] when only these n arms, in increasing order, are available.
    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil

    # Shortcuts, which must agree with `weigh`: draw from all arms; draw from some; the
    # probability that `pick` returns an arm.
    cdef Py_ssize_t pick(self) except -1 nogil
    cdef Py_ssize_t pick_among(self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil
    cdef double chance(self, Py_ssize_t arm) except -1 nogil

    # State. `declare` names every field that changes after __init__, once per class;
    # `parameters` gives the policy's own keyword arguments, from which copies are made.
    cdef int declare(self, Schema schema) except -1
    cdef dict parameters(self)
    cdef int admit(self, Py_ssize_t arm, dict settings) except -1  # add_arm(label, **settings)

    # Learning beyond `stats`, which the driver has already updated when it calls `learn`.
    # A policy with `learn` supports revise() through `amend`, and forget() through `age`.
    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil
    cdef int amend(self, Py_ssize_t arm, double old, double new, double propensity) except -1
    cdef int age(self, double factor) except -1

    # Caches: `refresh` rebuilds them all; `touch` repairs them after one arm changed. The
    # driver may skip touches and refresh later, so both must lead to the same draws.
    cdef int refresh(self) except -1 nogil
    cdef void touch(self, Py_ssize_t arm) noexcept nogil

    # Used by a few built-in policies.
    cdef int learn_all(self, const double* rewards) except -1 nogil
    cdef void absorb(self) noexcept nogil  # statistics arrived in bulk
    cdef dict arm_settings(self)  # keyword arguments that hold a value for each arm


# List the visible arms in driver.scratch_arms, and return how many there are.
cdef Py_ssize_t list_visible(Learner policy) except -1 nogil
cdef double* scratch_weights(Learner policy) except NULL nogil
# Call `weigh`, check what it wrote, and return the sum.
cdef double weigh_checked(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1 nogil
# The default `pick_among`, which also writes the probability of its pick.
cdef Py_ssize_t draw_by_weight(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* chance
) except -1 nogil
cdef Py_ssize_t any_visible(Learner policy) noexcept nogil  # uniformly at random


cdef inline bint is_hidden(Learner policy, Py_ssize_t arm) noexcept nogil:
    return policy.driver.hidden != NULL and policy.driver.hidden[arm]


cdef inline Py_ssize_t count_visible(Learner policy) noexcept nogil:
    return policy.stats.n_arms - policy.driver.n_hidden


cdef inline void grant_lease(Learner policy, Lease lease) noexcept nogil:
    """For `pick`, in a policy without `spread`. None is granted where a round takes more than
    the rule and the statistics, so that leased rounds need not look."""
    if not (
        policy.stats.n_pending > 0 or policy.stats.growth > 1 or policy.driver.has_floor
        or policy.driver.hidden
    ):
        policy.driver.lease = lease


cdef inline void end_lease(Learner policy) noexcept nogil:
    cdef Py_ssize_t arm = policy.driver.lease.arm
    if arm >= 0:
        policy.driver.lease.arm = -1
        if not policy.traits.learn_touches:  # or `learn` would have heeded a reward
            policy.touch(arm)


cdef inline void invalidate(Learner policy) noexcept nogil:
    """Say that any arm may have changed."""
    policy.driver.stale = True
    policy.driver.lease.arm = -1
    policy.driver.n_untried = -1 if policy.traits.trial_pulls > 0 else 0
