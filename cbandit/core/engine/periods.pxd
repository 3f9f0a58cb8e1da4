# Comparing arms within periods, so that a trend in all their rewards cannot favour one.
#
# A policy cuts its rewards into periods, each about 1% of all so far. A period in which arm i had
# n_i of the N pulls and S_i of the sum S adds
#
#     S_i - S n_i / N   to the arm's *centred sum*, and
#     n_i (1 - n_i / N) to its *overlap*, which is that sum's variance for rewards of variance 1.
#
# Both add up across workers. The open period is the statistics less their values at its start, so a
# reward costs one comparison. A few arms also have sums for each pair, in pairs.pxd. No choice
# depends on any of this: analysis/centring.py reads it.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.schema cimport Schema


cdef int declare_periods(Learner policy, Schema schema) except -1
cdef int note_arms(Learner policy) except -1  # After any change to the labels.
cdef bint keeps_periods(Learner policy) noexcept nogil
cdef void reach_mark(Learner policy) noexcept nogil
cdef void close_period(Learner policy) noexcept nogil
# From here on, nothing is known of when the rewards so far came.
cdef void forget_periods(Learner policy) noexcept nogil
cdef int restore_periods(Learner policy, dict scalars) except -1  # Given those that were saved.

# Around rows that are of one time, such as a day's totals. `arms` may hold non-positions.
cdef void begin_group(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
cdef void end_group(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil
cdef bint is_sorted_by_arm(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil

# Changes a tally's fields, by name, to include the sums over all periods, with the open one.
cdef int add_periods(Learner policy, dict columns, dict scalars) except -1
# Around a write of such fields and of the statistics. The open period stays this policy's own.
cdef object lift_period(Learner policy)
cdef int resume_period(Learner policy, object lifted) except -1


cdef inline double rounds_to_mark(Learner policy) noexcept nogil:
    return engine_of(policy).periods.mark - policy.stats.rounds


cdef inline void keep_periods(Learner policy) noexcept nogil:
    """Call before learning a reward."""
    if unlikely(policy.stats.rounds >= engine_of(policy).periods.mark):
        reach_mark(policy)


cdef inline void move_mark(Learner policy, double rounds) noexcept nogil:
    engine_of(policy).periods.mark += rounds


cdef inline void note_change(Learner policy, double change) noexcept nogil:
    """A revision has added this to a sum, for a pull that may be of an earlier period."""
    engine_of(policy).periods.revised += change
