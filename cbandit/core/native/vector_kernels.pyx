# The loops that vector.pxd describes, written without calls or branches so that compilers
# vectorise them. The source fixes the order of every operation, so each build gives the same bits.

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from cbandit.core.native.doubles cimport bits_of
from cbandit.core.native.matrices cimport (
    add_products,
    add_square,
    dots,
    dots_by_four,
    multiply,
    square,
    sweep,
)
from cbandit.core.native.vector cimport ROW, Kernels


cdef extern from *:
    """
    #ifdef _MSC_VER
    #pragma fp_contract(off)
    #endif
    """

cdef enum:
    LANES = 4  # a sum is kept as this many partial sums, whatever the width of a register


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value = 0
    memcpy(&value, &bits, sizeof(double))
    return value


cdef inline double split_exp(double x, double* power) noexcept nogil:
    """Write exp(x) as power * (1 + result), where power = 2^k and x = k log 2 + r."""
    cdef double rounder = 6755399441055744.0 + 1023  # 1.5 * 2^52: adding it rounds to an integer
    cdef double bounded = 709.0 if x > 709.0 else x
    cdef double biased = bounded * 1.4426950408889634 + rounder
    cdef double k = biased - rounder
    cdef double r = (bounded - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r, r4 = r2 * r2
    # Taylor's series to r^13, in groups that can run side by side.
    cdef double low = (1 / 2.0 + r * (1 / 6.0)) + r2 * (1 / 24.0 + r * (1 / 120.0))
    cdef double middle = (1 / 720.0 + r * (1 / 5040.0)) + r2 * (1 / 40320.0 + r * (1 / 362880.0))
    cdef double high = (
        (1 / 3628800.0 + r * (1 / 39916800.0)) + r2 * (1 / 479001600.0 + r * (1 / 6227020800.0))
    )
    cdef double series = r + r2 * (low + r4 * (middle + r4 * high))
    power[0] = 0.0 if x < -708.0 else from_bits(bits_of(biased) << 52)
    return 0.0 if x < -708.0 else series


cdef inline double exp_of(double x) noexcept nogil:
    cdef double power = 0
    cdef double excess = split_exp(x, &power)
    return power * (1 + excess)


cdef inline double log1p_of(double x) noexcept nogil:
    """log(1 + x) = k log 2 + 2 atanh(s), with 2^k the power nearest to 1 + x in ratio."""
    cdef double two_52 = 4503599627370496.0
    cdef uint64_t biased = bits_of((1 + x) * 1.4142135623730951) >> 52
    cdef double power = from_bits(biased << 52)
    cdef double k = from_bits(biased | bits_of(two_52)) - (two_52 + 1023)
    cdef double s = (x + (1 - power)) / ((1 + x) + power)
    cdef double s2 = s * s, s4 = s2 * s2, s8 = s4 * s4
    cdef double low = (2 / 3.0 + s2 * (2 / 5.0)) + s4 * (2 / 7.0 + s2 * (2 / 9.0))
    cdef double high = (2 / 11.0 + s2 * (2 / 13.0)) + s4 * (2 / 15.0 + s2 * (2 / 17.0))
    return k * 0.6931471805599453 + s * (2 + s2 * (low + s8 * (high + s8 * (2 / 19.0))))


cdef inline double sum_powers(const double* values, Py_ssize_t n, int power) noexcept nogil:
    """The sum of values[i]^power, for a constant power of 1, 2 or 3."""
    cdef double[LANES] lanes = [0, 0, 0, 0]
    cdef double rest = 0
    cdef Py_ssize_t i, lane
    for i in range(n // LANES):
        for lane in range(LANES):
            lanes[lane] += raised(values[i * LANES + lane], power)
    for i in range(n - n % LANES, n):
        rest += raised(values[i], power)
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]) + rest


cdef inline double raised(double x, int power) noexcept nogil:
    return x if power == 1 else x * x if power == 2 else x * x * x


cdef void exp_each(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = exp_of(values[i])


cdef void expm1_each(double* values, Py_ssize_t n) noexcept nogil:
    cdef double power = 0, excess
    cdef Py_ssize_t i
    for i in range(n):
        excess = split_exp(values[i], &power)
        values[i] = power * excess + (power - 1)


cdef void log1p_each(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = log1p_of(values[i])


cdef double exp_sum(
    const double* values, Py_ssize_t n, double factor, double offset, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = exp_of(factor * (values[i] - offset))
    return sum_powers(out, n, 1)


cdef void inverse_sums(
    const double* values, Py_ssize_t n, double x, double* inverse, double* sums
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        inverse[i] = 1 / (values[i] - x)
    sums[0] = sum_powers(inverse, n, 2)
    sums[1] = sum_powers(inverse, n, 3)


cdef void multiply_rows(
    const double* rows, Py_ssize_t n, const double* matrix, double* out
) noexcept nogil:
    cdef double total
    cdef Py_ssize_t i, j, k
    cdef double[ROW] row
    for i in range(n):
        memcpy(row, rows + i * ROW, sizeof(row))
        for k in range(ROW):
            total = row[0] * matrix[k]
            for j in range(1, ROW):
                total += row[j] * matrix[j * ROW + k]
            out[i * ROW + k] = total


cdef Kernels table = Kernels(
    exp=exp_each,
    expm1=expm1_each,
    log1p=log1p_each,
    exp_sum=exp_sum,
    inverse_sums=inverse_sums,
    multiply_rows=multiply_rows,
    square=square,
    multiply=multiply,
    add_square=add_square,
    dots=dots,
    dots_by_four=dots_by_four,
    add_products=add_products,
    sweep=sweep,
)
capsule = PyCapsule_New(&table, "cbandit.Kernels", NULL)
