from libc.stdint cimport int64_t

from cbandit.simulation.run cimport Run


# Play on from a pick of the leased arm. Returns False if that ends on a reward which the lease does
# not cover, and which is neither scored nor learned yet.
cdef bint play_streak(Run run, Py_ssize_t arm, int64_t until, double* uncovered) noexcept nogil
