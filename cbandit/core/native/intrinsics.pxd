# The few operations that C has no portable spelling for.

from libc.stdint cimport uint64_t


cdef extern from *:
    """
    #include <stdint.h>
    #if defined(_MSC_VER) && !defined(__clang__)
      #include <intrin.h>
      #define cb_multiply_high(a, b) __umulh(a, b)
      static inline int cb_lowest_bit(uint64_t x) {
          unsigned long i; _BitScanForward64(&i, x); return (int)i;
      }
      #define cb_prefetch(p) ((void)(p))
    #else
      #define cb_multiply_high(a, b) ((uint64_t)(((__uint128_t)(a) * (b)) >> 64))
      #define cb_lowest_bit(x) __builtin_ctzll(x)
      #define cb_prefetch(p) __builtin_prefetch(p)
    #endif
    """
    uint64_t multiply_high "cb_multiply_high"(uint64_t a, uint64_t b) noexcept nogil
    int lowest_bit "cb_lowest_bit"(uint64_t bits) noexcept nogil  # Its position, for bits > 0.
    void prefetch "cb_prefetch"(const void* address) noexcept nogil


cdef extern from "Python.h":
    bint likely(bint condition) noexcept nogil
    bint unlikely(bint condition) noexcept nogil
