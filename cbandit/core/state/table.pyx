"""Growing, shrinking, copying, reading and writing a policy's fields, as its schema describes."""

cimport cython
from libc.float cimport DBL_MAX
from libc.string cimport memcpy

from cbandit.core.inputs.arrays cimport copy_to_array, data_of, float_column, new_array
from cbandit.core.inputs.checks cimport real
from cbandit.core.native.doubles cimport all_alike, all_finite, fill, overwrite
from cbandit.core.state.schema cimport CACHE, Field

import numpy as np


cdef Table make_table(Schema schema, void* owner, Py_ssize_t rows):
    cdef Table table = Table.__new__(Table)
    cdef Field field
    table.schema, table.owner = schema, <char*>owner
    table.reserve(0, rows)
    # New columns are zeros already, and __init__ may have set a scalar that has no default.
    for field in schema.fields[:schema.n_fields]:
        if field.initial != 0:
            fill(cells_of(table, field), size_of(field, rows), field.initial)
    return table


cdef inline bint is_in_block(Field field) noexcept nogil:
    return field.width or field.length


cdef inline bint is_wide(Field field) noexcept nogil:
    """Such a field starts on a cache line, so that no vector load has to straddle two."""
    return field.width + field.length >= 4


cdef inline double* cells_of(Table table, Field field) noexcept nogil:
    cdef char* address = table.owner + field.offset
    return (<double**>address)[0] if is_in_block(field) else <double*>address


cdef inline Py_ssize_t size_of(Field field, Py_ssize_t rows) noexcept nogil:
    return rows * field.width if field.width else max(field.length, 1)


cdef inline bint is_copied(Field field) noexcept nogil:
    return field.role != CACHE or not is_in_block(field)


@cython.final
@cython.no_gc
cdef class Table:
    cdef int reserve(self, Py_ssize_t rows, Py_ssize_t capacity) except -1:
        """Move the rows to a new block, and point the owner's fields at it."""
        cdef Field field
        cdef Py_ssize_t size = 0
        for field in self.schema.fields[:self.schema.n_fields]:
            size += capacity * field.width + field.length + (7 if is_wide(field) else 0)
        block = new_array(size, True)
        cdef double* cells = <double*>data_of(block)
        for field in self.schema.fields[:self.schema.n_fields]:
            if is_wide(field):
                cells += (64 - <size_t>cells % 64) % 64 // sizeof(double)
            if is_in_block(field):
                if self.block is not None and is_copied(field):
                    overwrite(cells, cells_of(self, field), size_of(field, rows))
                (<double**>(self.owner + field.offset))[0] = cells
                cells += size_of(field, capacity)
        self.block, self.capacity = block, capacity
        return 0

    cdef void reset_row(self, Py_ssize_t row) noexcept:
        """Give the row its defaults, since it may still hold the cells of a removed arm."""
        cdef Field field
        for field in self.schema.fields[:self.schema.n_fields]:
            if field.width:
                fill(cells_of(self, field) + row * field.width, field.width, field.initial)

    cdef void copy_row(self, Py_ssize_t source, Py_ssize_t row) noexcept:
        cdef Field field
        cdef double* cells
        for field in self.schema.fields[:self.schema.n_fields]:
            cells = cells_of(self, field)
            overwrite(cells + row * field.width, cells + source * field.width, field.width)

    cdef void remove_rows(self, Py_ssize_t rows, const Py_ssize_t* leaving, Py_ssize_t n) noexcept:
        """The n rows that leave are in increasing order. The rows between them move down."""
        cdef Field field
        cdef double* kept
        cdef Py_ssize_t i, start, end
        for field in self.schema.fields[:self.schema.n_fields]:
            if field.width and is_copied(field):
                for i in range(n):
                    start, end = leaving[i] + 1, leaving[i + 1] if i + 1 < n else rows
                    kept = cells_of(self, field) + start * field.width
                    overwrite(kept - (i + 1) * field.width, kept, (end - start) * field.width)

    cdef bint is_shaped_like(self, Table other) except -1:
        cdef const Field* fields = other.schema.fields
        return self.schema is other.schema or self.schema.names == other.schema.names and all(
            [
                size_of(self.schema.fields[i], 1) == size_of(fields[i], 1)
                for i in range(self.schema.n_fields)
            ]
        )

    cdef void copy_from(self, Table source, Py_ssize_t rows) noexcept nogil:
        cdef Field field
        for field in self.schema.fields[:self.schema.n_fields]:
            if is_copied(field):
                overwrite(cells_of(self, field), cells_of(source, field), size_of(field, rows))

    cdef Py_ssize_t pack(self, Py_ssize_t first, Py_ssize_t n, double* out, bint back) noexcept:
        """Copy n rows and the scalars to `out`, or back from it. Returns their size in bytes, which
        is all that it does if `out` is NULL."""
        cdef Field field
        cdef Py_ssize_t size, done = 0
        cdef double* cells
        for field in self.schema.fields[:self.schema.n_fields]:
            if field.length and field.role == CACHE:
                continue
            cells, size = cells_of(self, field) + first * field.width, size_of(field, n)
            if out and back:
                memcpy(cells, out + done, size * sizeof(double))
            elif out:
                memcpy(out + done, cells, size * sizeof(double))
            done += size
        return done * sizeof(double)

    cdef tuple read(self, Py_ssize_t rows, int roles, bint compact):
        """Copies of the fields that have any of these roles. If `compact`, a column or array of
        zeros is None, and a setting that every arm shares is one number."""
        cdef dict columns = {}, scalars = {}
        cdef Field field
        cdef const double* cells
        for i, name in enumerate(self.schema.names):
            field = self.schema.fields[i]
            if not field.role & roles:
                continue
            cells = cells_of(self, field)
            if field.length:
                is_empty = compact and cells[0] == 0 and all_alike(cells, field.length)
                scalars[name] = None if is_empty else copy_to_array(cells, field.length)
            elif field.width == 0:
                scalars[name] = cells[0]
            elif compact and (cells[0] == 0 or field.role == SETTING) and (
                all_alike(cells, rows * field.width)
            ):
                columns[name] = None if cells[0] == 0 else cells[0]
            else:
                array = copy_to_array(cells, rows * field.width)
                columns[name] = array if field.width == 1 else array.reshape(rows, field.width)
        return columns, scalars

    cdef int write(self, Py_ssize_t rows, dict columns, dict scalars) except -1:
        """Overwrite the saved fields that are given. After an error, some may have changed."""
        cdef Field field
        for i, name in enumerate(self.schema.names):
            field = self.schema.fields[i]
            if not field.role & SAVED or name not in (columns if field.width else scalars):
                continue
            if field.width:
                write_column(name, cells_of(self, field), rows, field.width, columns[name])
            elif field.length:
                write_column(name, cells_of(self, field), field.length, 1, scalars[name])
            else:
                cells_of(self, field)[0] = real(name, scalars[name])
        return 0

    cdef int check(self, Py_ssize_t rows) except -1:
        cdef Field field
        cdef const double* cells
        for i, name in enumerate(self.schema.names):
            field = self.schema.fields[i]
            cells, size = cells_of(self, field), size_of(field, rows)
            least = 0.0 if field.non_negative else -DBL_MAX
            if field.role & SAVED and not all_finite(cells, size, least):
                fault = "negative" if all_finite(cells, size) else "not finite"
                raise ValueError(f"the field {name!r} is {fault}")
        return 0

    cdef void clip_negatives(self, Py_ssize_t rows) noexcept:
        """Merging subtracts, so rounding may leave a NON_NEGATIVE field just below 0."""
        cdef Field field
        cdef Py_ssize_t i
        cdef double* cells
        for field in self.schema.fields[:self.schema.n_fields]:
            if field.non_negative:
                cells = cells_of(self, field)
                for i in range(size_of(field, rows)):
                    cells[i] = max(cells[i], 0.0)

    cdef str name_of(self, void* field):
        return self.schema.names[self.schema.number_of(<char*>field - self.owner)]


cdef int write_column(
    str name, double* cells, Py_ssize_t rows, Py_ssize_t width, object values
) except -1:
    if values is None or type(values) is float:
        fill(cells, rows * width, values or 0.0)
        return 0
    if width > 1 and np.shape(values) != (rows, width):
        raise ValueError(f"the field {name!r} needs {width} numbers for each of {rows} arms")
    values = float_column(name, np.ravel(values) if width > 1 else values, rows * width)
    memcpy(cells, data_of(values), rows * width * sizeof(double))
    return 0
