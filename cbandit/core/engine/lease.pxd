# A lease is a promise from `pick`, which spares the policy most rounds. While nothing happens but
# one arm's rewards, `pick` would return that arm again as long as
#
# - no reward is below `least_reward`, and so none that `learn` would have heeded;
# - the arm's count is at most `last_count`, and its mean is above `base + rise * count`;
# - the generator's next word is one of the `n_words` from `first_word`. `pick` would draw that word
#   alone; or, if `n_words` is 0, none at all.
#
# Meanwhile no hook is called. A lease is a cache: it never changes a draw.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t

from cbandit.core.native.intrinsics cimport likely, unlikely
from cbandit.core.random.rng cimport Rng, rng_next, rng_peek
from cbandit.core.state.stats cimport ArmStats


ctypedef struct Lease:
    Py_ssize_t arm  # -1 if there is none
    uint64_t first_word, n_words
    double least_reward, base, rise, last_count


cdef inline Lease open_lease(const ArmStats* stats, Py_ssize_t arm) noexcept nogil:
    """A lease for any reward no lower than those seen so far. The functions below narrow it."""
    return Lease(arm, 0, 0, stats.lowest, -INFINITY, 0.0, INFINITY)


cdef inline void limit_rounds(Lease* lease, const ArmStats* stats, double rounds) noexcept nogil:
    """End the lease after this many rounds, counting the pick that grants it."""
    lease.last_count = min(lease.last_count, stats.count[lease.arm] + rounds - 1.0)


cdef inline void limit_mean(
    Lease* lease, const ArmStats* stats, double mean, double rise
) noexcept nogil:
    """End the lease unless the arm's mean, on [0, 1], stays above mean + rise * (rewards from now).

    It also ends before that line reaches 1, since no rule counts a mean that rounding has carried
    past the top of the range."""
    cdef double unit = stats.high - stats.low, at_zero = mean - rise * stats.count[lease.arm]
    lease.base = stats.low + unit * (at_zero + 1e-9) + 1e-15 * fabs(stats.low)
    lease.rise = unit * rise
    limit_rounds(lease, stats, (1.0 - 1e-9 - mean) / (rise + 1e-300))


cdef inline void limit_uniform(Lease* lease, double low, double high) noexcept nogil:
    """Cover only the words for which rng_uniform is between these two, with room for rounding."""
    cdef double steps = 9007199254740992.0  # 2^53
    lease.first_word = <uint64_t><int64_t>((low + 1e-12) * steps) << 11
    lease.n_words = <uint64_t><int64_t>((high - low - 2e-12) * steps) << 11


cdef inline bint lease_holds(const Lease* lease, double count, double mean) noexcept nogil:
    return likely(count <= lease.last_count) and likely(mean > lease.base + lease.rise * count)


cdef inline bint draws_within_lease(const Lease* lease, Rng* rng) noexcept nogil:
    """Draw the word that `pick` would, if the lease covers it; otherwise leave it for `pick`."""
    if unlikely(lease.n_words != 0):
        if unlikely(rng_peek(rng) - lease.first_word >= lease.n_words):
            return False
        rng_next(rng)
    return True
