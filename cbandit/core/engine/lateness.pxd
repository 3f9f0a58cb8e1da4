# A zero that may yet be revised is only partly evidence.
#
# Revisions that give their time teach the mean lag L. From then on each arm has u unsure zeros: u
# grows with each zero, and decays as exp(-dt / L). They are *withheld*: taken out of the arm's
# statistics and counted as pending, so every rule decides on n - u pulls without knowing of this.
# Code that needs the statistics as they were recorded *releases* them, and withholds them again.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.state.schema cimport Schema
from cbandit.core.state.stats cimport ArmStats


cdef int declare_lateness(Learner policy, Schema schema) except -1
cdef bint can_withhold(Learner policy) noexcept nogil

cdef void note_revision(Learner policy, double age) noexcept nogil  # Of a zero.
# Some rewards that may all be revised were selected this long before the current step.
cdef void note_zeros(Learner policy, Py_ssize_t arm, double weight, double age) noexcept nogil
# A reward other than 0 has come with no revision.
cdef void note_prompt_reward(Learner policy, double weight, double age) noexcept nogil
cdef void forget_zeros(Learner policy, Py_ssize_t arm) noexcept nogil
cdef void age_lateness(Learner policy, double kept, double kept_unsure) noexcept nogil

# The caller then repairs or invalidates the policy's caches.
cdef void release(Learner policy, Py_ssize_t arm) noexcept nogil
cdef void withhold(Learner policy, Py_ssize_t arm) noexcept nogil
cdef void release_all(Learner policy) noexcept nogil
cdef void withhold_all(Learner policy) noexcept nogil

cdef double recorded_spread(const ArmStats* stats, Py_ssize_t arm) noexcept nogil
cdef object recorded_spreads(const ArmStats* stats)
# Changes the SUMMED fields, by name, to what was recorded, and adds those that merge like them.
cdef int add_recorded(Learner policy, dict columns, dict scalars) except -1


cdef inline bint withholds(Learner policy) noexcept nogil:
    return engine_of(policy).lateness.revised > 0


cdef inline double mean_lag(Learner policy) noexcept nogil:
    """In seconds, or 0 if no revision has told it."""
    if not withholds(policy):
        return 0.0
    return max(engine_of(policy).lateness.seconds / engine_of(policy).lateness.revised, 1e-3)


cdef inline double recorded_count(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    return stats.count[arm] + (stats.withheld[arm] if stats.withheld else 0.0)


cdef inline double recorded_mean(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    if stats.withheld and stats.withheld[arm] > 0:
        return stats.total[arm] / recorded_count(stats, arm)
    return stats.mean[arm]
