from libc.stdint cimport int64_t

from cbandit.simulation.run cimport Run


# Up to round `until`. The two runs take turns, and may be one and the same.
cdef int play(Run first, Run second, int64_t until) except -1 nogil
