"""The per-arm columns and the scalars that make up a policy's state."""

cimport cython
from libc.string cimport memcpy, memmove, memset

from cbandit.core.checks cimport data_of, float_column, real
from cbandit.core.memory cimport free_block

import numpy as np


cdef extern from "Python.h":
    void* PyMem_RawCalloc(size_t count, size_t size)


cdef object copy_to_array(const double* cells, Py_ssize_t rows):
    array = np.empty(rows)
    memcpy(data_of(array), cells, rows * sizeof(double))
    return array


cdef inline double* scalar_of(void* owner, Py_ssize_t offset) noexcept nogil:
    return <double*>(<char*>owner + offset)


cdef int enrol(dict fields, str name, Role role) except -1:
    if name in fields or len(fields) == 64:
        raise ValueError(f"cannot declare {name!r}: a policy has at most 64 distinct names a kind")
    fields[name] = role
    return 0


@cython.final
cdef class Schema:
    """The fields of one policy class."""

    def __cinit__(self):
        self.columns = {}
        self.scalars = {}

    cdef int column(self, double** field, str name, Role role) except -1:
        enrol(self.columns, name, role)
        self.column_offsets[self.n_columns] = <char*>field - self.example
        self.n_columns += 1
        return 0

    cdef int scalar(self, double* field, str name, Role role) except -1:
        enrol(self.scalars, name, role)
        self.scalar_offsets[self.n_scalars] = <char*>field - self.example
        self.n_scalars += 1
        return 0

    cdef int reserve(self, void* owner, Table* table, Py_ssize_t rows, Py_ssize_t room) except -1:
        """Move `rows` rows to a table of capacity `room`, and point the owner's fields at it."""
        cdef double* cells = <double*>PyMem_RawCalloc(self.n_columns * room, sizeof(double))
        cdef Py_ssize_t j
        if cells == NULL:
            raise MemoryError()
        for j in range(self.n_columns):
            if rows:
                memcpy(cells + j * room, table.cells + j * table.capacity, rows * sizeof(double))
            (<double**>(<char*>owner + self.column_offsets[j]))[0] = cells + j * room
        free_block(table.cells)
        table[0] = Table(cells, room)
        return 0

    cdef void remove_row(self, Table* table, Py_ssize_t rows, Py_ssize_t row) noexcept:
        cdef double* cells
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            cells = table.cells + j * table.capacity
            memmove(cells + row, cells + row + 1, (rows - row - 1) * sizeof(double))
            cells[rows - 1] = 0.0

    cdef void copy(
        self, void* owner, Table* table, void* source, Table* source_table, Py_ssize_t rows
    ) noexcept nogil:
        cdef Py_ssize_t j, offset
        for j in range(self.n_columns):
            memcpy(
                table.cells + j * table.capacity,
                source_table.cells + j * source_table.capacity,
                rows * sizeof(double),
            )
        for j in range(self.n_scalars):
            offset = self.scalar_offsets[j]
            scalar_of(owner, offset)[0] = scalar_of(source, offset)[0]

    cdef dict read_columns(self, Table* table, Py_ssize_t rows):
        """Copies of the saved columns, by name."""
        cdef Py_ssize_t j
        return {
            name: copy_to_array(table.cells + j * table.capacity, rows)
            for j, (name, role) in enumerate(self.columns.items())
            if role != CACHE
        }

    cdef dict read_scalars(self, void* owner):
        cdef Py_ssize_t j
        return {
            name: scalar_of(owner, self.scalar_offsets[j])[0]
            for j, (name, role) in enumerate(self.scalars.items())
            if role != CACHE
        }

    cdef int write(
        self, void* owner, Table* table, Py_ssize_t rows, dict columns, dict scalars
    ) except -1:
        """Overwrite the named fields, all or none. A column given as None is zeroed."""
        cdef Py_ssize_t j
        cdef double* cells
        columns = {
            name: values if values is None else float_column(name, values, rows)
            for name, values in columns.items()
        }
        scalars = {name: real(name, value) for name, value in scalars.items()}
        for given, declared in (columns, self.columns), (scalars, self.scalars):
            for name, values in given.items():
                if declared.get(name, CACHE) == CACHE:
                    raise ValueError(f"this policy saves no field named {name!r}")
                if values is not None and not np.isfinite(values).all():
                    raise ValueError(f"the field {name!r} is not finite")
        for j, name in enumerate(self.columns):
            cells = table.cells + j * table.capacity
            if columns.get(name) is not None:
                memcpy(cells, data_of(columns[name]), rows * sizeof(double))
            elif name in columns:
                memset(cells, 0, rows * sizeof(double))
        for j, name in enumerate(self.scalars):
            if name in scalars:
                scalar_of(owner, self.scalar_offsets[j])[0] = scalars[name]
        return 0
