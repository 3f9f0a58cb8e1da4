# cython: cdivision=True
# xoshiro256++ (Blackman and Vigna). An Rng is a plain value: use each from one thread at a time.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cbandit.core.native.intrinsics cimport multiply_high, unlikely


ctypedef struct Rng:
    uint64_t s0, s1, s2, s3

# Fill the state from splitmix64. The streams of one seed take disjoint parts of its output.
cdef void rng_seed(Rng* rng, uint64_t seed) noexcept nogil
cdef void rng_seed_stream(Rng* rng, uint64_t seed, uint64_t stream) noexcept nogil
# Seed from a Python int, or from the system's entropy if it is None.
cdef int rng_reseed(Rng* rng, object seed) except -1
cdef void rng_jump(Rng* rng) noexcept nogil  # 2^128 draws ahead


cdef inline uint64_t rng_peek(const Rng* rng) noexcept nogil:
    """What rng_next will return."""
    cdef uint64_t both = rng.s0 + rng.s3
    return ((both << 23) | (both >> 41)) + rng.s0


cdef inline uint64_t rng_next(Rng* rng) noexcept nogil:
    cdef uint64_t s0 = rng.s0, s1 = rng.s1, s2 = rng.s2 ^ s0, s3 = rng.s3 ^ s1
    cdef uint64_t word = rng_peek(rng)
    rng.s0 = s0 ^ s3
    rng.s1 = s1 ^ s2
    rng.s2 = s2 ^ (s1 << 17)
    rng.s3 = (s3 << 45) | (s3 >> 19)
    return word


cdef inline double rng_uniform(Rng* rng) noexcept nogil:
    """A multiple of 2^-53 in [0, 1)."""
    return <int64_t>(rng_next(rng) >> 11) * 1.1102230246251565e-16


cdef inline uint64_t rng_below(Rng* rng, uint64_t bound) noexcept nogil:
    """An unbiased integer in [0, bound), for bound > 0: Lemire's multiply and reject."""
    cdef uint64_t bits = rng_next(rng)
    while unlikely(bits * bound < bound) and bits * bound < (0 - bound) % bound:
        bits = rng_next(rng)
    return multiply_high(bits, bound)


# NumPy's bitgen_t, restated so that nothing here needs NumPy's headers.
ctypedef struct NumpyBitGenerator:
    void* state
    uint64_t (*next_uint64)(void*) noexcept nogil
    uint32_t (*next_uint32)(void*) noexcept nogil
    double (*next_double)(void*) noexcept nogil
    uint64_t (*next_raw)(void*) noexcept nogil


cdef class Xoshiro256:
    cdef Rng* rng  # It points at `own`, or at a state that `lender` keeps alive.
    cdef Rng own
    cdef object lender
    cdef NumpyBitGenerator interface
    cdef readonly object lock
    """The reentrant lock that each draw holds, which numpy.random.Generator takes too."""

cdef Xoshiro256 borrow_rng(Rng* rng, object lender)
