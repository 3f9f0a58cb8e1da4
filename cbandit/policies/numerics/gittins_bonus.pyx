"""Solving for z by a table of cubics, to within 1e-7 of z^2 / 2."""

from libc.math cimport M_PI, M_SQRT1_2, erfc, exp, fabs, ldexp, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from cbandit.core.native.doubles cimport bits_of

cdef enum:
    PIECE_BITS = 4  # Each doubling of h has 16 pieces, which the leading bits of h number.
    PIECES = 64 << PIECE_BITS
    OTHER_BITS = 52 - PIECE_BITS

cdef double[PIECES + 1] levels  # At the start of each piece.
cdef double[PIECES + 1] slopes  # Of the level against h.


cdef inline double start_of(int piece) noexcept:
    return ldexp(1.0 + ldexp(piece % (1 << PIECE_BITS), -PIECE_BITS), piece >> PIECE_BITS)


cdef void fill_table() noexcept:
    """Newton's method on ln z - ln L(z) = ln h, where L is the normal loss function."""
    cdef double h, tail, loss, step, growth = 0.0, z = 0.3
    cdef int piece
    for piece in range(PIECES + 1):
        h, step = start_of(piece), 1.0
        while fabs(step) > 1e-7:  # The error left is about its square.
            tail = 0.5 * erfc(z * M_SQRT1_2)
            loss = exp(-0.5 * z * z) / sqrt(2.0 * M_PI) - z * tail
            growth = 1.0 / z + tail / loss  # Of ln h with z.
            step = log(h * loss / z) / growth
            z += step
        levels[piece], slopes[piece] = 0.5 * z * z, z / (growth * h)


fill_table()


cdef double exploration_level(double h) noexcept nogil:
    """Hermite's cubic through the level and slope at each end of the piece."""
    h = min(h, 1.8e19) if h > 1 else 1.0  # Even a NaN stays within the table.
    cdef uint64_t bits = bits_of(h) - bits_of(1.0)
    cdef Py_ssize_t piece = bits >> OTHER_BITS
    cdef double x = <int64_t>(bits & ((1ULL << OTHER_BITS) - 1)) * 2.0 ** -OTHER_BITS
    cdef double width = <double>(1ULL << (piece >> PIECE_BITS)) / (1 << PIECE_BITS)
    cdef double rise = levels[piece + 1] - levels[piece]
    cdef double bend = (1.0 - x) * (width * slopes[piece] - rise)
    bend -= x * (width * slopes[piece + 1] - rise)
    return levels[piece] + x * (rise + (1.0 - x) * bend)
