"""The per-arm columns and the scalars that make up a policy's state."""

cimport cython
from libc.math cimport isfinite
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


cdef bint all_finite(const double* cells, Py_ssize_t rows) noexcept:
    cdef Py_ssize_t row
    for row in range(rows):
        if not isfinite(cells[row]):
            return False
    return True


cdef bint all_zero(const double* cells, Py_ssize_t rows) noexcept:
    cdef Py_ssize_t row
    for row in range(rows):
        if cells[row] != 0:
            return False
    return True


cdef inline double* scalar_of(void* owner, Py_ssize_t offset) noexcept nogil:
    return <double*>(<char*>owner + offset)


cdef inline double* move(double* field, double* packed, Py_ssize_t n, bint inward) noexcept:
    memcpy(field if inward else packed, packed if inward else field, n * sizeof(double))
    return packed + n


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
        self.shapes[<int>SUMMED].spread = self.shapes[<int>SETTING].spread = -1

    cdef int column(self, double** field, str name, Role role) except -1:
        enrol(self.columns, name, role)
        self.column_offsets[self.n_columns] = <char*>field - self.example
        self.column_roles[self.n_columns] = role
        self.n_columns += 1
        if name == "spread" and role == SUMMED:
            self.shapes[<int>role].spread = self.shapes[<int>role].columns
        self.shapes[<int>role].columns += 1
        return 0

    cdef int scalar(self, double* field, str name, Role role) except -1:
        enrol(self.scalars, name, role)
        self.scalar_offsets[self.n_scalars] = <char*>field - self.example
        self.scalar_roles[self.n_scalars] = role
        self.n_scalars += 1
        self.shapes[<int>role].scalars += 1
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

    cdef Shape shape(self, Role role) noexcept:
        return self.shapes[<int>role]

    cdef void transfer(
        self, void* owner, Table* table, Py_ssize_t rows, Role role, double* packed, bint inward
    ) noexcept:
        """Copy the columns and then the scalars of one role to `packed`, or inward from it."""
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            if self.column_roles[j] == role:
                packed = move(table.cells + j * table.capacity, packed, rows, inward)
        for j in range(self.n_scalars):
            if self.scalar_roles[j] == role:
                packed = move(scalar_of(owner, self.scalar_offsets[j]), packed, 1, inward)

    cdef dict read_columns(self, Table* table, Py_ssize_t rows):
        """Copies of the saved columns, by name; None for one that is all zeros."""
        cdef Py_ssize_t j
        cdef const double* cells
        cdef dict columns = {}
        for j, name in enumerate(self.columns):
            if self.column_roles[j] != CACHE:
                cells = table.cells + j * table.capacity
                columns[name] = None if all_zero(cells, rows) else copy_to_array(cells, rows)
        return columns

    cdef dict read_scalars(self, void* owner):
        cdef Py_ssize_t j
        return {
            name: scalar_of(owner, self.scalar_offsets[j])[0]
            for j, name in enumerate(self.scalars)
            if self.scalar_roles[j] != CACHE
        }

    cdef int write(
        self, void* owner, Table* table, Py_ssize_t rows, dict columns, dict scalars
    ) except -1:
        """Overwrite every saved field; a column of None is zeroed. On an error, some may be."""
        cdef Py_ssize_t j, saved = 0
        cdef double* cells
        for j, name in enumerate(self.columns):
            if self.column_roles[j] != CACHE:
                cells, values, saved = table.cells + j * table.capacity, columns[name], saved + 1
                if values is None:
                    memset(cells, 0, rows * sizeof(double))
                else:
                    values = float_column(name, values, rows)
                    memcpy(cells, data_of(values), rows * sizeof(double))
                    check_finite(name, cells, rows)
        for j, name in enumerate(self.scalars):
            if self.scalar_roles[j] != CACHE:
                cells, saved = scalar_of(owner, self.scalar_offsets[j]), saved + 1
                cells[0] = real(name, scalars[name])
                check_finite(name, cells, 1)
        if len(columns) + len(scalars) > saved:
            raise ValueError("there are fields that this policy does not save")
        return 0


cdef int check_finite(str name, const double* cells, Py_ssize_t rows) except -1:
    if not all_finite(cells, rows):
        raise ValueError(f"the field {name!r} is not finite")
    return 0
