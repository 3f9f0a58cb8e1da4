# A policy's state is columns (a double per arm) and scalars (one double). Its class names them
# once, in a Schema; growing, removing, copying, saving and merging all follow from that.

cpdef enum Role:
    CACHE  # recomputed from the rest, never saved
    LOCAL  # saved; belongs to this copy of the policy
    SUMMED  # saved; the evidence of several workers adds up
    SETTING  # saved; fixed when the arm is admitted


ctypedef struct Table:
    double* cells  # the block that holds every column
    Py_ssize_t capacity


ctypedef struct Shape:  # of the fields that have one role
    Py_ssize_t columns, scalars
    Py_ssize_t spread  # which of the columns is stats.spread, or -1


cdef class Schema:
    cdef char* example  # the instance being declared: fields are known by their offsets in it
    cdef Py_ssize_t n_columns, n_scalars
    cdef Py_ssize_t column_offsets[64]
    cdef Py_ssize_t scalar_offsets[64]
    cdef Role column_roles[64]
    cdef Role scalar_roles[64]
    cdef bint carried[64]  # copies need this column: it is saved, or no `refresh` rebuilds it
    cdef Shape shapes[4]
    cdef readonly dict columns, scalars  # name -> Role, in the order declared

    # Declare a field of the policy. Cells start at 0, and saved ones must stay finite.
    cdef int column(self, double** field, str name, Role role) except -1
    cdef int scalar(self, double* field, str name, Role role) except -1

    cdef int reserve(self, void* owner, Table* table, Py_ssize_t rows, Py_ssize_t room) except -1
    cdef void remove_rows(
        self, void* owner, Py_ssize_t rows, const Py_ssize_t* leaving, Py_ssize_t n
    ) noexcept
    cdef void copy(self, void* owner, void* source, Py_ssize_t rows) noexcept nogil
    cdef void transfer_rows(
        self, void* owner, Py_ssize_t first, Py_ssize_t rows, double* packed, bint inward
    ) noexcept
    cdef Shape shape(self, Role role) noexcept
    cdef void transfer(
        self, void* owner, Py_ssize_t rows, Role role, double* packed, bint inward
    ) noexcept
    cdef dict read_columns(self, void* owner, Py_ssize_t rows)
    cdef dict read_scalars(self, void* owner)
    cdef int write(self, void* owner, Py_ssize_t rows, dict columns, dict scalars) except -1

cdef object copy_to_array(const double* cells, Py_ssize_t rows)
