"""The base of the policies that play the arm with the best index."""

from cbandit.core.engine.contract cimport is_hidden
from cbandit.core.engine.selecting cimport count_latest, prepare
from cbandit.core.inputs.checks cimport data_of
from cbandit.core.lifecycle cimport lock_policy, unlock_policy
from cbandit.core.state.stats cimport exposure
from cbandit.core.structures.tournament cimport (
    tournament_chance,
    tournament_changed,
    tournament_draw,
    tournament_free,
    tournament_start,
)

import numpy as np


cdef class IndexPolicy(Policy):
    def __dealloc__(self):
        tournament_free(&self.tournament)

    def __init__(self):
        raise TypeError("IndexPolicy is only a base of the built-in policies")

    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return 0.0

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef double index(self, Py_ssize_t arm, double clock) noexcept nogil:
        return self.stats.mean[arm]

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        if not self.scans:
            for arm in range(self.stats.n_arms):
                self.rate(arm)
            self.tournament.judge = <void*>self
            self.tournament.keys = [self.stats.mean, self.stats.count]
            tournament_start(&self.tournament, self.stats.n_arms, self.driver.hidden)
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if not self.scans:
            self.rate(arm)
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        if self.scans:
            return Policy.pick(self)
        return tournament_draw(&self.tournament, self.clock(NULL, 0), &self.rng)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        if self.scans:
            return Policy.chance(self, arm)
        return tournament_chance(&self.tournament, self.clock(NULL, 0), arm)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double clock = self.clock(arms, n)
        cdef Py_ssize_t i
        if self.scans:
            for i in range(n):
                self.rate(arms[i])
        mark_best(self, self.tournament.duel, clock, arms, n, out)
        return 0

    cdef object index_array(self, double untried):
        cdef Py_ssize_t arm
        cdef double clock
        cdef double* out
        lock_policy(self)
        try:
            count_latest(self)
            prepare(self)
            clock = self.clock(NULL, 0)
            array = np.empty(self.stats.n_arms)
            out = <double*>data_of(array)
            for arm in range(self.stats.n_arms):
                if self.scans:
                    self.rate(arm)
                out[arm] = self.index(arm, clock) if exposure(&self.stats, arm) > 0 else untried
            return array
        finally:
            unlock_policy(self)
