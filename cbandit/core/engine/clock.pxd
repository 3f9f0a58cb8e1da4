# A policy's time, and ageing its evidence by that.
#
# Time moves in steps, between which the policy is an ordinary one, so every shortcut stays valid. A
# half-life has 64 steps, which lie at the same times for all policies. So a reward's weight depends
# only on the step in which it was selected, and not on when or where it was learned.

from libc.math cimport exp2, floor

from cbandit.core.engine.contract cimport Learner
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.decay cimport is_timed
from cbandit.core.state.schema cimport Schema

cdef enum:
    STEPS = 64


cdef int declare_clock(Learner policy, Schema schema) except -1
cdef void start_clock(Learner policy) noexcept nogil  # Once it has a half-life or a lag.
cdef int restore_clock(Learner policy) except -1  # Once the declared fields have been written.

cdef double read_clock(Learner policy) noexcept nogil
cdef void pin_clock(Learner policy, double time) noexcept nogil  # NaN unpins it.
cdef void reset_clock(Learner policy, double time) noexcept nogil  # It moves, and nothing ages.
cdef void follow_clock(Learner policy) noexcept nogil
cdef double step_time(Learner policy) noexcept nogil  # The time that the statistics refer to.
cdef double next_step(Learner policy) noexcept nogil
cdef void hasten_step(Learner policy) noexcept nogil  # After the lag may have become shorter.
# What the evidence, and the unsure zeros besides, have been multiplied by since the last reset.
cdef (double, double) ageing_so_far(Learner policy) noexcept
cdef void reset_ageing(Learner policy) noexcept nogil

cdef double weight_at(Learner policy, double time) noexcept nogil  # NaN stands for now.
cdef int check_time(Learner policy, double time, double now, Py_ssize_t row) except -1 nogil
cdef double checked_time(Learner policy, object at) except? -1  # None gives NaN.
cdef object checked_times(Learner policy, object at, Py_ssize_t rows)  # None, or a float array.


cdef inline double kept_between(double half_life, double earlier, double later) noexcept nogil:
    """The share of its weight that evidence keeps. It never gains any."""
    if half_life == 0:
        return 1.0
    cdef double step = half_life / <double>STEPS
    return exp2(min(floor(earlier / step) - floor(later / step), 0.0) / <double>STEPS)


cdef inline void keep_time(Learner policy) noexcept nogil:
    """Every call on a policy starts with this."""
    if unlikely(is_timed(&policy.stats)):
        follow_clock(policy)
