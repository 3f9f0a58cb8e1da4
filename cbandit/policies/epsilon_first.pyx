"""Epsilon-first, and explore-then-commit."""

from libc.math cimport floor, sqrt

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.inputs.checks cimport flag, real_between
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.random.rng cimport rng_below
from cbandit.core.state.schema cimport LOCAL, Schema
from cbandit.policies.shortcuts.greedy cimport GreedyTournament

cdef double BEYOND_ANY_MEAN = 1e300


cdef class EpsilonFirst(GreedyTournament):
    """Explores uniformly until epsilon * horizon rewards have arrived, then plays the best mean.

    Rewards may be any finite numbers.

    Args:
        horizon: The number of rounds to plan for.
        epsilon: The share of them that explore; by default 1 / sqrt(horizon).
        commit: Whether it then keeps that moment's ranking, whatever later rewards say.
        arms, seed, min_probability, salt, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.EpsilonFirst(["a", "b"], horizon=20, epsilon=0.1)
        >>> policy.update_many(["a", "b"], [30, 12])
        >>> policy.select()
        'a'
    """

    cdef double exploring_rounds, committed
    cdef bint commit
    cdef double* frozen  # The ranking at the moment of commitment.

    def __init__(self, arms, horizon, epsilon=None, commit=False, *, seed=None,
                 min_probability=0.0, salt=None, half_life=None, discount=1.0):
        if horizon is None:
            raise TypeError("EpsilonFirst needs a horizon: the number of rounds to plan for")
        self.set_up(arms, seed, min_probability, salt, NO_SUCH_KEYWORD, discount, half_life)
        self.set_horizon(horizon)
        if epsilon is None:
            epsilon = 1 / sqrt(self.horizon)
        self.epsilon, self.commit = real_between("epsilon", epsilon, 0, 1), flag("commit", commit)
        self.exploring_rounds = floor(self.epsilon * self.horizon + 1e-9)  # 0.29 * 100 is under 29.
        self.traits.learns, self.traits.evidence = self.commit, STATISTICS
        if self.commit:
            self.ranking = &self.frozen

    cdef double exploration(self) noexcept nogil:
        return not self.committed if self.commit else self.stats.rounds < self.exploring_rounds

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        self.absorb(False)
        return 0

    cdef void absorb(self, bint replaced) noexcept nogil:
        """Commit when it is time, breaking ties once and for all."""
        cdef Py_ssize_t arm, best = 0, ties = 0
        if not self.commit or self.committed or self.stats.rounds < max(self.exploring_rounds, 1):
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

    cdef dict parameters(self):
        return {"horizon": int(self.horizon), "epsilon": self.epsilon, "commit": self.commit}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.frozen, "frozen", LOCAL)
        return schema.scalar(&self.committed, "committed", LOCAL)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        self.frozen[arm] = -BEYOND_ANY_MEAN * self.committed
        return GreedyTournament.admit(self, arm, settings)

    def _sharing_obstacle(self):
        if self.commit:
            return "with commit=True, each worker could commit to a different arm"
