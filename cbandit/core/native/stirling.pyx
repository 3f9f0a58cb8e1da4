"""The error of Stirling's formula, by which huge factorials are divided without cancelling."""

from libc.math cimport log


cdef double stirling_series(double x) noexcept nogil:
    """The series 1/(12 z) - 1/(360 z^3) + ... is accurate for z >= 10. A smaller x is first raised
    to such a z by Gamma(x + 1) = x Gamma(x)."""
    cdef double z = x, product = 1.0
    while z < 10:
        product *= z
        z += 1.0
    cdef double r = 1.0 / (z * z)
    cdef double last_terms = 1 / 1260.0 - r * (1 / 1680.0 - r * (1 / 1188.0))
    cdef double series = (1 / 12.0 - r * (1 / 360.0 - r * last_terms)) / z
    if z == x:
        return series
    return series + (z - 0.5) * log(z) - (x - 0.5) * log(x) - (z - x) - log(product)


# Small whole counts are common, and would cost three logarithms each, so they are tabulated.
cdef double[10] WHOLE_STIRLING_ERRORS
cdef int whole_number
for whole_number in range(1, 10):
    WHOLE_STIRLING_ERRORS[whole_number] = stirling_series(whole_number)


cdef double stirling_error(double x) noexcept nogil:
    return WHOLE_STIRLING_ERRORS[<int>x] if 1 <= x < 10 and x == <int>x else stirling_series(x)
