"""Reading the clock, taking a step, and checking users' times. See clock.pxd for the idea."""

from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from libc.math cimport INFINITY, NAN, exp, isnan
from libc.time cimport time as whole_seconds

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.internals cimport Clock, engine_of
from cbandit.core.engine.lateness cimport age_lateness, mean_lag, release_all, withhold_all
from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.state.decay cimport age_by_clock, half_life_of, set_timed
from cbandit.core.state.schema cimport DERIVED, LOCAL

from cbandit.core.inputs.times import unix_time, unix_times


cdef extern from "Python.h":
    ctypedef long long PyTime_t
    int PyTime_TimeRaw(PyTime_t* nanoseconds) nogil

cdef double DAY = 86_400.0, THIRTY_YEARS = 30 * 365.25 * DAY
cdef double STEPS_A_LAG = 32.0
cdef double LEAST_STEP = 1e-4  # Seconds for each arm. A step is a pass over the arms.


cdef inline Clock* clock_of(Learner policy) noexcept nogil:
    return &engine_of(policy).clock


cdef int declare_clock(Learner policy, Schema schema) except -1:
    cdef Clock* clock = clock_of(policy)
    schema.scalar(&clock.time, "clock_time", LOCAL)
    schema.scalar(&clock.due, "clock_due", LOCAL)
    schema.scalar(&clock.latest, "clock_latest", LOCAL)
    schema.scalar(&clock.pinned, "clock_pinned", DERIVED, NAN)
    return 0


cdef double read_clock(Learner policy) noexcept nogil:
    cdef PyTime_t nanoseconds = 0
    if not isnan(clock_of(policy).pinned):
        return clock_of(policy).pinned
    PyTime_TimeRaw(&nanoseconds)
    return nanoseconds * 1e-9


cdef void start_clock(Learner policy) noexcept nogil:
    if not is_timed(&policy.stats):
        set_timed(&policy.stats)
        reset_ageing(policy)
        reset_clock(policy, read_clock(policy))


cdef int restore_clock(Learner policy) except -1:
    if mean_lag(policy) > 0:
        set_timed(&policy.stats)
    return 0


cdef double step_time(Learner policy) noexcept nogil:
    return clock_of(policy).time


cdef double next_step(Learner policy) noexcept nogil:
    return clock_of(policy).due if is_timed(&policy.stats) else INFINITY


cdef (double, double) ageing_so_far(Learner policy) noexcept:
    if not is_timed(&policy.stats):
        return 1.0, 1.0
    return clock_of(policy).kept, clock_of(policy).kept_unsure


cdef void reset_ageing(Learner policy) noexcept nogil:
    clock_of(policy).kept = clock_of(policy).kept_unsure = 1.0


cdef void hasten_step(Learner policy) noexcept nogil:
    cdef Clock* clock = clock_of(policy)
    cdef double step = max(mean_lag(policy) / STEPS_A_LAG, LEAST_STEP * policy.stats.n_arms)
    if mean_lag(policy) > 0:
        clock.due = min(clock.due, clock.time + step)


cdef void move_to(Learner policy, double time) noexcept nogil:
    cdef Clock* clock = clock_of(policy)
    cdef double step = half_life_of(&policy.stats) / <double>STEPS
    clock.time, clock.due = time, (floor(time / step) + 1.0) * step if step else time + DAY
    hasten_step(policy)


cdef void reset_clock(Learner policy, double time) noexcept nogil:
    clock_of(policy).latest = time
    move_to(policy, time)


cdef void pin_clock(Learner policy, double time) noexcept nogil:
    clock_of(policy).pinned = time
    if is_timed(&policy.stats) and not isnan(time):
        catch_up(policy, time)


cdef void follow_clock(Learner policy) noexcept nogil:
    """Whole seconds are far cheaper to read, and nearly always show that no step is due."""
    cdef Clock* clock = clock_of(policy)
    if isnan(clock.pinned) and not clock.time - 2.0 < whole_seconds(NULL) < clock.due - 2.0:
        catch_up(policy, read_clock(policy))


cdef void catch_up(Learner policy, double now) noexcept nogil:
    """When the clock steps back, nothing grows younger, and ageing goes on from there. If it then
    leaps to about the latest time that it has shown, it has been set right, and that is no ageing.
    """
    cdef Clock* clock = clock_of(policy)
    cdef double since = clock.time
    if since <= now < clock.due:
        return
    if clock.latest - now < 0.001 * (clock.latest - since):
        since = max(since, clock.latest)
    if now > since:
        take_step(policy, since, now)
    clock.latest = max(clock.latest, now) if policy.stats.rounds > 0 else now
    move_to(policy, now)


cdef void take_step(Learner policy, double since, double now) noexcept nogil:
    cdef Clock* clock = clock_of(policy)
    cdef double lag = mean_lag(policy), kept = kept_between(half_life_of(&policy.stats), since, now)
    cdef double kept_unsure = exp((since - now) / lag) if lag > 0 else 0.0
    release_all(policy)
    if kept < 1:
        age_by_clock(&policy.stats, kept)
        policy.fade(kept)
    age_lateness(policy, kept, kept_unsure)
    withhold_all(policy)
    clock.kept *= kept
    clock.kept_unsure *= kept_unsure
    policy.absorb(True)
    invalidate(policy)


cdef double weight_at(Learner policy, double time) noexcept nogil:
    if isnan(time):
        return 1.0
    cdef double weight = kept_between(half_life_of(&policy.stats), time, clock_of(policy).time)
    return weight if weight > 1e-100 else 0.0


cdef int check_time(Learner policy, double time, double now, Py_ssize_t row) except -1 nogil:
    """Today's date may be 14 hours ahead of UTC. A pinned clock may have any past."""
    cdef bint is_ancient = time < now - THIRTY_YEARS and isnan(clock_of(policy).pinned)
    if -INFINITY < time <= now + DAY and not is_ancient:
        return 0
    with gil:
        name = "at" if row < 0 else f"row {row} of at"
        if isnan(time):
            raise ValueError(f"{name} is missing")
        where = "over a day in the future" if time > now else "over 30 years ago"
        raise ValueError(
            f"{name} is {time:.0f} in Unix seconds, which is {where}: it is now {now:.0f}. "
            "Milliseconds and other units must be converted"
        )


cdef double checked_time(Learner policy, object at) except? -1:
    if at is None:
        return NAN
    cdef double time = PyFloat_AS_DOUBLE(at) if PyFloat_CheckExact(at) else unix_time("at", at)
    check_time(policy, time, read_clock(policy), -1)
    return time


cdef object checked_times(Learner policy, object at, Py_ssize_t rows):
    if at is None:
        return None
    array = unix_times("at", at, rows)
    cdef const double* times = <double*>data_of(array)
    cdef double now = read_clock(policy)
    cdef Py_ssize_t row
    for row in range(rows):
        check_time(policy, times[row], now, row)
    return array


def kept_share(double half_life, double earlier, double later):
    return kept_between(half_life, earlier, later)
