"""Turn users' arguments into C numbers and contiguous arrays, or say what is wrong with them."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AsDouble
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject

from collections.abc import Mapping

import numpy as np

# The start of NumPy's PyArrayObject, which is the same in versions 1 and 2. Asking an array for
# these facts through Python would take longer than most calls on a few arms do.
ctypedef struct ArrayHeader:
    PyObject head
    void* data
    int ndim
    Py_ssize_t* shape
    Py_ssize_t* strides
    PyObject* base
    PyObject* dtype
    int flags

cdef enum:
    C_CONTIGUOUS = 0x1
    ALIGNED = 0x100

cdef object FLOAT64 = np.dtype(np.float64), probe = np.empty(3)
cdef object ndarray = np.ndarray if header_matches(probe) else None  # or no array counts as plain


cdef bint header_matches(object array) except -1:
    cdef ArrayHeader* header = <ArrayHeader*><PyObject*>array
    return (
        <size_t>header.data == array.__array_interface__["data"][0] and header.ndim == 1
        and header.dtype == <PyObject*>FLOAT64 and header.flags == array.flags.num
    )


cdef inline ArrayHeader* plain_header(object values) noexcept:
    """NULL for anything but a contiguous, aligned ndarray of one dimension."""
    cdef ArrayHeader* header = <ArrayHeader*><PyObject*>values
    if type(values) is ndarray and header.ndim == 1:
        return header if header.flags & C_CONTIGUOUS and header.flags & ALIGNED else NULL
    return NULL


cdef bint is_plain(object values, object dtype) noexcept:
    """Whether it is a column that C can read in place, and of this very np.dtype object."""
    cdef ArrayHeader* header = plain_header(values)
    return header != NULL and header.dtype == <PyObject*>dtype


cpdef bint is_bare(object values) except -1:
    """Whether it is a list, a tuple or an array, with no place for labels."""
    if type(values) is list or type(values) is tuple:
        return True
    cdef ArrayHeader* header = <ArrayHeader*><PyObject*>values
    return type(values) is ndarray and (
        header.dtype == <PyObject*>FLOAT64 or (<object>header.dtype).names is None
    )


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


cdef bint is_whole_category(object values) except -1:
    """A pandas column of categories, with no cell missing."""
    return hasattr(getattr(values, "cat", None), "codes") and not values.hasnans


cpdef object column(str name, object values):
    """A list or a one-dimensional array, from any sequence or dataframe column."""
    if isinstance(values, list) or plain_header(values):
        return values
    if not hasattr(values, "__array__"):
        if isinstance(values, (str, bytes, Mapping)) or not hasattr(values, "__iter__"):
            raise TypeError(f"{name} must be a list or an array, not {values!r}")
        return list(values)
    if type(values) is not np.ndarray and is_whole_category(values):
        return np.asarray(values.cat.categories).take(values.cat.codes)  # not a new str a row
    if hasattr(values, "to_pylist") and getattr(values, "null_count", 0):
        return values.to_pylist()  # asarray gives a null in an Arrow dictionary another row's value
    array = np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {array.shape}")
    if type(values) is not np.ndarray and isinstance(values, np.ndarray):
        return values.tolist()  # asarray would uncover the masked cells of a masked array
    if array is not values and array.dtype.kind == "f" and np.isnan(array).any():
        # A null turns a dataframe's integers into floats, so a sound row could be blamed first.
        raise ValueError(
            f"row {np.isnan(array).argmax()} of {name} is missing; fill it in or leave the row out"
        )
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
    if is_plain(values, FLOAT64):
        return values
    if not isinstance(values, list) and values.dtype.kind in "biuf":
        return contiguous(values, FLOAT64)
    cdef tuple cells = tuple(values)
    array = np.empty(len(cells))
    numbers = <double*>data_of(array)
    for row in range(len(cells)):
        try:
            numbers[row] = PyFloat_AsDouble(cells[row])
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"row {row}: {name} must be numbers, not {cells[row]!r}") from None
        if row % 65536 == 65535:
            PyErr_CheckSignals()
    return array


def float_array(values):
    """A float64 array of any shape, with NaN for each null. It may be `values` itself."""
    if isinstance(values, (list, tuple)):
        if values and hasattr(values[0], "__len__") and not all([is_bare(row) for row in values]):
            values = [float_array(row) for row in values]
    elif isinstance(values, np.ma.MaskedArray):
        values = values.astype(np.float64).filled(np.nan)
    elif hasattr(values, "isna") and np.asarray(values.isna()).any():  # pandas.NA cannot be cast
        values = np.where(values.isna(), np.nan, np.asarray(values, object))
    elif hasattr(values, "column_names"):
        values = float_array(values.columns).T
    elif hasattr(values, "to_pylist") and values.null_count:
        values = values.to_pylist()
    return np.asarray(values, np.float64)


cdef object contiguous(object array, object dtype):
    if is_plain(array, dtype):
        return array
    array = np.ascontiguousarray(array, dtype)
    return array.copy() if <size_t>data_of(array) % 8 else array


cdef void* data_of(object array) except? NULL:
    """The memory of a contiguous array, valid while the caller keeps the array."""
    cdef ArrayHeader* header = plain_header(array)
    cdef Py_buffer view
    if header:
        return header.data
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data
