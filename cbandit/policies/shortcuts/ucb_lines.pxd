from cbandit.policies.shortcuts.kinetic cimport KineticPolicy


# For `length` ticks from `start`, the true clock is between `sure` and 1 times its tangent.
ctypedef struct Tangent:
    double start, length, clock, growth, sure


# For an index of mean + sqrt(common_term / n), whose common term is proportional to ln t.
cdef class UCBLines(KineticPolicy):
    cdef double* intercept
    cdef double* slope
    cdef double t, level  # The time and the common term, as of the last clock.
    cdef Tangent tangent
    cdef Py_ssize_t held  # The last arm that a scan picked. Its line is rated only when needed.
