"""Reading the usual kinds of reward column without copying them."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from cbandit.core.inputs.arrays cimport column, contiguous, data_of, float_column

import numpy as np

cdef dict KINDS = {
    np.dtype(np.int64): ord("q"),
    np.dtype(np.int32): ord("i"),
    np.dtype(np.uint8): ord("B"),
    np.dtype(np.bool_): ord("B"),
    np.dtype(np.float32): ord("f"),
}

ctypedef fused Number:
    int64_t
    int32_t
    uint8_t
    float


cdef object open_numbers(Numbers* numbers, str name, object values, Py_ssize_t length):
    values = column(name, values)
    if length > BLOCK and len(values) == length and getattr(values, "dtype", None) in KINDS:
        numbers.kind, values = KINDS[values.dtype], contiguous(values, values.dtype)
    else:
        numbers.kind, values = b"d", float_column(name, values, length)
    numbers.data = data_of(values)
    return values


cdef inline const double* widen(const Number* data, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <double>data[i]
    return out


cdef const double* read_numbers(
    const Numbers* numbers, Py_ssize_t start, Py_ssize_t n, double* buffer
) noexcept nogil:
    if numbers.data == NULL:
        return NULL
    if numbers.kind == b"q":
        return widen(<int64_t*>numbers.data + start, n, buffer)
    if numbers.kind == b"i":
        return widen(<int32_t*>numbers.data + start, n, buffer)
    if numbers.kind == b"B":
        return widen(<uint8_t*>numbers.data + start, n, buffer)
    if numbers.kind == b"f":
        return widen(<float*>numbers.data + start, n, buffer)
    return <double*>numbers.data + start
