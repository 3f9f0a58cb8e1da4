"""The random number generator: seeding, jumps and its Python face."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_New, PyCapsule_SetContext
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.string cimport memcpy

from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.inputs.checks cimport whole
from cbandit.core.random.splitmix cimport splitmix64

from _thread import RLock
from operator import index
from os import urandom

import numpy as np

cdef uint64_t GOLDEN_GAMMA = 0x9E3779B97F4A7C15ULL
cdef uint64_t[4] JUMP = [
    1733541517147835066ULL, 15395012609548302636ULL,
    12202545078643706282ULL, 4155657270789760540ULL,
]
cdef uint64_t[4] LONG_JUMP = [
    8566230491382795199ULL, 14195432079911694259ULL,
    8606660816089834049ULL, 4111957640723818037ULL,
]


cdef void rng_seed(Rng* rng, uint64_t seed) noexcept nogil:
    rng.s0 = splitmix64(seed)
    rng.s1 = splitmix64(seed + GOLDEN_GAMMA)
    rng.s2 = splitmix64(seed + 2 * GOLDEN_GAMMA)
    rng.s3 = splitmix64(seed + 3 * GOLDEN_GAMMA)


cdef void rng_seed_stream(Rng* rng, uint64_t seed, uint64_t stream) noexcept nogil:
    rng_seed(rng, splitmix64(seed) + 4 * stream * GOLDEN_GAMMA)


def checked_seed(seed):
    """`seed` as an int that fits 64 bits."""
    if isinstance(seed, bool) or not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be a whole number or None, not {seed!r}")
    seed = index(seed)
    if seed < 0 or seed >> 64:
        raise ValueError(f"seed must be between 0 and 2**64 - 1, not {seed}")
    return seed


cdef int rng_reseed(Rng* rng, object seed) except -1:
    cdef bytes entropy
    if seed is None:
        entropy = urandom(sizeof(Rng))
        memcpy(rng, <char*>entropy, sizeof(Rng))
        rng.s0 |= 1  # the all-zero state is a fixed point
    else:
        rng_seed(rng, checked_seed(seed))
    return 0


cdef void jump_by(Rng* rng, const uint64_t* polynomial) noexcept nogil:
    cdef Rng jumped = Rng(0, 0, 0, 0)
    cdef int bit
    for bit in range(256):
        if (polynomial[bit >> 6] >> (bit & 63)) & 1:
            jumped.s0 ^= rng.s0
            jumped.s1 ^= rng.s1
            jumped.s2 ^= rng.s2
            jumped.s3 ^= rng.s3
        rng_next(rng)
    rng[0] = jumped


cdef void rng_jump(Rng* rng) noexcept nogil:
    jump_by(rng, JUMP)


cdef uint64_t next_uint64(void* rng) noexcept nogil:
    return rng_next(<Rng*>rng)


cdef uint32_t next_uint32(void* rng) noexcept nogil:
    return <uint32_t>(rng_next(<Rng*>rng) >> 32)


cdef double next_double(void* rng) noexcept nogil:
    return rng_uniform(<Rng*>rng)


cdef void release_generator(object capsule) noexcept:
    Py_DECREF(<object>PyCapsule_GetContext(capsule))


@cython.no_gc_clear
cdef class Xoshiro256:
    """The xoshiro256++ generator. Wrap it in numpy.random.Generator for other distributions.

    Args:
        seed: A whole number from 0 to 2**64 - 1, a numpy.random.SeedSequence, or None for the
            system's entropy.

    Raises:
        TypeError, ValueError: The seed is anything else.

    Example:
        >>> np.random.Generator(cb.Xoshiro256(0)).normal(size=3).shape
        (3,)
    """

    def __cinit__(self):
        self.rng = &self.own
        rng_seed(self.rng, 0)
        self.lock = RLock()
        self.interface = NumpyBitGenerator(
            self.rng, next_uint64, next_uint32, next_double, next_uint64
        )

    def __init__(self, seed=None):
        if hasattr(seed, "generate_state"):
            self.state = seed.generate_state(4, np.uint64)
        else:
            rng_reseed(self.rng, seed)

    @property
    def __class__(self):
        """NumPy copies and unpickles a Generator only if isinstance() finds a BitGenerator in
        it. Inheriting from that would put NumPy's headers in ours, and slow every import."""
        from cbandit.core.random import seeds

        return seeds.Xoshiro256

    def __reduce__(self):
        return Xoshiro256, (0,), self.state

    def __setstate__(self, state):
        self.state = state

    @property
    def capsule(self):
        """The interface that numpy.random.Generator draws through."""
        capsule = PyCapsule_New(&self.interface, "BitGenerator", release_generator)
        Py_INCREF(self)
        PyCapsule_SetContext(capsule, <void*>self)
        return capsule

    @property
    def state(self):
        """The four 64-bit words of state. Assign to it to resume a stream."""
        with self.lock:
            return self.rng.s0, self.rng.s1, self.rng.s2, self.rng.s3

    @state.setter
    def state(self, words):
        words = [index(word) for word in words]
        if len(words) != 4 or not any(words) or min(words) < 0 or max(words) >> 64:
            raise ValueError(f"state must be four 64-bit words, not all zero; got {words}")
        with self.lock:
            self.rng[0] = Rng(words[0], words[1], words[2], words[3])

    @property
    def seed_seq(self):
        """A numpy.random.SeedSequence of the present state. Its spawn() advances this stream."""
        from cbandit.core.random.seeds import StreamSeeds

        return StreamSeeds(self)

    @property
    def _seed_seq(self):
        """SciPy reads it by this name."""
        return self.seed_seq

    def spawn(self, n_children):
        """A list of independent generators, seeded by four draws from this one.

        Args:
            n_children: How many.

        Raises:
            ValueError: That is negative.

        Example:
            >>> first, second = cb.Xoshiro256(0).spawn(2)
        """
        n_children = whole("n_children", n_children, 0, 1_000_000_000)
        return [Xoshiro256(seed) for seed in self.seed_seq.spawn(n_children)]

    def random_raw(self, size=None):
        """The next 64-bit output, or an array of them.

        Args:
            size: How many, up to 10**9; or None for one int.

        Example:
            >>> words = cb.Xoshiro256(0).random_raw(4)
        """
        cdef Py_ssize_t i, n = 1 if size is None else whole("size", size, 0, 1_000_000_000)
        array = np.empty(n, np.uint64)
        cdef uint64_t* outputs = <uint64_t*>data_of(array)
        with self.lock, nogil:
            for i in range(n):
                outputs[i] = rng_next(self.rng)
        return outputs[0] if size is None else array

    def random(self):
        """A uniform float in [0, 1).

        Example:
            >>> explores = cb.Xoshiro256(0).random() < 0.1
        """
        with self.lock:
            return rng_uniform(self.rng)

    def below(self, bound):
        """A uniform integer in [0, bound).

        Args:
            bound: A whole number from 1 to 2**63 - 1.

        Raises:
            ValueError: It is outside that range.

        Example:
            >>> die = 1 + cb.Xoshiro256(0).below(6)
        """
        cdef uint64_t limit = whole("bound", bound, 1, 0x7FFFFFFFFFFFFFFFLL)
        with self.lock:
            return rng_below(self.rng, limit)

    def jump(self):
        """Advance by 2**128 draws, to a stream that does not overlap this one.

        Example:
            >>> cb.Xoshiro256(0).jump()
        """
        with self.lock:
            rng_jump(self.rng)

    def long_jump(self):
        """Advance by 2**192 draws.

        Example:
            >>> cb.Xoshiro256(0).long_jump()
        """
        with self.lock:
            jump_by(self.rng, LONG_JUMP)


cdef Xoshiro256 borrow_rng(Rng* rng, object lender):
    cdef Xoshiro256 view = Xoshiro256.__new__(Xoshiro256)
    view.rng = rng
    view.interface.state = rng
    view.lender = lender
    return view
