"""Thompson sampling for rewards of unknown mean and variance.

An arm's posterior is mean + sqrt(variance / n) T, with T a Student t on n - 1 degrees of
freedom. The variance is the arm's own, but never less than that of all rewards together. Nothing
depends on the rewards' unit or offset.

An arm whose rewards are all equal (no purchase yet) has shown nothing about its scale, so it keeps
at most 2 degrees of freedom. Its chance then falls like 1 / n, and its pulls grow like sqrt(t).
"""

from libc.math cimport sqrt

from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.random.samplers cimport student
from cbandit.core.state.decay cimport forgets, forgetting_rate, unscaled
from cbandit.core.state.schema cimport Schema
from cbandit.core.state.spread cimport pooled_mean, pooled_variance
from cbandit.policies.bases.sampling cimport Student
from cbandit.policies.numerics.quadrature cimport student_win_chances
from cbandit.policies.shortcuts.student_thinning cimport StudentThinning


cdef class GaussianThompson(StudentThinning):
    """Thompson sampling for any finite rewards, such as revenue, in any unit.

    It plays each arm twice, then the largest draw from the Student-t posteriors of the means.

    Args:
        arms, seed, min_probability, salt, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.GaussianThompson(["basic", "premium"])
        >>> policy.update(policy.select(), 49.0)
    """

    cdef double least_pulls  # A draw is never wider than that of an arm with this many.

    def __init__(self, arms, *, seed=None, min_probability=0.0, salt=None,
                 half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, NO_SUCH_KEYWORD, discount, half_life)
        self.traits.trial_pulls = 1.0 if forgets(&self.stats) else 2.0

    cdef inline Student belief(self, Py_ssize_t arm, double pooled, double least) noexcept nogil:
        """An arm still waiting for its second reward is treated as if it had two; and for its
        first, as if they had the pooled mean."""
        cdef double n = max(unscaled(&self.stats, self.stats.count[arm]), 2.0)
        if not pooled > 0:  # All rewards are equal, and any unit is as good as another.
            return Student(0.0, sqrt(1.0 / n), n - 1.0)
        cdef double own = self.stats.spread[arm] / (self.stats.scale * (n - 1.0))
        cdef double mean = self.stats.mean[arm]
        if not self.stats.count[arm] > 0:
            mean = pooled_mean(&self.stats)
        cdef bint varied = own > 1e-24 * mean * mean  # Rounding leaves less than this.
        cdef double dof = n - 1.0 if varied else min(n - 1.0, 2.0)
        return Student(mean, sqrt(max(own, pooled) / max(n, least)), dof)

    cdef Student posterior(self, Py_ssize_t arm, double pooled) noexcept nogil:
        return self.belief(arm, pooled, self.least_pulls)

    cdef double draw(self, Py_ssize_t arm) noexcept nogil:
        cdef Student belief = self.belief(arm, pooled_variance(&self.stats), self.least_pulls)
        return belief.location + belief.scale * student(&self.rng, belief.dof)

    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i
        cdef Student belief
        cdef double least = self.least_pulls if as_drawn else 0.0
        for i in range(n):
            belief = self.belief(arms[i], pooled_variance(&self.stats), least)
            work[i], work[n + i], work[2 * n + i] = belief.location, belief.scale, belief.dof
        return student_win_chances(work, work + n, work + 2 * n, n, out)

    cdef int refresh(self) except -1 nogil:
        """A memory of under 30 rewards an arm cannot pay for relearning every arm that it forgets.
        Draws are then narrowed until the K forgotten arms, whose tails are Cauchy's, together win
        a small share of rounds. The narrowing fades quickly with a longer memory."""
        cdef double crowding = min(30.0 * self.stats.n_arms * forgetting_rate(&self.stats), 1.0)
        self.least_pulls = (3.0 * self.stats.n_arms * crowding ** 2) ** 2
        return StudentThinning.refresh(self)

    cdef int declare(self, Schema schema) except -1:
        schema.spread(&self.stats.spread, "spread", &self.stats.count, &self.stats.total)
        return StudentThinning.declare(self, schema)
