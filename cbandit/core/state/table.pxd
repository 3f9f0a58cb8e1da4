# The memory of one policy's declared fields. A row is one arm's cells in every column.

from cbandit.core.state.schema cimport HIGHEST, LOCAL, LOWEST, SETTING, SUMMED, TUNING, Schema

cdef enum:
    SAVED = TUNING | LOCAL | SUMMED | SETTING | LOWEST | HIGHEST


cdef class Table:
    cdef Schema schema
    cdef char* owner
    cdef object block  # It holds the arrays, and every column with room for `capacity` rows.
    cdef Py_ssize_t capacity

    cdef int reserve(self, Py_ssize_t rows, Py_ssize_t capacity) except -1
    cdef void reset_row(self, Py_ssize_t row) noexcept
    cdef void copy_row(self, Py_ssize_t source, Py_ssize_t row) noexcept
    cdef void remove_rows(self, Py_ssize_t rows, const Py_ssize_t* leaving, Py_ssize_t n) noexcept
    cdef bint is_shaped_like(self, Table other) except -1
    cdef void copy_from(self, Table source, Py_ssize_t rows) noexcept nogil
    cdef Py_ssize_t pack(self, Py_ssize_t first, Py_ssize_t n, double* out, bint back) noexcept

    # These two take and give a dict of columns and a dict of scalars, by name.
    cdef tuple read(self, Py_ssize_t rows, int roles, bint compact)
    cdef int write(self, Py_ssize_t rows, dict columns, dict scalars) except -1
    cdef int check(self, Py_ssize_t rows) except -1
    cdef void clip_negatives(self, Py_ssize_t rows) noexcept
    cdef str name_of(self, void* field)

cdef Table make_table(Schema schema, void* owner, Py_ssize_t rows)
