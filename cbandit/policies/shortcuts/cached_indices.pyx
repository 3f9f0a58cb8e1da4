"""Gittins in O(log K) a round: every index is kept, in a tree, and the leader is leased."""

from libc.math cimport INFINITY, floor, sqrt

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_rounds, open_lease
from cbandit.core.engine.mask cimport is_hidden
from cbandit.core.native.doubles cimport mark_largest
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.state.decay cimport is_discounted
from cbandit.core.state.stats cimport unit_mean
from cbandit.core.structures.maxtree cimport (
    maxtree_best_besides,
    maxtree_build,
    maxtree_chance,
    maxtree_draw,
    maxtree_free,
    maxtree_put,
    maxtree_resize,
    maxtree_score,
    maxtree_set,
)


cdef class CachedIndices(LearnedPriorPolicy):
    """Under a discount every index moves in every round, and the plain base does the work."""

    def __dealloc__(self):
        maxtree_free(&self.tree)

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t arm
        if not is_discounted(&self.stats):
            self.cached_term = self.common_term(NULL, 0)
            maxtree_resize(&self.tree, self.stats.n_arms)
            for arm in range(self.stats.n_arms):
                maxtree_put(&self.tree, arm, visible_index(self, arm))
            maxtree_build(&self.tree)
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        if not is_discounted(&self.stats):
            maxtree_set(&self.tree, arm, visible_index(self, arm))

    cdef Py_ssize_t pick(self) except -1 nogil:
        if not has_caches(self):
            return LearnedPriorPolicy.pick(self)
        cdef Py_ssize_t arm = maxtree_draw(&self.tree, &self.rng)
        if arm == self.last_pick and self.stats.n_pending == 0:
            lease_leader(self, arm)
        self.last_pick = arm
        return arm

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        if not has_caches(self):
            return LearnedPriorPolicy.chance(self, arm)
        return maxtree_chance(&self.tree, arm)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        cdef Py_ssize_t i
        if not has_caches(self):
            return LearnedPriorPolicy.weigh(self, arms, n, out)
        for i in range(n):
            out[i] = maxtree_score(&self.tree, arms[i])
        mark_largest(out, n)
        return 0


cdef inline double visible_index(CachedIndices self, Py_ssize_t arm) noexcept nogil:
    if is_hidden(self, arm):
        return -INFINITY
    return LearnedPriorPolicy.index(self, arm, self.cached_term)


cdef inline bint has_caches(CachedIndices self) except -1 nogil:
    if is_discounted(&self.stats):
        return False
    if unlikely(self.common_term(NULL, 0) != self.cached_term):
        self.refresh()
    return True


cdef void lease_leader(CachedIndices self, Py_ssize_t arm) noexcept nogil:
    """Let its mean fall by most of its relative lead, and spend the rest on more pulls.

    Over the lease its bonus is least at the last count. At a fixed mean, its posterior mean is
    least at the first count or the last. Pending selections shrink the bonus and not the posterior
    mean, so two indices bound all those that it can have. The lease ends before the next fit.
    """
    cdef double rival = max(maxtree_best_besides(&self.tree, arm), 0.0)
    cdef double pulls = self.stats.count[arm], lead = 1.0 - rival / maxtree_score(&self.tree, arm)
    cdef double mean = unit_mean(&self.stats, arm)
    # The bonus is about this share of the index, and shrinks like the root of the pulls.
    cdef double bonus = sqrt((1.0 - mean) / (mean * pulls + 1.0)) + 1.0 / (pulls + 1.0)
    cdef double rounds = min(self.unheeded_rewards(), floor(0.25 * lead / bonus * pulls))
    if rounds < 4:
        return
    cdef double last = pulls + rounds
    mean *= 1.0 - 0.7 * lead
    cdef double least = min(
        self.index_given(arm, pulls, mean * pulls, rounds, self.cached_term),
        self.index_given(arm, last, mean * last, 0.0, self.cached_term),
    )
    cdef Lease lease = open_lease(&self.stats, arm)
    if least > rival * (1.0 + 1e-9):
        limit_mean(&lease, &self.stats, mean, 0.0)
        limit_rounds(&lease, &self.stats, rounds)
        grant_lease(self, lease)
