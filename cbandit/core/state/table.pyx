"""The per-arm columns and the scalars that make up a policy's state."""

cimport cython
from libc.float cimport DBL_MAX
from libc.string cimport memcpy

from cbandit.core.inputs.checks cimport data_of, float_column, real
from cbandit.core.native.doubles cimport all_alike, all_finite, fill, overwrite
from cbandit.core.native.memory cimport HUGE_PAGE, LARGE_BLOCK, ask_for_huge_pages, free_block

import numpy as np


cdef extern from "Python.h":
    void* PyMem_RawCalloc(size_t count, size_t size)


cdef set NEVER_NEGATIVE = {
    "count", "pending", "awaited", "overdue", "spread", "prior_a", "prior_b", "share"
}


cdef object copy_to_array(const double* cells, Py_ssize_t rows):
    array = np.empty(rows)
    memcpy(data_of(array), cells, rows * sizeof(double))
    return array


cdef double* allocate(Table* table, size_t size) except NULL:
    """Give the table a block of zeros, and return where its columns start. In a large block, that
    is at a whole huge page."""
    cdef size_t margin = HUGE_PAGE if size >= LARGE_BLOCK else 0
    cdef char* block = <char*>PyMem_RawCalloc(1, size + margin)
    if block == NULL:
        raise MemoryError()
    table.cells = <double*>block
    if margin:
        block += margin - <size_t>block % margin
        ask_for_huge_pages(block, size)
    return <double*>block


cdef inline double** field_of(Schema schema, void* owner, Py_ssize_t column) noexcept nogil:
    return <double**>(<char*>owner + schema.column_offsets[column])


cdef inline double* column_of(Schema schema, void* owner, Py_ssize_t column) noexcept nogil:
    return field_of(schema, owner, column)[0]


cdef inline double* scalar_of(void* owner, Py_ssize_t offset) noexcept nogil:
    return <double*>(<char*>owner + offset)


cdef inline double* move(double* field, double* packed, Py_ssize_t n, bint inward) noexcept:
    memcpy(field if inward else packed, packed if inward else field, n * sizeof(double))
    return packed + n


cdef int enrol(dict fields, str name, Role role) except -1:
    if name in fields:
        raise ValueError(f"cannot declare {name!r}: the names {', '.join(fields)} are taken")
    if len(fields) == 64:
        raise ValueError(f"cannot declare {name!r}: a policy has at most 64 columns and 64 scalars")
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
        self.carried[self.n_columns] = role != CACHE or name == "mean"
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
        cdef double* old_block = table.cells
        cdef double* cells = allocate(table, self.n_columns * room * sizeof(double))
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            if rows and self.carried[j]:
                overwrite(cells + j * room, column_of(self, owner, j), rows)
            field_of(self, owner, j)[0] = cells + j * room
        free_block(old_block)
        table.capacity = room
        return 0

    cdef void remove_rows(
        self, void* owner, Py_ssize_t rows, const Py_ssize_t* leaving, Py_ssize_t n
    ) noexcept:
        """The n rows that leave are in increasing order."""
        cdef double* cells
        cdef Py_ssize_t i, j, start, end
        for j in range(self.n_columns):
            cells = column_of(self, owner, j)
            for i in range(n if self.carried[j] else 0):
                start, end = leaving[i] + 1, leaving[i + 1] if i + 1 < n else rows
                overwrite(cells + start - (i + 1), cells + start, end - start)
            fill(cells + rows - n, n, 0.0)

    cdef void copy(self, void* owner, void* source, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t j, offset
        for j in range(self.n_columns):
            if self.carried[j]:
                overwrite(column_of(self, owner, j), column_of(self, source, j), rows)
        for j in range(self.n_scalars):
            offset = self.scalar_offsets[j]
            scalar_of(owner, offset)[0] = scalar_of(source, offset)[0]

    cdef void transfer_rows(
        self, void* owner, Py_ssize_t first, Py_ssize_t rows, double* packed, bint inward
    ) noexcept:
        """Copy these rows of each column, and then every scalar, to `packed` or inward from it."""
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            packed = move(column_of(self, owner, j) + first, packed, rows, inward)
        for j in range(self.n_scalars):
            packed = move(scalar_of(owner, self.scalar_offsets[j]), packed, 1, inward)

    cdef Shape shape(self, Role role) noexcept:
        return self.shapes[<int>role]

    cdef void transfer(
        self, void* owner, Py_ssize_t rows, Role role, double* packed, bint inward
    ) noexcept:
        """Copy the columns and then the scalars of one role to `packed`, or inward from it."""
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            if self.column_roles[j] == role:
                packed = move(column_of(self, owner, j), packed, rows, inward)
        for j in range(self.n_scalars):
            if self.scalar_roles[j] == role:
                packed = move(scalar_of(owner, self.scalar_offsets[j]), packed, 1, inward)

    cdef dict read_columns(self, void* owner, Py_ssize_t rows):
        """Copies of the saved columns, by name. One that is all zeros is None, and a setting that
        every arm shares is one number."""
        cdef Py_ssize_t j
        cdef const double* cells
        cdef dict columns = {}
        for j, name in enumerate(self.columns):
            if self.column_roles[j] != CACHE:
                cells = column_of(self, owner, j)
                if (cells[0] == 0 or self.column_roles[j] == SETTING) and all_alike(cells, rows):
                    columns[name] = None if cells[0] == 0 else cells[0]
                else:
                    columns[name] = copy_to_array(cells, rows)
        return columns

    cdef dict read_scalars(self, void* owner):
        cdef Py_ssize_t j
        return {
            name: scalar_of(owner, self.scalar_offsets[j])[0]
            for j, name in enumerate(self.scalars)
            if self.scalar_roles[j] != CACHE
        }

    cdef int write(self, void* owner, Py_ssize_t rows, dict columns, dict scalars) except -1:
        """Overwrite every saved field with what was read. On an error, some may have been."""
        cdef Py_ssize_t j, saved = 0
        cdef double* cells
        for j, name in enumerate(self.columns):
            if self.column_roles[j] != CACHE:
                write_column(name, column_of(self, owner, j), rows, columns[name])
                saved += 1
        for j, name in enumerate(self.scalars):
            if self.scalar_roles[j] != CACHE:
                cells, saved = scalar_of(owner, self.scalar_offsets[j]), saved + (name in scalars)
                cells[0] = real(name, scalars.get(name, 0.0))
                check_field(name, cells, 1, False)
        if len(columns) + len(scalars) > saved:
            raise ValueError("there are fields that this policy does not save")
        return 0


cdef int write_column(str name, double* cells, Py_ssize_t rows, object values) except -1:
    if values is None or type(values) is float:
        fill(cells, rows, values or 0.0)
        return check_field(name, cells, 1, name in NEVER_NEGATIVE)
    values = float_column(name, values, rows)
    memcpy(cells, data_of(values), rows * sizeof(double))
    return check_field(name, cells, rows, name in NEVER_NEGATIVE)


cdef int check_field(str name, const double* cells, Py_ssize_t rows, bint signless) except -1:
    if not all_finite(cells, rows, 0.0 if signless else -DBL_MAX):
        fault = "negative" if all_finite(cells, rows) else "not finite"
        raise ValueError(f"the field {name!r} is {fault}")
    return 0
