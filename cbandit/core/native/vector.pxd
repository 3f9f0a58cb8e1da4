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


cdef const Kernels* kernels() noexcept nogil
