"""Declaring features, and coding contexts by them. See features.pxd for what a coded row is."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_AsDouble, PyFloat_CheckExact
from cpython.long cimport PyLong_CheckExact
from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memcpy

from cbandit.core.inputs.arrays cimport data_of, is_plain
from cbandit.core.inputs.checks cimport whole
from cbandit.core.native.doubles cimport all_finite
from cbandit.core.native.memory cimport free_block, resize_block

from collections.abc import Mapping, Set
from datetime import date

import numpy as np

from cbandit.core.inputs import frames
from cbandit.core.inputs.times import as_seconds, unix_time

cdef object FLOAT64 = np.dtype(np.float64)
cdef tuple TIMES = (date, np.datetime64)


cdef dict category_codes(str where, object categories):
    if isinstance(categories, (str, bytes, type)) or not hasattr(categories, "__iter__"):
        raise TypeError(f"{where} must be float or a list of categories, not {categories!r}")
    if hasattr(categories, "__len__") and len(categories) > MAX_CATEGORIES:
        raise ValueError(f"{where} has {len(categories):,} categories: over {MAX_CATEGORIES:,}")
    cdef dict codes = {}
    for category in frames.cells_in(categories):
        if frames.is_null(category):  # As in a column's unique(). A missing value needs none.
            continue
        category = frames.plain_category(where, category)
        if category in codes:
            raise ValueError(f"{where} lists the category {category!r} twice")
        codes[category] = <double>len(codes)
    if not codes:
        raise ValueError(f"{where} has no categories")
    if isinstance(categories, Set):  # Its order would differ between processes.
        return category_codes(where, frames.in_fixed_order(codes))
    return codes


@cython.final
cdef class Features:
    """The features of the argument `name`, from their number or {name: float or categories}."""

    def __cinit__(self, str name, declaration):
        self.name = name
        if isinstance(declaration, Mapping):
            self.n = whole(f"the number of features in {name}", len(declaration), 0, MAX_FEATURES)
            self.names, self.codes = tuple(map(frames.plain_name, declaration)), []
            for feature, kind in enumerate(declaration.values()):
                is_number = kind is float or kind is int or kind is bool
                is_number |= type(kind) is str and kind == "float"  # As saved.
                self.codes.append(
                    None if is_number else category_codes(self.where(feature, -1), kind)
                )
        elif hasattr(declaration, "__len__") or declaration is None:
            raise TypeError(
                f"{name} must be a number of features, or a dict such as "
                f"{{'age': float, 'country': ['DE', 'FR']}}, not a {type(declaration).__name__}. "
                "cbandit.features_of(table) reads one off a table"
            )
        else:
            self.n = whole(f"the number of features in {name}", declaration, 1, MAX_FEATURES)
            self.codes = [None] * self.n
        resize_block(&self.levels, self.n * sizeof(Py_ssize_t))
        for feature, codes in enumerate(self.codes):
            self.levels[feature] = len(codes or ())
        self.all_numbers = not any(self.codes)

    def __dealloc__(self):
        free_block(self.levels)

    def __reduce__(self):
        return Features, (self.name, self.declaration)

    @property
    def declaration(self):
        if self.names is None:
            return self.n
        return dict(zip(self.names, [list(codes) if codes else float for codes in self.codes]))

    def decoded(self, rows):
        """Coded rows as a user would give them."""
        categories = [codes and list(codes) for codes in self.codes]
        for row in rows:
            values = [
                None if value != value else listed[int(value)] if listed else value
                for value, listed in zip(row, categories)
            ]
            yield values if self.names is None else dict(zip(self.names, values))

    cdef str where(self, Py_ssize_t feature, Py_ssize_t row):
        name = feature if self.names is None else self.names[feature]
        return f"{f'row {row}: ' if row >= 0 else ''}feature {name!r} of {self.name}"

    cdef double code(self, Py_ssize_t feature, object value, Py_ssize_t row) except? -1:
        if self.levels[feature] == 0:
            if PyFloat_CheckExact(value):
                return PyFloat_AS_DOUBLE(value)
            return as_number(self, feature, value, row)
        try:
            index = (<dict>self.codes[feature]).get(value)
        except TypeError:
            where = self.where(feature, row)
            raise ValueError(f"{where} must be a category, not {value!r}") from None
        return NAN if index is None else PyFloat_AS_DOUBLE(index)

    cdef int check(self, const double* coded, Py_ssize_t row) except -1 nogil:
        cdef Py_ssize_t feature
        cdef double value
        cdef bint has_gaps = False
        if self.all_numbers and all_finite(coded, self.n):
            return False
        for feature in range(self.n):
            value = coded[feature]
            has_gaps |= value != value
            if fabs(value) == INFINITY or self.levels[feature] and value == value and (
                value < 0 or value >= self.levels[feature] or value > <Py_ssize_t>value
            ):
                with gil:
                    refuse_value(self, feature, value, row)
        return has_gaps

    cdef int read(self, object context, double* out, Py_ssize_t row) except -1:
        cdef Py_ssize_t feature
        if type(context) is dict and self.names is not None:
            for feature in range(self.n):
                try:
                    value = (<dict>context)[self.names[feature]]
                except KeyError:
                    raise frames.absent(self.name, self.names[feature], context, row) from None
                out[feature] = self.code(feature, value, row)
        elif self.all_numbers and is_plain(context, FLOAT64) and len(context) == self.n:
            memcpy(out, data_of(context), self.n * sizeof(double))
        else:
            if type(context) is list or type(context) is tuple:
                values = tuple(context)
            else:
                values = tuple(frames.row_values(self.name, self.names, context, row))
            if len(values) != self.n:
                raise frames.wrong_width(self.name, self.n, len(values), row)
            for feature in range(self.n):
                out[feature] = self.code(feature, values[feature], row)
        return self.check(out, row)

    def read_many(self, contexts):
        """A matrix of coded rows, from a table, a 2-D array or a list of contexts.

        It may be `contexts` itself, if that is such a matrix already.
        """
        cdef Py_ssize_t row
        if self.all_numbers and frames.is_number_matrix(contexts, self.n):
            matrix = np.require(contexts, FLOAT64, ["C", "A"])
        elif (table := frames.columns_for(self.name, self.names, self.n, contexts)) is None:
            return read_rows(self, tuple(contexts))
        else:
            rows, columns = table
            matrix = np.empty((rows, self.n))
            for feature, values in enumerate(columns):
                matrix[:, feature] = coded_column(self, feature, values)
        cdef const double* cells = <double*>data_of(matrix)
        for row in range(len(matrix)):
            self.check(cells + row * self.n, row)
        return matrix


cdef int refuse_value(Features self, Py_ssize_t feature, double value, Py_ssize_t row) except -1:
    if self.levels[feature]:
        raise ValueError(
            f"{self.where(feature, row)} must be the index of one of its {self.levels[feature]} "
            f"categories, not {value}"
        )
    raise ValueError(f"{self.where(feature, row)} is {value}: give a finite number, or None")


cdef double as_number(Features self, Py_ssize_t feature, object value, Py_ssize_t row) except? -1:
    """Times and durations count as their seconds."""
    try:
        if PyLong_CheckExact(value) or isinstance(value, float):
            return PyFloat_AsDouble(value)
        if frames.is_null(value):
            return NAN
        if isinstance(value, TIMES):
            return unix_time(self.name, value)
        if not isinstance(value, (str, bytes, np.ndarray)):
            return PyFloat_AsDouble(as_seconds(value))
    except (TypeError, OverflowError):
        pass
    raise ValueError(f"{self.where(feature, row)} must be a number, not {value!r}")


cdef object read_rows(Features self, tuple contexts):
    matrix = np.empty((len(contexts), self.n))
    cdef double* cells = <double*>data_of(matrix)
    cdef Py_ssize_t row
    for row in range(len(contexts)):
        self.read(contexts[row], cells + row * self.n, row)
    return matrix


cdef object coded_column(Features self, Py_ssize_t feature, object values):
    places = None
    if self.levels[feature]:
        places, values = frames.distinct_cells(values)
    elif (numbers := frames.number_column(values)) is not None:
        return numbers
    cdef tuple cells = tuple(frames.cells_in(values))
    coded = np.full(len(cells) + 1, NAN)  # The place of a null is -1.
    cdef double* out = <double*>data_of(coded)
    cdef Py_ssize_t row
    for row in range(len(cells)):
        out[row] = self.code(feature, cells[row], row)
    return coded[:len(cells)] if places is None else coded[places]
