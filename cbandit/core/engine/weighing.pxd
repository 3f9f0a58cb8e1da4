# Draws and probabilities straight from `weigh`, for a policy that has no faster way.

from cbandit.core.engine.contract cimport Learner


# Call `weigh`, check what it wrote, and return the sum.
cdef double weigh_checked(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1 nogil
# Draw one of these arms, and write the probability of that.
cdef Py_ssize_t draw_by_weight(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* chance
) except -1 nogil
cdef double chance_by_weight(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, Py_ssize_t arm
) except -1 nogil
cdef int refuse_pick(Learner policy, Py_ssize_t arm) except -1 nogil
