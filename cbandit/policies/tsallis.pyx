"""Tsallis-INF: p = 4 / (eta (L - x))^2, with x below every L such that p sums to 1."""

from libc.math cimport fabs, sqrt

from cbandit.core.engine.caches cimport set_stale
from cbandit.core.engine.mask cimport hidden_arms, is_hidden
from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.native.vector cimport kernels
from cbandit.core.state.schema cimport TUNING, Schema
from cbandit.core.state.stats cimport to_unit
from cbandit.core.structures.sumtree cimport sumtree_resize, sumtree_weights
from cbandit.policies.bases.losses cimport (
    LossPolicy,
    check_plain,
    importance_weighted,
    recall_weights,
    recalled_chance,
    total_loss,
)


cdef double normalise(double* cells, Py_ssize_t n, double depth) noexcept nogil:
    """Turn cells d >= 0, one of them 0, into 1 / (d + z)^2 that sum to 1. Returns z.

    The sum to the power -1/2 is concave and nearly linear in z, so Newton's method on that
    takes two or three steps from `depth`, the last round's z.
    """
    cdef double[256] inverses
    cdef double[2] sums
    cdef double squares, cubes, step
    cdef Py_ssize_t i
    for _ in range(100):
        squares = cubes = 0.0
        for i in range(0, n, 256):
            kernels().inverse_sums(cells + i, min(n - i, 256), -depth, inverses, sums)
            squares += sums[0]
            cubes += sums[1]
        step = (sqrt(squares) - 1.0) * (squares / cubes)
        depth = max(depth + step, 1.0)
        if not fabs(step) > 1e-6 * depth:  # the error left is about its square
            break
    for i in range(n):
        cells[i] = 1.0 / ((cells[i] + depth) * (cells[i] + depth))
    return depth


cdef class TsallisINF(LossPolicy):
    """Near-optimal on both stochastic and adversarial rewards, with nothing to tune.

    A round takes time linear in the number of arms. A late reward needs the propensity that
    choose() returned.

    Args:
        arms, seed, min_probability, salt, reward_range: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.TsallisINF(["a", "b"])
        >>> arm, propensity = policy.choose()
        >>> policy.update(arm, 0.0, propensity)
    """

    cdef double depth  # z = eta (min L - x) / 2 at the last update: Newton's starting point
    cdef double solved_depth

    def __init__(self, arms, *, seed=None, min_probability=0.0, salt=None, reward_range=(0.0, 1.0)):
        self.set_up(arms, seed, min_probability, salt, reward_range, NO_SUCH_KEYWORD, None)
        self.traits.needs_propensity = True

    cdef int declare(self, Schema schema) except -1:
        LossPolicy.declare(self, schema)
        return schema.scalar(&self.depth, "depth", TUNING)

    cdef double solve(
        self, const Py_ssize_t* arms, Py_ssize_t n, double t, double* out
    ) noexcept nogil:
        """The probabilities of these arms (NULL: all) after t rounds."""
        cdef double half_rate = 2.0 / sqrt(t + 1.0), least = self.least_loss(arms, n)
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = half_rate * (total_loss(self, arms[i] if arms else i) - least)
        if hidden_arms(self) and arms == NULL:
            for i in range(n):
                out[i] = 1e100 if is_hidden(self, i) else out[i]
        return normalise(out, n, max(self.depth, 1.0))

    cdef int refresh_at(self, double t) except -1 nogil:
        sumtree_resize(&self.tree, self.stats.n_arms)
        self.solved_depth = self.solve(NULL, self.stats.n_arms, t, sumtree_weights(&self.tree))
        return self.build_tree()

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        set_stale(self, True)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        self.solve(arms, n, self.stats.rounds, out)
        return 0

    cdef double least_propensity(self) noexcept nogil:
        return 16.0 / max(self.stats.rounds, 1.0)

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        """Every arm with p >= eta^2 is charged 1/2, and the played one the weighted difference,
        which lowers the variance."""
        cdef double loss = 1.0 - to_unit(&self.stats, reward), least = self.least_propensity()
        cdef Py_ssize_t other
        if not self.centred:
            recall_weights(self)
            check_plain(self, arm, propensity)
            self.depth = self.solved_depth
        self.observed_loss += loss
        if self.centred:
            self.learn_centred(arm, loss, propensity)
        else:
            for other in range(self.stats.n_arms):
                self.loss[other] += 0.5 * (recalled_chance(self, other) >= least)
            loss -= 0.5 * (recalled_chance(self, arm) >= least)
            self.loss[arm] += importance_weighted(loss, propensity)
        return 0
