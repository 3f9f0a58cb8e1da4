from cbandit.core.structures.running_max cimport RunningMax
from cbandit.policies.shortcuts.kinetic cimport KineticPolicy


# For an index of -(n kl(mean, best mean) + ln n), whose common term is the best mean.
cdef class IMEDDuels(KineticPolicy):
    cdef RunningMax best_mean
    cdef double best, log_best, log_rest  # x, ln x and ln(1 - x).
    cdef double* visible_means
    cdef double* pulls
    cdef double* mean
    cdef double* base
