"""Gittins in O(log K) a round: every index is kept, in a tournament whose champion is leased."""

from libc.math cimport floor

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_rounds, open_lease
from cbandit.core.engine.mask cimport hidden_arms, is_hidden
from cbandit.core.native.doubles cimport mark_largest
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.decay cimport is_discounted
from cbandit.core.state.schema cimport CACHE, Schema
from cbandit.core.state.stats cimport unit_mean
from cbandit.core.structures.tournament cimport (
    Span,
    tournament_chance,
    tournament_changed,
    tournament_draw,
    tournament_free,
    tournament_rival,
    tournament_start,
)


cdef int duel(void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span) noexcept nogil:
    cdef const double* cached = (<CachedIndices>judge).cached
    return (cached[a] > cached[b]) - (cached[a] < cached[b])


cdef class CachedIndices(LearnedPriorPolicy):
    """Under a discount every index moves in every round, and the plain base does the work."""

    def __dealloc__(self):
        tournament_free(&self.tournament)

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.cached, "cached", CACHE)
        return LearnedPriorPolicy.declare(self, schema)

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        if is_discounted(&self.stats):
            return 0
        self.cached_term = self.common_term(NULL, 0)
        for arm in range(self.stats.n_arms):
            self.cached[arm] = LearnedPriorPolicy.index(self, arm, self.cached_term)
        self.tournament.duel, self.tournament.judge = duel, <void*>self
        self.tournament.keys = [self.cached, self.cached]
        return tournament_start(&self.tournament, self.stats.n_arms, hidden_arms(self))

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if not is_discounted(&self.stats):
            self.cached[arm] = LearnedPriorPolicy.index(self, arm, self.cached_term)
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        if not has_caches(self):
            return LearnedPriorPolicy.pick(self)
        cdef Py_ssize_t arm = tournament_draw(&self.tournament, 0.0, &self.rng)
        if arm == self.tournament.champion and self.stats.n_pending == 0 and self.stats.n_arms > 1:
            lease_champion(self, arm)
        return arm

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        if not has_caches(self):
            return LearnedPriorPolicy.chance(self, arm)
        return tournament_chance(&self.tournament, 0.0, arm)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef Py_ssize_t i
        if not has_caches(self):
            return LearnedPriorPolicy.weigh(self, arms, n, out)
        for i in range(n):
            out[i] = self.cached[arms[i]]
        mark_largest(out, n)
        return 0


cdef inline bint has_caches(CachedIndices self) except -1 nogil:
    if is_discounted(&self.stats):
        return False
    if unlikely(self.common_term(NULL, 0) != self.cached_term):
        self.refresh()
    return True


cdef void lease_champion(CachedIndices self, Py_ssize_t arm) noexcept nogil:
    """Let its mean fall by half of its relative lead, and spend the rest on more pulls.

    Over the lease its bonus is least at the last count. At a fixed mean, its posterior mean is
    least at the first count or the last. Pending selections shrink the bonus and not the posterior
    mean, so two indices bound all those that it can have. The lease ends before the next fit.
    """
    cdef double rival = self.cached[tournament_rival(&self.tournament)]
    cdef double pulls = self.stats.count[arm], lead = 1.0 - rival / self.cached[arm]
    cdef double rounds = min(self.unheeded_rewards(), floor(4.0 * lead * pulls))
    if rounds < 4:
        return
    cdef double mean = unit_mean(&self.stats, arm) * (1.0 - 0.5 * lead), last = pulls + rounds
    cdef double least = min(
        self.index_given(arm, pulls, mean * pulls, rounds, self.cached_term),
        self.index_given(arm, last, mean * last, 0.0, self.cached_term),
    )
    cdef Lease lease = open_lease(&self.stats, arm)
    if least > rival * (1.0 + 1e-9):
        limit_mean(&lease, &self.stats, mean, 0.0)
        limit_rounds(&lease, &self.stats, rounds)
        grant_lease(self, lease)
