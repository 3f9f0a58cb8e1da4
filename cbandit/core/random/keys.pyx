"""Weighted rendezvous hashing.

A key and an arm's label hash to a uniform number u. The arms then race: each takes the time
-ln(u) / weight, which is exponential, so the chance of being first is in proportion to the weight.
When weights change, a key moves only if another arm has gained on its own.

Users rely on a key keeping its arm in every release, so nothing here may ever change its results.
docs/format.md specifies them.
"""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t

from cbandit.core.random.splitmix cimport splitmix64 as mix

cdef enum:
    NUMBER_LABEL, TEXT_LABEL  # The seeds of labels' hashes, since 1 and "1" are different arms.


cdef uint64_t hash_bytes(const char* data, Py_ssize_t size, uint64_t seed) noexcept nogil:
    """Words are put together byte by byte, so that they are little-endian on any processor."""
    cdef uint64_t word = 0, state = mix(seed)
    cdef Py_ssize_t i
    for i in range(size):
        word |= <uint64_t><unsigned char>data[i] << 8 * (i & 7)
        if i & 7 == 7:
            state, word = mix(state ^ word), 0
    return mix(mix(state ^ word) ^ <uint64_t>size)


cdef uint64_t hash_text(object text, uint64_t seed) except? 0:
    cdef Py_ssize_t size
    cdef const char* data = PyUnicode_AsUTF8AndSize(text, &size)
    return hash_bytes(data, size, seed)


cdef uint64_t hash_digits(uint64_t number, uint64_t seed) noexcept nogil:
    """hash_text(str(number)), without making the string."""
    cdef char[20] digits
    cdef int start = 20
    while number or start == 20:
        start -= 1
        digits[start] = <char>(48 + number % 10)
        number //= 10
    return hash_bytes(digits + start, 20 - start, seed)


cdef uint64_t hash_integer(object number, uint64_t seed) except? 0:
    cdef int overflow
    cdef long long small = PyLong_AsLongLongAndOverflow(number, &overflow)
    return hash_digits(small, seed) if small >= 0 else hash_text(str(number), seed)


cdef uint64_t hash_key(object key, str salt) except? 0:
    """42, "42" and b"42" are one key, since an id changes its type on the way between services."""
    cdef uint64_t seed = hash_text(salt or "", 0)
    if isinstance(key, str):
        return hash_text(key, seed)
    if isinstance(key, bytes):
        return hash_bytes(key, len(key), seed)
    if isinstance(key, bool) or not hasattr(key, "__index__"):
        raise TypeError(f"key must be a str, an int or bytes, not {key!r}")
    return hash_integer(PyNumber_Index(key), seed)


cdef uint64_t hash_label(Labels labels, Py_ssize_t arm) except? 0:
    if labels.names is None:
        return hash_digits(arm, NUMBER_LABEL)
    label = labels.names[arm]
    if isinstance(label, str):
        return hash_text(label, TEXT_LABEL)
    if isinstance(label, float) and not label.is_integer():
        return hash_text(float.__repr__(label), NUMBER_LABEL)
    return hash_integer(int(label), NUMBER_LABEL)


cdef Py_ssize_t rendezvous(
    uint64_t key, Labels labels, const Py_ssize_t* arms, const double* weights, Py_ssize_t n
) except -1:
    cdef Py_ssize_t i, first = 0
    cdef double uniform, time, soonest = INFINITY
    for i in range(n):
        if weights[i] > 0:
            uniform = (<int64_t>(mix(key ^ hash_label(labels, arms[i])) >> 12) + 0.5) * 2.0 ** -52
            if 1.0 - uniform <= soonest * weights[i]:  # As -ln(u) >= 1 - u, others cannot be first.
                time = -log(uniform) / weights[i]
                if time < soonest:
                    first, soonest = i, time
    return first
