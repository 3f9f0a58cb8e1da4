"""Turn users' scalar arguments into C numbers, or say what is wrong with them."""

from cpython.float cimport PyFloat_AsDouble
from cpython.number cimport PyNumber_Index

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
