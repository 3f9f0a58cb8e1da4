# out[i] = the chance that the i-th of n independent draws is the largest, by numerical integration.
#
# The chances sum to 1. Each is within 1e-6, and within 0.1% of itself down to 1e-12; one below
# about 1e-16 may come out as 0. Equal arms get equal chances. `out` must not overlap the inputs.
# Both functions raise MemoryError, or ValueError for parameters outside the ranges given here.

# Beta(a, b) draws. Shapes from 1e-100 to 1e18 are taken; the accuracy is for 1e-3 to 1e15.
cdef int beta_win_chances(
    const double* a, const double* b, Py_ssize_t n, double* out
) except -1 nogil

# Draws of location + scale * Student's t, with finite location, finite scale > 0 and dof >= 1.
cdef int student_win_chances(
    const double* location, const double* scale, const double* dof, Py_ssize_t n, double* out
) except -1 nogil
