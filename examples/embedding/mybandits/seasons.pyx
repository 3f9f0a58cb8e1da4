# cython: cdivision=True
"""A new environment, with made-up rewards."""

from libc.stdint cimport int64_t

from cbandit cimport Environment, Rng, rng_uniform


cdef class Seasons(Environment):
    """Arms take turns in season, when they pay 1 with probability 0.8 instead of 0.2."""

    cdef int64_t length

    def __init__(self, arms, int64_t length):
        if length < 1:
            raise ValueError(f"a season must last at least one round, not {length}")
        self.length = length
        super().__init__(arms)

    def __reduce__(self):  # for copies, and for executors that use other processes
        return Seasons, (self.arms, self.length)

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        cdef bint in_season = t // self.length % self.n_arms == arm
        return rng_uniform(rng) < (0.8 if in_season else 0.2)
