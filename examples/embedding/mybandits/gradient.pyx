# cython: cdivision=True
"""A new policy: the gradient bandit of Sutton and Barto's Reinforcement Learning."""

from libc.math cimport INFINITY, exp

from cbandit cimport CACHE, LOCAL, SUMMED, Policy, Schema


cdef class Gradient(Policy):
    """Plays a softmax of preferences, and moves them up the gradient of the expected reward."""

    cdef double step, baseline
    cdef double* preference
    cdef double* share

    def __init__(self, arms, *, double step=0.1, **shared):
        if not 0 < step <= 1:
            raise ValueError(f"step must be above 0 and at most 1, not {step}")
        super().__init__(arms, **shared)
        self.step = step

    cdef dict parameters(self):
        return {"step": self.step}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.preference, "preference", SUMMED)
        schema.column(&self.share, "share", CACHE)
        return schema.scalar(&self.baseline, "baseline", LOCAL)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double top = -INFINITY
        for i in range(n):
            top = max(top, self.preference[arms[i]])
        for i in range(n):
            out[i] = exp(self.preference[arms[i]] - top)
        return 0

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        cdef double top = -INFINITY, total = 0.0, gain = self.step * (reward - self.baseline)
        for i in range(self.stats.n_arms):
            top = max(top, self.preference[i])
        for i in range(self.stats.n_arms):
            self.share[i] = exp(self.preference[i] - top)
            total += self.share[i]
        for i in range(self.stats.n_arms):
            self.preference[i] += gain * ((i == arm) - self.share[i] / total)
        self.baseline += (reward - self.baseline) / self.stats.rounds
        return 0
