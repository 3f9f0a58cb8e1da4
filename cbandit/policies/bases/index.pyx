"""The base of the policies that play the arm with the best index."""

from libc.math cimport INFINITY

from cbandit.core.engine.mask cimport list_visible
from cbandit.core.engine.pending cimport count_latest
from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.locking cimport writing
from cbandit.core.native.doubles cimport mark_largest
from cbandit.core.state.stats cimport exposure

import numpy as np


cdef class IndexPolicy(BuiltInPolicy):
    cdef double common_term(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return 0.0

    cdef double index(self, Py_ssize_t arm, double common_term) noexcept nogil:
        return self.stats.mean[arm]

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double common_term = self.common_term(arms, n)
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.index(arms[i], common_term)
        mark_largest(out, n)
        return 0

    cdef object index_array(self):
        """If untried arms are played first, their index is inf."""
        cdef Py_ssize_t arm
        cdef double common_term
        cdef double* out
        with writing(self):
            count_latest(self)
            array = np.full(self.stats.n_arms, INFINITY)
            out = <double*>data_of(array)
            common_term = self.common_term(list_visible(self), self.stats.n_arms)
            for arm in range(self.stats.n_arms):
                if exposure(&self.stats, arm) > 0 or self.traits.trial_pulls == 0:
                    out[arm] = self.index(arm, common_term)
            return array
