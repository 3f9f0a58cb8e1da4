# Four doubles in one register, or in two pairs where the module is not built for AVX2. Either way
# the results have the same bits.

cimport cbandit.core.native.pairs


cdef extern from *:
    """
    #ifdef __AVX2__
      #include <immintrin.h>
      typedef __m256d cb_quad;
      #define cb_quad_at(p) _mm256_loadu_pd(p)
      #define cb_quad_of(x) _mm256_set1_pd(x)
      #define cb_quad_store(p, a) _mm256_storeu_pd(p, a)
      #define cb_quad_add(a, b) _mm256_add_pd(a, b)
      #define cb_quad_multiply(a, b) _mm256_mul_pd(a, b)
      static inline cb_quad cb_quad_sums(cb_quad a, cb_quad b, cb_quad c, cb_quad d) {
          cb_quad ab = _mm256_hadd_pd(a, b), cd = _mm256_hadd_pd(c, d);
          return _mm256_add_pd(_mm256_blend_pd(ab, cd, 12), _mm256_permute2f128_pd(ab, cd, 33));
      }
    #else
      typedef struct { cb_pair low, high; } cb_quad;
      static inline cb_quad cb_quad_new(cb_pair x, cb_pair y) { cb_quad a = {x, y}; return a; }
      #define cb_quad_at(p) cb_quad_new(cb_pair_at(p), cb_pair_at((p) + 2))
      #define cb_quad_of(x) cb_quad_new(cb_pair_of(x), cb_pair_of(x))
      static inline void cb_quad_store(double* p, cb_quad a) {
          cb_pair_store(p, a.low); cb_pair_store(p + 2, a.high);
      }
      static inline cb_quad cb_quad_add(cb_quad a, cb_quad b) {
          return cb_quad_new(cb_pair_add(a.low, b.low), cb_pair_add(a.high, b.high));
      }
      static inline cb_quad cb_quad_multiply(cb_quad a, cb_quad b) {
          return cb_quad_new(cb_pair_multiply(a.low, b.low), cb_pair_multiply(a.high, b.high));
      }
      static inline cb_quad cb_quad_sums(cb_quad a, cb_quad b, cb_quad c, cb_quad d) {
          return cb_quad_add(
              cb_quad_new(cb_pair_sums(a.low, b.low), cb_pair_sums(c.low, d.low)),
              cb_quad_new(cb_pair_sums(a.high, b.high), cb_pair_sums(c.high, d.high)));
      }
    #endif
    """
    ctypedef struct Quad "cb_quad":
        pass

    Quad quad_at "cb_quad_at"(const double* address) noexcept nogil
    Quad quad_of "cb_quad_of"(double each) noexcept nogil
    void quad_store "cb_quad_store"(double* address, Quad a) noexcept nogil
    Quad quad_add "cb_quad_add"(Quad a, Quad b) noexcept nogil
    Quad quad_multiply "cb_quad_multiply"(Quad a, Quad b) noexcept nogil
    # The sum of each one's own four cells.
    Quad quad_sums "cb_quad_sums"(Quad a, Quad b, Quad c, Quad d) noexcept nogil
