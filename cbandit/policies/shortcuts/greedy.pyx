"""The epsilon family's best mean in O(log K), by a tournament whose champion is leased."""

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_rounds, limit_uniform, open_lease
from cbandit.core.engine.mask cimport any_visible, count_visible, hidden_arms, is_hidden
from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.structures.tournament cimport (
    Span,
    tournament_chance,
    tournament_changed,
    tournament_draw,
    tournament_free,
    tournament_is_settled,
    tournament_rival,
    tournament_start,
)


cdef int duel(void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span) noexcept nogil:
    cdef const double* scores = (<EpsilonPolicy>judge).ranking[0]
    return (scores[a] > scores[b]) - (scores[a] < scores[b])


cdef class GreedyTournament(EpsilonPolicy):
    def __dealloc__(self):
        tournament_free(&self.tournament)

    cdef int refresh(self) except -1 nogil:
        self.tournament.duel, self.tournament.judge = duel, <void*>self
        self.tournament.keys = [self.stats.mean, self.stats.count]
        return tournament_start(&self.tournament, self.stats.n_arms, hidden_arms(self))

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if arm != self.tournament.champion or hidden_arms(self):
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef Tournament* tournament = &self.tournament
        cdef double share = self.exploration()
        if share > 0 and rng_uniform(&self.rng) < share:
            return any_visible(self)
        cdef const double* scores = self.ranking[0]
        cdef Py_ssize_t arm = tournament.champion
        if not tournament_is_settled(tournament) or (
            scores[arm] <= scores[tournament_rival(tournament)]
        ):
            arm = tournament_draw(tournament, 0.0, &self.rng)
        if arm == tournament.champion:
            lease_champion(self, share)
        return arm

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        cdef double share = self.exploration()
        cdef double greedy = tournament_chance(&self.tournament, 0.0, arm)
        return share / count_visible(self) + (1.0 - share) * greedy


cdef inline void lease_champion(GreedyTournament self, double share) noexcept nogil:
    """The lease covers the words that do not explore, since that share never grows. A share of 0
    would draw no word at all, but one above 1e-100 cannot underflow before the rounds double."""
    cdef Lease lease = open_lease(&self.stats, self.tournament.champion)
    lease.base = self.stats.mean[tournament_rival(&self.tournament)]
    if share > 0:
        limit_uniform(&lease, share, 1.0)
        limit_rounds(&lease, &self.stats, self.stats.rounds)
    if (share == 0 or 1e-100 < share < 0.5) and not self.traits.learns:
        grant_lease(self, lease)
