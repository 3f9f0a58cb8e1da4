from libc.stdint cimport int64_t

from cbandit.simulation.run cimport Run


cdef int play(Run run, int64_t until) except -1 nogil  # Up to round `until`.
