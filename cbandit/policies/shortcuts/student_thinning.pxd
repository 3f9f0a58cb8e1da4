from cbandit.policies.bases.sampling cimport Student
from cbandit.policies.shortcuts.thinning cimport ThinnedPolicy


# For draws from Student posteriors whose scale grows with the variance of all rewards together.
cdef class StudentThinning(ThinnedPolicy):
    cdef double variance_cap, mean_cap

    cdef Student posterior(self, Py_ssize_t arm, double pooled) noexcept nogil  # From the policy.
