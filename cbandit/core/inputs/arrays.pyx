"""Turn users' columns into contiguous arrays. No other module uses NumPy's C interface."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AsDouble
from libc.string cimport memcpy

from collections.abc import Mapping

import numpy as np

cnp.import_array()
cdef object FLOAT64 = np.dtype(np.float64)


cdef inline bint is_flat(object values) noexcept:
    """Whether it is a contiguous, aligned ndarray of one dimension, and not of a subclass."""
    return (
        cnp.PyArray_CheckExact(values) and cnp.PyArray_NDIM(<cnp.ndarray>values) == 1
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>values)
    )


cdef bint is_plain(object values, object dtype) noexcept:
    """Whether it is a column that C can read in place, and of this very np.dtype object."""
    return is_flat(values) and <void*>cnp.PyArray_DESCR(<cnp.ndarray>values) == <void*>dtype


cpdef bint is_bare(object values) except -1:
    """Whether it is a list, a tuple or an array, with no place for labels."""
    if cnp.PyArray_CheckExact(values):
        return is_plain(values, FLOAT64) or values.dtype.names is None
    return type(values) is list or type(values) is tuple


cdef bint is_whole_category(object values) except -1:
    """A pandas column of categories, with no cell missing."""
    return hasattr(getattr(values, "cat", None), "codes") and not values.hasnans


cdef object missing_row(str name, Py_ssize_t row):
    return ValueError(f"row {row} of {name} is missing; fill it in or leave the row out")


cpdef object column(str name, object values):
    """A list or a one-dimensional array, from any sequence or dataframe column."""
    if isinstance(values, list) or is_flat(values):
        return values
    if not hasattr(values, "__array__"):
        if isinstance(values, (str, bytes, Mapping)) or not hasattr(values, "__iter__"):
            raise TypeError(f"{name} must be a list or an array, not {values!r}")
        return list(values)
    if type(values) is not np.ndarray and is_whole_category(values):
        return np.asarray(values.cat.categories).take(values.cat.codes)  # not a new str a row
    if hasattr(values, "to_pylist") and getattr(values, "null_count", 0):
        cells = values.to_pylist()  # asarray gives a null in an Arrow dictionary another's value
        if "float" in str(values.type):  # A list widens a float32, so a sound row would be blamed.
            raise missing_row(name, cells.index(None))
        return cells
    array = np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {array.shape}")
    if type(values) is not np.ndarray and isinstance(values, np.ndarray):
        if array.dtype.char not in "ef":
            return values.tolist()  # asarray would uncover the masked cells of a masked array
        array = np.asarray(np.ma.filled(values, np.nan))  # A list would widen these floats.
    if array is not values and array.dtype.kind == "f" and np.isnan(array).any():
        # A null turns a dataframe's integers into floats, so a sound row could be blamed first.
        raise missing_row(name, np.isnan(array).argmax())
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
    if not (cnp.PyArray_Check(array) and cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>array)):
        raise ValueError("only a contiguous array can be read in place")
    return cnp.PyArray_DATA(<cnp.ndarray>array)


cdef object new_array(Py_ssize_t n, bint zeroed):
    """Of float64. NumPy puts a large one on huge pages, which are far quicker to fill."""
    cdef cnp.npy_intp length = n
    if zeroed:
        return cnp.PyArray_ZEROS(1, &length, cnp.NPY_FLOAT64, False)
    return cnp.PyArray_EMPTY(1, &length, cnp.NPY_FLOAT64, False)


cdef object copy_to_array(const double* cells, Py_ssize_t n):
    array = new_array(n, False)
    memcpy(data_of(array), cells, n * sizeof(double))
    return array
