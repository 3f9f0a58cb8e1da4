# cython: cdivision=True
# A lease is a promise from `pick`, which spares the policy most rounds. While nothing happens but
# one arm's rewards, `pick` would return that arm again as long as
#
# - the arm's count is at most `last_count`, and its mean is above `base + rise * count`;
# - the generator's next word is at least `bar`. `pick` would draw that word alone; or, if `bar` is
#   0, none at all.
#
# Meanwhile neither `pick` nor `touch` is called. A lease is a cache: it never changes a draw.

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t

from cbandit.core.intrinsics cimport likely, unlikely
from cbandit.core.rng cimport Rng, rng_next, rng_peek
from cbandit.core.stats cimport ArmStats


ctypedef struct Lease:
    Py_ssize_t arm  # -1 if there is none
    uint64_t bar
    double base, rise, last_count


cdef inline Lease lease_above(
    const ArmStats* stats, Py_ssize_t arm, double mean, double rise, double rounds
) noexcept nogil:
    """For fewer than `rounds` rewards, and a line on [0, 1] that starts at `mean` and rises with
    each. It ends below 1, since a rule does not count a mean that rounding has carried past."""
    cdef double count = stats.count[arm], unit = stats.high - stats.low
    cdef double base = stats.low + unit * (mean + 1e-9 - rise * count) + 1e-15 * fabs(stats.low)
    rounds = min(rounds, (1.0 - 1e-9 - mean) / (rise + 1e-300))
    return Lease(arm, 0, base, unit * rise, count + rounds - 1.0)


cdef inline uint64_t bar_above(double risk) noexcept nogil:
    """The words from here up make rng_uniform exceed `risk`, which is at most 0.99."""
    return <uint64_t>(<int64_t>(risk * 9007199254740992.0) + 1) << 11


cdef inline bint lease_holds(const Lease* lease, double count, double mean) noexcept nogil:
    return likely(count <= lease.last_count) and likely(mean > lease.base + lease.rise * count)


cdef inline bint clears_bar(const Lease* lease, Rng* rng) noexcept nogil:
    """Draw the word that `pick` would, unless it is too low; then leave it for `pick`."""
    if unlikely(lease.bar != 0):
        if unlikely(rng_peek(rng) < lease.bar):
            return False
        rng_next(rng)
    return True
