"""The epsilon family: explore uniformly some of the time, and otherwise play the best mean."""

from libc.math cimport floor, pow, sqrt

from cbandit.core.engine.contract cimport (
    STATISTICS,
    any_visible,
    count_visible,
    grant_lease,
    invalidate,
    is_hidden,
)
from cbandit.core.engine.lease cimport Lease, limit_rounds, limit_uniform, open_lease
from cbandit.core.inputs.checks cimport flag, real_between
from cbandit.core.random.rng cimport rng_below, rng_uniform
from cbandit.core.state.table cimport LOCAL, Schema
from cbandit.core.structures.tournament cimport (
    Span,
    Tournament,
    tournament_changed,
    tournament_draw,
    tournament_is_settled,
    tournament_rival,
)
from cbandit.policies.bases.builtin cimport checked_horizon, set_up_unbounded
from cbandit.policies.bases.index cimport IndexPolicy, mark_best

cdef double BEYOND_ANY_MEAN = 1e300


cdef inline int duel(
    void* judge, Py_ssize_t a, Py_ssize_t b, double clock, Span* span
) noexcept nogil:
    """An arm with no reward has mean -inf, and so ranks below every other."""
    cdef const double* scores = (<EpsilonPolicy>judge).ranking[0]
    return (scores[a] > scores[b]) - (scores[a] < scores[b])


cdef class EpsilonPolicy(IndexPolicy):
    cdef double epsilon
    cdef bint constant  # every round explores with probability epsilon
    cdef double** ranking  # the column that greedy rounds go by

    cdef double exploration(self) noexcept nogil:
        """The probability that this round explores."""
        return self.epsilon

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if arm != self.tournament.champion or self.driver.hidden:
            tournament_changed(&self.tournament, arm, not is_hidden(self, arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef Tournament* tournament = &self.tournament
        cdef double share = self.epsilon if self.constant else self.exploration()
        if share > 0 and rng_uniform(&self.rng) < share:
            return any_visible(self)
        cdef const double* scores = self.ranking[0]
        cdef Py_ssize_t arm = tournament.champion
        if not (tournament_is_settled(tournament) and scores[arm] > scores[tournament_rival(tournament)]):
            arm = tournament_draw(tournament, 0.0, &self.rng)
        if arm == tournament.champion:
            lease_champion(self, share)
        return arm

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        cdef double share = self.exploration()
        return share / count_visible(self) + (1.0 - share) * IndexPolicy.chance(self, arm)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef double share = self.exploration()
        cdef Py_ssize_t i, ties = mark_best(self, duel, 0.0, arms, n, out)
        cdef double explored = share / n, exploited = (1.0 - share) / ties
        for i in range(n):
            out[i] = explored + exploited * out[i]
        return 0


cdef inline void lease_champion(EpsilonPolicy self, double share) noexcept nogil:
    """The share of rounds that explore never grows. Nor can it become 0, which would draw no
    word, before the rounds have doubled: t^power is under 1e200, and far from overflowing."""
    cdef Lease lease = open_lease(&self.stats, self.tournament.champion)
    lease.base = self.stats.mean[tournament_rival(&self.tournament)]
    if share > 0:
        limit_uniform(&lease, share, 1.0)
        limit_rounds(&lease, &self.stats, self.stats.rounds)
    if (share == 0 or 1e-100 < share < 0.5) and not self.traits.learns:
        grant_lease(self, lease)


cdef class EpsilonGreedy(EpsilonPolicy):
    """Explores with probability min(1, epsilon / (t + 1)**power), after trying each arm once.

    epsilon defaults to 0.1, or to 1 when power is set. Rewards may be any finite numbers.
    """

    cdef double power

    def __init__(self, arms, epsilon=None, power=0.0, *, seed=None, min_probability=0.0,
                 discount=1.0):
        cdef double decay = real_between("power", power, 0, 100), rate = 1.0 if decay else 0.1
        if epsilon is not None:
            rate = real_between("epsilon", epsilon, 0, 1e100 if decay else 1)
        set_up_unbounded(self, arms, seed, min_probability, discount)
        self.epsilon, self.power = rate, decay
        self.tournament.duel, self.ranking, self.constant = duel, &self.stats.mean, decay == 0
        self.traits.trial_pulls = 1

    cdef dict parameters(self):
        return {"epsilon": self.epsilon, "power": self.power}

    cdef double exploration(self) noexcept nogil:
        if self.power == 0:
            return self.epsilon
        cdef double t = self.stats.rounds + 1.0
        return min(self.epsilon / (t if self.power == 1 else pow(t, self.power)), 1.0)


cdef class EpsilonFirst(EpsilonPolicy):
    """Explores uniformly until epsilon * horizon rewards have arrived, then plays the best mean.

    epsilon defaults to 1 / sqrt(horizon). With commit=True it keeps that moment's best arm,
    whatever later rewards say. Rewards may be any finite numbers.
    """

    cdef double horizon, exploring_rounds, committed
    cdef bint commit
    cdef double* frozen  # the ranking at the moment of commitment

    def __init__(self, arms, horizon, epsilon=None, commit=False, *, seed=None,
                 min_probability=0.0, discount=1.0):
        cdef double rounds = checked_horizon(horizon)
        if horizon is None:
            raise TypeError("EpsilonFirst needs a horizon: the number of rounds to plan for")
        cdef double share = (
            1 / sqrt(rounds) if epsilon is None else real_between("epsilon", epsilon, 0, 1)
        )
        cdef bint commits = flag("commit", commit)
        set_up_unbounded(self, arms, seed, min_probability, discount)
        self.horizon, self.epsilon, self.commit = rounds, share, commits
        self.exploring_rounds = floor(share * rounds + 1e-9)  # 0.29 * 100 is just under 29
        self.tournament.duel, self.ranking = duel, &self.frozen if commits else &self.stats.mean
        self.traits.learns, self.traits.evidence = commits, STATISTICS

    cdef dict parameters(self):
        return {"horizon": int(self.horizon), "epsilon": self.epsilon, "commit": self.commit}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.frozen, "frozen", LOCAL)
        return schema.scalar(&self.committed, "committed", LOCAL)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        self.frozen[arm] = -BEYOND_ANY_MEAN * self.committed
        return EpsilonPolicy.admit(self, arm, settings)

    cdef double exploration(self) noexcept nogil:
        return not self.committed if self.commit else self.stats.rounds < self.exploring_rounds

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        self.absorb()
        return 0

    cdef void absorb(self) noexcept nogil:
        """Commit when it is time, breaking ties once and for all."""
        cdef Py_ssize_t arm, best = 0, ties = 0
        if not self.commit or self.committed or self.stats.rounds < self.exploring_rounds:
            return
        for arm in range(self.stats.n_arms):
            self.frozen[arm] = max(self.stats.mean[arm], -BEYOND_ANY_MEAN)
            if self.frozen[arm] > self.frozen[best]:
                best, ties = arm, 1
            elif self.frozen[arm] == self.frozen[best]:
                ties += 1
                best = arm if rng_below(&self.rng, ties) == 0 else best
        self.frozen[best] = BEYOND_ANY_MEAN
        self.committed = True
        invalidate(self)
