"""zlib's CRC-32, several times quicker on long data.

The CRC's polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so, by repeated squaring, the
same in x^128. Taking a leading 16 bytes away, and adding them by XOR 145, 183, 211 and 300 such
units further on, therefore keeps the checksum (Russell 2024, "Chorba: a novel CRC32
implementation"). That leaves only the last 300 units for zlib.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memmove, memset

import zlib

cdef enum:
    UNIT = 16
    SPAN = 300 * UNIT
    STRETCH = 4 * SPAN  # what is folded at a time: it stays in the fastest cache


cdef inline uint8_t carried(const uint8_t* taken) noexcept nogil:
    """What is added to a byte, given the SPAN bytes that were taken away before it."""
    return taken[0] ^ taken[89 * UNIT] ^ taken[117 * UNIT] ^ taken[155 * UNIT]


cdef void fold(const uint8_t* data, Py_ssize_t size, uint32_t state, uint8_t* rest) noexcept nogil:
    """Write SPAN bytes that take a CRC from the state 0 to where `data` takes it from `state`."""
    cdef uint8_t[SPAN + STRETCH] taken
    cdef Py_ssize_t i, n
    memset(taken, 0, SPAN)
    for i in range(4):  # a state is as good as adding it to the first four bytes
        taken[i] = <uint8_t>(state >> 8 * i)
    while size > SPAN:
        n = min(size - SPAN, <Py_ssize_t>STRETCH)
        for i in range(n):
            taken[SPAN + i] = data[i] ^ carried(&taken[i])
        memmove(taken, &taken[n], SPAN)
        data, size = data + n, size - n
    memset(&taken[SPAN], 0, SPAN)
    for i in range(SPAN):
        rest[i] = data[i] ^ carried(&taken[i])


def crc32(data, uint32_t value=0):
    """The same as zlib.crc32."""
    cdef uint8_t[SPAN] rest
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    try:
        if view.len < 2 * SPAN:
            return zlib.crc32(data, value)
        with nogil:
            fold(<const uint8_t*>view.buf, view.len, ~value, rest)
        return zlib.crc32((<char*>rest)[:SPAN], 0xFFFFFFFF)  # zlib inverts it to the state 0
    finally:
        PyBuffer_Release(&view)
