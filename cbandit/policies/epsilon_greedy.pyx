"""Epsilon-greedy."""

from libc.math cimport pow

from cbandit.core.inputs.checks cimport real_between
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.policies.shortcuts.greedy cimport GreedyTournament


cdef class EpsilonGreedy(GreedyTournament):
    """Plays each arm once. Then it explores with probability min(1, epsilon / (t + 1)**power).

    To explore is to play any arm uniformly. Otherwise it plays the best mean. Rewards may be any
    finite numbers.

    Args:
        epsilon: By default 0.1, or 1 when `power` is set.
        power: How fast exploration fades, from 0 (the default) to 100.
        arms, seed, min_probability, salt, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.EpsilonGreedy(["a", "b"], epsilon=0.5)
        >>> policy.update_many(["a", "b"], [30, 12])
        >>> policy.probabilities().tolist()
        [0.75, 0.25]
    """

    cdef double power

    def __init__(self, arms, epsilon=None, power=0.0, *, seed=None, min_probability=0.0, salt=None,
                 half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, NO_SUCH_KEYWORD, discount, half_life)
        self.power = real_between("power", power, 0, 100)
        if epsilon is None:
            epsilon = 1.0 if self.power else 0.1
        self.epsilon = real_between("epsilon", epsilon, 0, 1e100 if self.power else 1)
        self.traits.trial_pulls = 1

    cdef double exploration(self) noexcept nogil:
        if self.power == 0:
            return self.epsilon
        cdef double t = self.stats.rounds + 1.0
        return min(self.epsilon / (t if self.power == 1 else pow(t, self.power)), 1.0)

    cdef dict parameters(self):
        return {"epsilon": self.epsilon, "power": self.power}
