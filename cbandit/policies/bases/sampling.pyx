"""The base of Thompson sampling. Its propensities are integrals, so the latest ones are kept."""

from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy

from cbandit.core.engine.caches cimport prepare
from cbandit.core.engine.mask cimport count_visible, list_visible
from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.locking cimport writing
from cbandit.core.native.memory cimport free_block, resize_block

import numpy as np


cdef class SamplingPolicy(BuiltInPolicy):
    def __dealloc__(self):
        free_block(self.integrated_arms)
        free_block(self.integrated_chances)

    def probability_best(self):
        """The posterior probability that each arm has the highest mean.

        It is not a stopping rule: to ask repeatedly whether a test is settled, use winner().

        Example:
            >>> cb.Thompson(2).probability_best().tolist()
            [0.5, 0.5]
        """
        with writing(self):
            prepare(self)
            n = self.stats.n_arms
            array, work = np.empty(n), np.empty(3 * n)
            self.integrate(
                list_visible(self), n, False, <double*>data_of(work), <double*>data_of(array)
            )
            return array

    cdef double draw(self, Py_ssize_t arm) noexcept nogil:
        return 0.0

    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil:
        raise NotImplementedError()

    cdef int refresh(self) except -1 nogil:
        self.n_integrated = 0
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        self.n_integrated = 0

    cdef Py_ssize_t pick_among(self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
        cdef Win win = Win(arms[0], -INFINITY)
        cdef Py_ssize_t i
        for i in range(n):
            compete(&win, arms[i], self.draw(arms[i]))
        return win.arm

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        integrate_once(self, arms, n)
        memcpy(out, self.integrated_chances, n * sizeof(double))
        return 0

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        if not (self.n_integrated and self.integrated_visible):
            integrate_once(self, list_visible(self), count_visible(self))
            self.integrated_visible = True
        return self.integrated_chances[rank_of(self.integrated_arms, self.n_integrated, arm)]


cdef int integrate_once(SamplingPolicy self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
    cdef size_t size = n * sizeof(Py_ssize_t)
    cdef double* work = NULL
    cdef Py_ssize_t i
    if n == self.n_integrated and memcmp(arms, self.integrated_arms, size) == 0:
        return 0
    self.n_integrated, self.integrated_visible = 0, False
    resize_block(&self.integrated_arms, size)
    resize_block(&self.integrated_chances, n * sizeof(double))
    resize_block(&work, 3 * n * sizeof(double))
    try:
        self.integrate(arms, n, True, work, self.integrated_chances)
    finally:
        free_block(work)
    for i in range(n):  # No posterior rules an arm out, and a logged propensity is a divisor.
        self.integrated_chances[i] = max(self.integrated_chances[i], 1e-300)
    memcpy(self.integrated_arms, arms, size)
    self.n_integrated = n
    return 0
