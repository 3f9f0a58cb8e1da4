# A policy's state is declared once, field by field. Growing, removing, copying, saving, undoing
# and merging all follow from the declarations.

cpdef enum Role:
    CACHE = 1  # Recomputed by `refresh`, so a copy or a change of arms may lose it.
    DERIVED = 2  # Copied like the rest, but recomputed on loading instead of saved.
    TUNING = 4  # It decides only the speed. It is saved, but any release may ignore it.
    LOCAL = 8  # It belongs to this copy of the policy, and is never merged.
    SUMMED = 16  # Evidence, which adds up over the workers that share a store.
    SETTING = 32  # Fixed when the arm is admitted. Workers take it from the first that has it.
    LOWEST = 64  # Workers take the least of their values.
    HIGHEST = 128  # Workers take the greatest.
    NON_NEGATIVE = 256  # Add this to a role with |, and loading refuses a negative value.

cdef enum:
    MAX_FIELDS = 160

ctypedef struct Field:
    Py_ssize_t offset  # Where it is in the policy.
    Py_ssize_t width  # Cells for each arm, or 0 for a field of the policy as a whole.
    Py_ssize_t length  # Cells of such a field if it is an array, and otherwise 0.
    double initial
    int role
    int non_negative
    int count, total  # For a spread, the numbers of the fields that it goes with; otherwise -1.


cdef class Schema:
    cdef char* owner  # The policy that is declaring its fields.
    cdef Py_ssize_t n_fields
    cdef Field[MAX_FIELDS] fields
    cdef list names
    cdef readonly dict columns, scalars  # From each name to its Properties.
    cdef readonly dict spreads  # From the name of each to those of its count and total.

    # One double; one for each arm; and `width` for each arm, in which arm i's start at i * width.
    # New arms, and saved data that lacks the field, get the default. Saved cells must be finite.
    cdef int scalar(self, double* field, str name, int role, double default=*) except -1
    cdef int column(self, double** field, str name, int role, double default=*) except -1
    cdef int vector(
        self, double** field, str name, int role, Py_ssize_t width, double default=*
    ) except -1
    # `length` doubles for the policy as a whole. It is listed among the scalars.
    cdef int array(
        self, double** field, str name, int role, Py_ssize_t length, double default=*
    ) except -1
    # A column of squared deviations from the mean total / count, of two SUMMED columns.
    cdef int spread(self, double** field, str name, double** count, double** total) except -1

    cdef int add(self, void* field, str name, int role, Py_ssize_t width, double default) except -1
    cdef int number_of(self, Py_ssize_t offset) except -1
    cdef Schema shared(self, type cls)
