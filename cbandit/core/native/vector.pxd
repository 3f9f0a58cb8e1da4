# Array loops, run with AVX2 where the processor has it. Either way the results have the same bits.

cdef enum:
    ROW = 16  # the length of the rows that `multiply_rows` takes

cdef struct Kernels:
    # Replace each value v by exp(v), exp(v) - 1 or log(1 + v), within a few units in the last
    # place. Exponents below -708 count as -inf and those above 709 as 709. log1p needs
    # -1 < v < 1e300.
    void (*exp)(double* values, Py_ssize_t n) noexcept nogil
    void (*expm1)(double* values, Py_ssize_t n) noexcept nogil
    void (*log1p)(double* values, Py_ssize_t n) noexcept nogil

    # out[i] = exp(factor * (values[i] - offset)); returns their sum. `out` may be `values`.
    double (*exp_sum)(
        const double* values, Py_ssize_t n, double factor, double offset, double* out
    ) noexcept nogil

    # inverse[i] = 1 / (values[i] - x); sums[0] and sums[1] get the sums of its squares and cubes.
    void (*inverse_sums)(
        const double* values, Py_ssize_t n, double x, double* inverse, double* sums
    ) noexcept nogil

    # out = rows @ matrix, for n rows and a ROW by ROW matrix, all in C order.
    void (*multiply_rows)(
        const double* rows, Py_ssize_t n, const double* matrix, double* out
    ) noexcept nogil

    # These take symmetric matrices of n rows as triangles: see triangle.pxd. Vectors are padded.
    # out = the triangle whose dot product with any triangle V is z' V z.
    void (*square)(const double* z, Py_ssize_t n, double* out) noexcept nogil
    # out = V z; and V += factor u u'.
    void (*multiply)(const double* V, const double* z, Py_ssize_t n, double* out) noexcept nogil
    void (*add_square)(double* V, const double* u, Py_ssize_t n, double factor) noexcept nogil

    # out[r] = row r of the matrix . vector, for each r of the n in `rows`. `width` is padded.
    void (*dots)(
        const double* matrix, Py_ssize_t width, const Py_ssize_t* rows, Py_ssize_t n,
        const double* vector, double* out,
    ) noexcept nogil
    # The same, to the bit, for four vectors in a row: out[4 r + i] is for vector i.
    void (*dots_by_four)(
        const double* matrix, Py_ssize_t width, const Py_ssize_t* rows, Py_ssize_t n,
        const double* vectors, double* out,
    ) noexcept nogil

    # Add weight y y' to a lower triangle that is stored row by row, with no padding.
    void (*add_products)(double* sums, const double* y, Py_ssize_t n, double weight) noexcept nogil

    # Beaton's sweep of the first n - 1 rows of a triangle of n rows:
    # [[A, b], [b', c]] becomes [[-inv(A), inv(A) b], [., c - b' inv(A) b]]. Pivot i is taken to be
    # at least least[i]. `work` has room for a padded row.
    void (*sweep)(double* V, Py_ssize_t n, const double* least, double* work) noexcept nogil


cdef const Kernels* kernels() noexcept nogil
