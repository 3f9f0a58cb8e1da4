from libc.math cimport exp, log

from cbandit.policies.bases.builtin cimport BuiltInPolicy


ctypedef struct Shapes:  # Of a Beta distribution.
    double a, b

ctypedef struct Student:  # A draw is location + scale T, for a Student t on `dof` degrees.
    double location, scale, dof

ctypedef struct Win:  # The largest draw so far.
    Py_ssize_t arm
    double value


# Draws a value from each arm's posterior and plays the largest.
cdef class SamplingPolicy(BuiltInPolicy):
    cdef Py_ssize_t* integrated_arms  # The set last integrated over, and the result.
    cdef double* integrated_chances
    cdef Py_ssize_t n_integrated  # It is 0 if the statistics have changed since.
    cdef bint integrated_visible  # That set is all the visible arms.

    cdef double draw(self, Py_ssize_t arm) noexcept nogil
    # out[i] = the chance that arms[i] has the largest draw; or, unless `as_drawn`, the largest
    # mean. `work` has room for 3 n numbers.
    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil


cdef inline void compete(Win* win, Py_ssize_t arm, double value) noexcept nogil:
    win.arm += (arm - win.arm) * (value > win.value)  # A branch could not be predicted.
    win.value = max(win.value, value)


cdef inline Py_ssize_t rank_of(const Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t arm) noexcept nogil:
    """How many of these increasing arms come before `arm`."""
    cdef Py_ssize_t half, start = 0
    while n > 0:
        half = n // 2
        start += (n - half) * (arms[start + half] < arm)
        n = half
    return start


cdef inline double from_log_odds(double log_odds) noexcept nogil:
    """exp(log_odds) if that is between 1e-100 and 1e100. Tiny priors can go beyond, where exp
    would overflow or tie at 0, so an increasing function of log_odds stands in for it."""
    if log_odds > log(1e100):
        return 1e100 * (log_odds / log(1e100))
    return log_odds if log_odds < -log(1e100) else exp(log_odds)
