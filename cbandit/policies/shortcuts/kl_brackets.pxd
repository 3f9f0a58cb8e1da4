from cbandit.policies.shortcuts.kinetic cimport KineticPolicy


# For an index of kl_upper_bound(mean, level / n), whose common term is ln t.
cdef class KLBrackets(KineticPolicy):
    cdef double* since  # The clock when the bracket was found; inf if the arm has changed.
    cdef double* origin  # s at q = mean.
    cdef double* floor
    cdef double* ceiling
    cdef double* climb  # How fast the ceiling rises with the clock.

    cdef double level(self, double log_t, double pulls) noexcept nogil  # The policy supplies this.
