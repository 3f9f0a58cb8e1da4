"""Policies with unusual fields, for test_fields.py."""

from cbandit cimport HIGHEST, LOCAL, NON_NEGATIVE, SUMMED, Policy, Schema


cdef class Uniform(Policy):
    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        for i in range(n):
            out[i] = 1.0
        return 0


cdef class Histogram(Uniform):
    """Has a field of each kind, under names that built-in policies use for other things."""

    cdef Py_ssize_t width
    cdef double start
    cdef double* bins
    cdef double* spread
    cdef double* share
    cdef double* record
    cdef double* credit

    def __init__(self, arms, width=3, start=0.0, **shared):
        self.width, self.start = width, start
        super().__init__(arms, **shared)

    cdef dict parameters(self):
        return {"width": self.width, "start": self.start}

    cdef int declare(self, Schema schema) except -1:
        schema.vector(&self.bins, "bins", SUMMED | NON_NEGATIVE, self.width)
        schema.column(&self.spread, "spread", SUMMED)
        schema.column(&self.share, "share", SUMMED)
        schema.column(&self.record, "record", HIGHEST, default=-1.0)
        return schema.column(&self.credit, "credit", LOCAL, default=self.start)

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        self.bins[arm * self.width + <Py_ssize_t>(reward * (self.width - 1))] += 1
        self.spread[arm] += reward
        self.share[arm] -= reward
        self.record[arm] = max(self.record[arm], reward)
        if reward == 0.25:
            raise ArithmeticError("cannot learn that")
        return 0


cdef class Forgetful(Histogram):
    cdef dict parameters(self):
        return {}


cdef class Moments(Uniform):
    cdef double* count
    cdef double* total
    cdef double* squares

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.count, "n", SUMMED)
        schema.column(&self.total, "sum", SUMMED)
        return schema.spread(&self.squares, "squares", &self.count, &self.total)

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        cdef double n = self.count[arm]
        if n > 0:
            self.squares[arm] += (reward - self.total[arm] / n) ** 2 * n / (n + 1)
        self.count[arm] += 1
        self.total[arm] += reward
        return 0


cdef class Misdeclared(Uniform):
    cdef double* cells
    cdef tuple mistake

    def __init__(self, arms, *mistake):
        self.mistake = mistake
        super().__init__(arms)

    cdef int declare(self, Schema schema) except -1:
        name, role, width, default = self.mistake
        return schema.vector(&self.cells, name, role, width, default)
