# splitmix64. Seeds and keys both rest on its output, which must be the same in every release.

from libc.stdint cimport uint64_t


cdef inline uint64_t splitmix64(uint64_t counter) noexcept nogil:
    """The output that follows this counter, which a step advances by the golden gamma."""
    cdef uint64_t bits = counter + 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)
