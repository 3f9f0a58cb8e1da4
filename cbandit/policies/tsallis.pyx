"""Tsallis-INF: p = 4 / (eta (L - x))^2, with x below every L such that p sums to 1."""

from libc.math cimport fabs, sqrt

from cbandit.core.lifecycle cimport NO_SUCH_KEYWORD
from cbandit.core.native.vector cimport kernels
from cbandit.core.state.stats cimport to_unit
from cbandit.core.state.table cimport LOCAL, Schema
from cbandit.core.structures.sumtree cimport sumtree_resize, sumtree_weights
from cbandit.policies.bases.builtin cimport set_up_bounded
from cbandit.policies.bases.weights cimport (
    LossPolicy,
    floored_chance,
    importance_weighted,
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
    """

    cdef double depth  # z = eta (min L - x) / 2 at the last update: Newton's starting point
    cdef double solved_depth

    def __init__(self, arms, *, seed=None, min_probability=0.0, reward_range=(0.0, 1.0)):
        set_up_bounded(self, arms, seed, min_probability, reward_range, NO_SUCH_KEYWORD)
        self.traits.needs_propensity = True

    cdef int declare(self, Schema schema) except -1:
        LossPolicy.declare(self, schema)
        return schema.scalar(&self.depth, "depth", LOCAL)

    cdef double solve(
        self, const Py_ssize_t* arms, Py_ssize_t n, double t, double* out
    ) noexcept nogil:
        """The probabilities of these arms (NULL: all) after t rounds."""
        cdef double half_rate = 2.0 / sqrt(t + 1.0), least = self.least_loss(arms, n)
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = half_rate * (total_loss(self, arms[i] if arms else i) - least)
        for i in range(n if self.driver.hidden and not arms else 0):
            out[i] = 1e100 if self.driver.hidden[i] else out[i]
        return normalise(out, n, max(self.depth, 1.0))

    cdef int refresh_at(self, double t) except -1 nogil:
        sumtree_resize(&self.tree, self.stats.n_arms)
        self.solved_depth = self.solve(NULL, self.stats.n_arms, t, sumtree_weights(&self.tree))
        return self.build_tree()

    cdef int refresh(self) except -1 nogil:
        return self.refresh_at(self.stats.rounds)

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        self.driver.stale = True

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
            if self.driver.stale:
                self.refresh_at(self.stats.rounds - 1.0)
            self.check_plain(arm, propensity)
            self.depth = self.solved_depth
        self.observed_loss += loss
        if self.centred:
            self.learn_centred(arm, loss, propensity)
        else:
            for other in range(self.stats.n_arms):
                self.loss[other] += 0.5 * (floored_chance(self, other) >= least)
            loss -= 0.5 * (floored_chance(self, arm) >= least)
            self.loss[arm] += importance_weighted(loss, propensity)
        self.driver.stale = True
        return 0
