# Selections that await a reward. No other module changes them.
#
# In strict alternation nothing is ever counted: the latest selection is only held, and becomes
# pending if the next call is not its update.

from libc.math cimport NAN

from cbandit.core.engine.caches cimport end_lease
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.schema cimport Schema
from cbandit.core.state.stats cimport ArmStats


cdef int declare_pending(Learner policy, Schema schema) except -1
cdef dict pending_record(Learner policy)
cdef int restore_pending(Learner policy, dict record) except -1
cdef object pending_array(Learner policy)

cdef void count_latest(Learner policy) noexcept nogil  # Count it as pending, if it is only held.
cdef void answer_pending(Learner policy, Py_ssize_t arm, double rewards) noexcept nogil
cdef void answer_all_pending(Learner policy) noexcept nogil
cdef void withdraw_selections(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept
cdef void retire_pending(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept
cdef void wait_for_pending(Learner policy, double rewards) noexcept nogil
cdef bint next_reward_writes_off(Learner policy) noexcept nogil

# The propensity to learn with when the caller gave none: NaN if the policy needs none.
cdef double assumed_propensity(Learner policy, Py_ssize_t arm) except -1 nogil
cdef int demand_propensity(Learner policy) except -1 nogil


cdef inline void add_pending(ArmStats* stats, Py_ssize_t arm, double change) noexcept nogil:
    stats.pending[arm] += change
    stats.awaited[arm] = stats.pending[arm] * stats.scale
    stats.n_pending += change


cdef inline Py_ssize_t latest_arm(Learner policy) noexcept nogil:
    """The latest selection if it awaits its reward, and otherwise -1."""
    return engine_of(policy).latest


cdef inline bint awaits_rewards(Learner policy) noexcept nogil:
    return policy.stats.n_pending > 0 or latest_arm(policy) >= 0


cdef inline void hold_latest(Learner policy, Py_ssize_t arm) noexcept nogil:
    engine_of(policy).latest = arm
    engine_of(policy).latest_is_pending = False
    policy.stats.selections += 1.0


cdef inline void note_propensity(Learner policy, double propensity) noexcept nogil:
    """A `pick` that has this at hand may note it, to spare a call of `chance`."""
    engine_of(policy).latest_propensity = propensity


cdef inline double latest_propensity(Learner policy) noexcept nogil:
    """The propensity of the selection just made, if the policy needs one; otherwise NaN."""
    return engine_of(policy).latest_propensity if policy.traits.needs_propensity else NAN


cdef inline void answer_one(Learner policy, Py_ssize_t arm) noexcept nogil:
    cdef Py_ssize_t latest = latest_arm(policy)
    if unlikely(policy.stats.n_pending > 0 or (latest != arm and latest >= 0)):
        end_lease(policy)
        answer_pending(policy, arm, 1.0)
        wait_for_pending(policy, 1.0)
    else:
        engine_of(policy).latest = -1
