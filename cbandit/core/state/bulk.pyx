"""Choosing the build of the passes over arms, and the discount, which now and then needs one."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from cbandit.core.native.vector import uses_avx2

if uses_avx2:
    from cbandit.core.state._bulk_kernels_avx2 import capsule
else:
    from cbandit.core.state.bulk_kernels import capsule

cdef const Bulk* chosen = <const Bulk*>PyCapsule_GetPointer(capsule, "cbandit.Bulk")

# Rescaling by a power of two is exact. With rewards up to 1e100, squares stay finite.
cdef double LARGEST_SCALE = 2.0 ** 256


cdef const Bulk* bulk() noexcept nogil:
    return chosen


cdef bint next_reward_rescales(const ArmStats* stats) noexcept nogil:
    return stats.scale * stats.growth >= LARGEST_SCALE


cdef bint stats_age(ArmStats* stats, double growth) noexcept nogil:
    """Make future rewards weigh `growth` times more. True if every arm had to be rewritten."""
    cdef Py_ssize_t arm
    cdef double factor = 1.0 / LARGEST_SCALE
    stats.scale *= growth
    if stats.scale < LARGEST_SCALE:
        return False
    if stats.scale < 1e10 * LARGEST_SCALE:
        stats.scale *= factor
    else:
        factor, stats.scale = 1.0 / stats.scale, 1.0
    chosen.multiply(stats, factor)
    for arm in range(stats.n_arms):
        stats.awaited[arm] = stats.pending[arm] * stats.scale
    return True
