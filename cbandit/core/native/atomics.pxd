# Atomic operations on 64-bit words.

from libc.stdint cimport int64_t


cdef extern from *:
    """
    #include <stdint.h>
    #if defined(_MSC_VER) && !defined(__clang__)
      #include <intrin.h>
      #define cb_load(p) _InterlockedOr64((volatile __int64*)(p), 0)
      #define cb_store(p, v) ((void)_InterlockedExchange64((volatile __int64*)(p), v))
      #define cb_add(p, v) ((void)_InterlockedExchangeAdd64((volatile __int64*)(p), v))
      #define cb_swap_zero(p, v) (!_InterlockedCompareExchange64((volatile __int64*)(p), v, 0))
      #define cb_store_zero(p) cb_store(p, 0)
    #else
      #define cb_load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
      #define cb_store(p, v) __atomic_store_n(p, v, __ATOMIC_SEQ_CST)
      #define cb_add(p, v) ((void)__atomic_fetch_add(p, v, __ATOMIC_SEQ_CST))
      #define cb_swap_zero(p, v) __sync_bool_compare_and_swap(p, 0, v)
      #define cb_store_zero(p) __atomic_store_n(p, 0, __ATOMIC_RELEASE)
    #endif
    #ifdef Py_GIL_DISABLED
      #define cb_claim(p, v) cb_swap_zero(p, v)
      #define cb_unclaim(p) cb_store_zero(p)
      #define cb_peek(p) cb_load(p)
    #else
      #define cb_claim(p, v) (*(p) == 0 ? (*(p) = (v), 1) : 0)
      #define cb_unclaim(p) ((void)(*(p) = 0))
      #define cb_peek(p) (*(p))
    #endif
    """
    int64_t atomic_load "cb_load"(int64_t* word) noexcept nogil
    void atomic_store "cb_store"(int64_t* word, int64_t value) noexcept nogil
    void atomic_add "cb_add"(int64_t* word, int64_t value) noexcept nogil

    # For words touched only with the GIL held: atomic on free-threaded builds, plain elsewhere.
    bint claim "cb_claim"(int64_t* word, int64_t value) noexcept  # 0 -> value, if it was 0
    void unclaim "cb_unclaim"(int64_t* word) noexcept
    int64_t peek "cb_peek"(int64_t* word) noexcept
