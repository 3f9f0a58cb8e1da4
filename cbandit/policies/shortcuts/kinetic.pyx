"""The best index in O(log K) a round. structures/tournament.pxd explains how."""

from cbandit.core.engine.mask cimport hidden_arms, is_hidden
from cbandit.core.structures.tournament cimport (
    tournament_chance,
    tournament_changed,
    tournament_draw,
    tournament_free,
    tournament_start,
)


cdef class KineticPolicy(IndexPolicy):
    def __dealloc__(self):
        tournament_free(&self.tournament)

    cdef double clock(self, const Py_ssize_t* arms, Py_ssize_t n) noexcept nogil:
        return self.common_term(arms, n)

    cdef void rate(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        if not self.scans:
            for arm in range(self.stats.n_arms):
                self.rate(arm)
            self.tournament.judge = <void*>self
            self.tournament.keys = [self.stats.mean, self.stats.count]
            tournament_start(&self.tournament, self.stats.n_arms, hidden_arms(self))
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if not self.scans:
            self.rate(arm)
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        if self.scans:
            return IndexPolicy.pick(self)
        return tournament_draw(&self.tournament, self.clock(NULL, 0), &self.rng)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        if self.scans:
            return IndexPolicy.chance(self, arm)
        return tournament_chance(&self.tournament, self.clock(NULL, 0), arm)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double clock = self.clock(arms, n)
        cdef Py_ssize_t i
        if self.scans:
            for i in range(n):
                self.rate(arms[i])
        mark_best(self, self.tournament.duel, clock, arms, n, out)
        return 0
