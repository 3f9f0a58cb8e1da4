"""Exp3's lease. A full reward is no loss and changes no weight, so an arm that is mostly drawn and
mostly brings one is leased until it does not."""

from cbandit.core.engine.caches cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_rounds
from cbandit.core.engine.pending cimport note_propensity
from cbandit.core.native.intrinsics cimport unlikely
from cbandit.core.structures.sumtree cimport sumtree_draw
from cbandit.policies.bases.exponential cimport keep_in_range
from cbandit.policies.bases.weights cimport share_in_tree
from cbandit.policies.shortcuts.weight_lease cimport lease_of_weight


cdef class LeasedFavourite(ExponentialPolicy):
    # A round is one chain of slow steps (draw, divide, exponentiate, sum), each waiting for the
    # last. This tells the simulator to interleave two runs, so that the processor overlaps them.
    _waits_on_arithmetic = True

    cdef double rate_lasts(self) noexcept nogil:
        return 0.0

    cdef Py_ssize_t pick(self) except -1 nogil:
        keep_in_range(self)
        cdef Py_ssize_t arm = sumtree_draw(&self.tree, &self.rng)
        cdef double chance = share_in_tree(self, arm)
        cdef double mean = (self.stats.mean[arm] - self.stats.low) * self.stats.per_unit
        note_propensity(self, chance)
        if unlikely(mean * chance > 0.7) and not self.centred:
            lease_favourite(self, arm)
        return arm


cdef void lease_favourite(LeasedFavourite self, Py_ssize_t arm) noexcept nogil:
    cdef double rounds = self.rate_lasts() - 1.0  # `learn` must see the last round.
    cdef Lease lease = lease_of_weight(self, arm)
    lease.least_reward = self.stats.high
    limit_rounds(&lease, &self.stats, rounds)
    if rounds >= 1:
        grant_lease(self, lease)
