"""Turn users' arguments into C numbers and contiguous arrays, or say what is wrong with them."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.float cimport PyFloat_AsDouble
from cpython.number cimport PyNumber_Index

from collections.abc import Mapping

import numpy as np


cpdef double real(str name, object value) except? -1:
    """Any real number, NaN included."""
    try:
        return PyFloat_AsDouble(value)
    except TypeError:
        raise TypeError(f"{name} must be a number, not {value!r}") from None
    except OverflowError:
        raise ValueError(f"{name} is too large for a float") from None


cdef double parameter(str name, object value) except? -1:
    """True is a fine reward, but as a rate or a share it is a slip."""
    if isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return real(name, value)


cpdef double real_between(str name, object value, double low, double high) except? -1:
    cdef double number = parameter(name, value)
    if not low <= number <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, not {value!r}")
    return number


cpdef double positive(str name, object value, double high=1e100) except? -1:
    cdef double number = parameter(name, value)
    if not 0 < number <= high:
        raise ValueError(f"{name} must be above 0 and at most {high:g}, not {value!r}")
    return number


cpdef long long whole(str name, object value, long long low, long long high) except? -1:
    """An integer in [low, high]. Whole floats pass, since people write 1e6."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = PyNumber_Index(value)
    if not low <= number <= high:
        raise ValueError(f"{name} must be between {low:,} and {high:,}, not {number:,}")
    return number


cpdef bint flag(str name, object value) except -1:
    if value is not True and value is not False and not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return value


cpdef tuple pair(str name, object value):
    try:
        first, second = value
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair of numbers, not {value!r}") from None
    return real(name, first), real(name, second)


cpdef object column(str name, object values):
    """A list or a one-dimensional array, from any sequence or dataframe column."""
    if isinstance(values, list):
        return values
    if not hasattr(values, "__array__"):
        if isinstance(values, (str, bytes, Mapping)) or not hasattr(values, "__iter__"):
            raise TypeError(f"{name} must be a list or an array, not {values!r}")
        return list(values)
    array = np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {array.shape}")
    if type(values) is not np.ndarray and isinstance(values, np.ndarray):
        return values.tolist()  # asarray would uncover the masked cells of a masked array
    return array


cpdef object float_column(str name, object values, Py_ssize_t length=-1):
    """A contiguous float64 array, of `length` rows if that is given. It may be `values` itself."""
    cdef Py_ssize_t row
    cdef double* numbers
    values = column(name, values)
    if length >= 0 and len(values) != length:
        raise ValueError(
            f"{name} has {len(values):,} rows where {length:,} are needed: "
            f"row {min(length, len(values))} is unmatched"
        )
    if not isinstance(values, list) and values.dtype.kind in "biuf":
        return contiguous(values, np.float64)
    cdef tuple cells = tuple(values)
    array = np.empty(len(cells))
    numbers = <double*>data_of(array)
    for row in range(len(cells)):
        try:
            numbers[row] = PyFloat_AsDouble(cells[row])
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"row {row}: {name} must be numbers, not {cells[row]!r}") from None
    return array


cdef object contiguous(object array, object dtype):
    array = np.ascontiguousarray(array, dtype)
    return array.copy() if <size_t>data_of(array) % 8 else array


cdef void* data_of(object array) except? NULL:
    """The memory of a contiguous array, valid while the caller keeps the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data
