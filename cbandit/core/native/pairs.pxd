# Two doubles in one register. Every x86-64 processor has SSE2, so there is nothing to choose at
# run time; elsewhere these are plain structs, with the same results. No value may be NaN.

cdef extern from *:
    """
    #if defined(__SSE2__) || defined(_M_X64)
      #include <emmintrin.h>
      typedef __m128d cb_pair;
      #define cb_pair_at(p) _mm_loadu_pd(p)
      #define cb_pair_of(x) _mm_set1_pd(x)
      #define cb_pair_store(p, a) _mm_storeu_pd(p, a)
      #define cb_pair_sums(a, b) _mm_add_pd(_mm_unpacklo_pd(a, b), _mm_unpackhi_pd(a, b))
      #define cb_pair_add(a, b) _mm_add_pd(a, b)
      #define cb_pair_multiply(a, b) _mm_mul_pd(a, b)
      #define cb_pair_max(a, b) _mm_max_pd(a, b)
      #define cb_pair_swap(a) _mm_shuffle_pd(a, a, 1)
      #define cb_pair_first(a) _mm_cvtsd_f64(a)
      #define cb_pair_reaches(a, b) _mm_movemask_pd(_mm_cmpge_pd(a, b))
    #else
      typedef struct { double x, y; } cb_pair;
      static inline cb_pair cb_pair_new(double x, double y) { cb_pair p = {x, y}; return p; }
      #define cb_pair_at(p) cb_pair_new((p)[0], (p)[1])
      #define cb_pair_of(x) cb_pair_new(x, x)
      #define cb_pair_store(p, a) ((p)[0] = (a).x, (p)[1] = (a).y)
      #define cb_pair_sums(a, b) cb_pair_new((a).x + (a).y, (b).x + (b).y)
      #define cb_pair_add(a, b) cb_pair_new((a).x + (b).x, (a).y + (b).y)
      #define cb_pair_multiply(a, b) cb_pair_new((a).x * (b).x, (a).y * (b).y)
      #define cb_pair_max(a, b) cb_pair_new(fmax((a).x, (b).x), fmax((a).y, (b).y))
      #define cb_pair_swap(a) cb_pair_new((a).y, (a).x)
      #define cb_pair_first(a) ((a).x)
      #define cb_pair_reaches(a, b) (((a).x >= (b).x) + 2 * ((a).y >= (b).y))
    #endif
    """
    ctypedef struct Pair "cb_pair":
        pass

    Pair pair_at "cb_pair_at"(const double* address) noexcept nogil
    Pair pair_of "cb_pair_of"(double both) noexcept nogil
    Pair pair_add "cb_pair_add"(Pair a, Pair b) noexcept nogil
    Pair pair_multiply "cb_pair_multiply"(Pair a, Pair b) noexcept nogil
    Pair pair_max "cb_pair_max"(Pair a, Pair b) noexcept nogil
    Pair pair_swap "cb_pair_swap"(Pair a) noexcept nogil
    double pair_first "cb_pair_first"(Pair a) noexcept nogil
    unsigned pair_reaches "cb_pair_reaches"(Pair a, Pair b) noexcept nogil  # bit i: a[i] >= b[i]
