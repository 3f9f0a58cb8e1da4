# ln Gamma(x) - ((x - 1/2) ln x - x + ln(2 pi) / 2), for x > 0. It is also that of x! = x Gamma(x).
cdef double stirling_error(double x) noexcept nogil
